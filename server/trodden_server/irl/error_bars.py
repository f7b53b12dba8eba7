"""How far errors in the weights move the figures that a run reports, as `Run.noise` has it."""

from collections.abc import Callable, Iterable

import numpy as np

from trodden.arrays import Floats
from trodden.findings import BUSIEST_STREETS
from trodden.irl.cost_model import CostModel
from trodden.irl.costs import fastest_costs
from trodden.irl.preferences import Gauge, Groups
from trodden.travel_times.learned import by_kind_of_day
from trodden.travel_times.model import TimeModel, TimeWeights

type Figures = dict[str, float]


def of_costs(gauge: Gauge, model: CostModel, draws: Iterable[Floats]) -> Figures:
    """Over some draws of the weights."""
    of_roads = _of_groups(gauge, edge=gauge.kinds, street=gauge.streets)

    def figures(weights: Floats) -> Figures:
        costs = model.costs_by_context(weights)[0]
        change, usual = gauge.change(costs)
        return of_roads(change) | _of_turns(gauge, costs.turn_s / usual)

    return _deviations(map(figures, draws))


def of_times(gauge: Gauge, model: TimeModel, draws: Iterable[Floats]) -> Figures:
    """A group's figure is against the usual road, whose own is `time.roads`."""
    of_roads = _of_groups(gauge, edge=gauge.kinds, street=gauge.streets, **{"class": gauge.classes})

    def figures(weights: Floats) -> Figures:
        times = fastest_costs(model.timed(weights))
        change, usual = gauge.change(times._replace(edge_s=gauge.with_delays_s(times)))
        days = by_kind_of_day(TimeWeights.of(weights, model.roads).hours)
        hours = {f"{day}.{at}": x for day, own in days.items() for at, x in enumerate(own.tolist())}
        return of_roads(change) | _of_turns(gauge, times.turn_s) | hours | {"roads": np.log(usual)}

    return {f"time.{name}": each for name, each in _deviations(map(figures, draws)).items()}


def _of_groups(gauge: Gauge, **kinds: Groups) -> Callable[[Floats], Figures]:
    chosen = {
        kind: np.flatnonzero(groups.members.sum(axis=0))
        if groups is gauge.kinds
        else gauge.busiest(groups, BUSIEST_STREETS)
        for kind, groups in kinds.items()
    }
    return lambda change: {
        f"{kind}.{groups.names[at]}": mean
        for kind, groups in kinds.items()
        for at, mean in zip(chosen[kind], gauge.mean(groups, change)[chosen[kind]], strict=True)
    }


def _of_turns(gauge: Gauge, turn_s: Floats) -> Figures:
    means = zip(gauge.roads.profile.turn_features, gauge.per_turn(turn_s), strict=True)
    return {f"turn.{name}": mean for name, mean in means if mean}


def _deviations(draws: Iterable[Figures]) -> Figures:
    first, *_ = draws = list(draws)
    deviations = np.std([[draw[name] for name in first] for draw in draws], axis=0, ddof=1)
    return dict(zip(first, deviations.round(5).tolist(), strict=True))
