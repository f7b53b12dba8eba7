"""What a planner's costs come to over its whole map: the figures that explanations quote."""

import json
from collections.abc import Callable
from functools import cache

import numpy as np

from trodden.arrays import Floats
from trodden.io.derived import Derived
from trodden.irl.costs import Costs
from trodden.irl.preferences import Gauge, Preferences, RoadPreference, TurnPreference
from trodden.planner import Planner


class CostFigures:
    """By context, against the travel times or else against a `baseline`'s costs."""

    def __init__(self, planner: Planner, baseline: Callable[[int], Costs] | None = None) -> None:
        @cache
        def gauge(context: int) -> Gauge:
            own = planner.gauge
            return Gauge(own.roads, own.flows, baseline(context)) if baseline else own

        self._gauge, self._costs = gauge, planner.costs
        self._derived = Derived() if baseline else planner.derived

    def preferences(self, context: int) -> Preferences:
        """Of each feature."""
        (text,) = self._derived.keep(
            ("preferences", int(context)),
            lambda: [np.array(json.dumps(self._gauge(context).describe(self._costs[context])))],
        )
        roads, turns = json.loads(text.item())
        return Preferences([*map(RoadPreference._make, roads)], [*map(TurnPreference._make, turns)])

    def street_factors(self, context: int) -> Floats:
        """For each of `Roads.names`, how many times longer that street feels."""

        def measured() -> list[Floats]:
            gauge = self._gauge(context)
            return [np.exp(gauge.mean(gauge.streets, gauge.change(self._costs[context])[0]))]

        return self._derived.keep(("streets", int(context)), measured)[0]
