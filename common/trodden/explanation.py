"""Why a route is not the fastest one, or not some other, in a person's terms."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.cost_figures import CostFigures
from trodden.irl.learned_model import Model
from trodden.irl.preferences import Preferences, feels
from trodden.irl.street_terms import way_keys
from trodden.planner import FASTEST, Planner, Route, check_alternatives, points_of
from trodden.routing.ends import find_ends
from trodden.routing.router import Router
from trodden.routing.routes import Routes, concatenate

MOST_REASONS = 4
_LEAST_SAVING_S, _LEAST_DIFFERENCE_M, _LEAST_LOG_FACTOR = 1.0, 30.0, 0.02
_MOST_MISSTATED = 0.25


class Baseline(NamedTuple):
    """What routes are compared with. Only the weights in `features` are given as reasons."""

    name: str
    words: str
    router: Callable[[int, bytes | None], Router]  # By context and regime
    features: Collection[str]
    to_whom: str = ""


@dataclass(frozen=True)
class Comparison:
    """A route beside the baseline's between the same points. The weightiest reason comes first."""

    route: Route
    alternatives: list[Route]
    baseline: Route
    baseline_name: str
    summary: str
    reasons: list[str]

    @property
    def fastest(self) -> Route:
        """The baseline's route, which by default is the fastest."""
        return self.baseline

    def as_json(self) -> dict[str, Any]:
        """All but the route itself and its alternatives."""
        name = self.baseline_name
        return {"summary": self.summary, "reasons": self.reasons, name: self.baseline.feature(name)}


class _Cause(NamedTuple):
    """`saves_s` has the steps of both routes and then their turns, and is 0 where it is absent."""

    words: str
    saves_s: Floats


class Explainer:
    """Compares a planner's routes with a baseline, by default the fastest.

    With a model, it also names streets. `unclear` features get the starting profile's figures.
    """

    def __init__(
        self,
        planner: Planner,
        model: Model | None = None,
        baseline: Baseline | None = None,
        unclear: Collection[str] = (),
    ) -> None:
        roads = self._roads = planner.map.roads
        every = [
            *(
                f"edge.{name}"
                for name, each in roads.profile.edge_features.items()
                if not each.is_bookkeeping
            ),
            *(f"turn.{name}" for name in roads.profile.turn_features),
        ]
        fastest = Baseline(
            "fastest", "the fastest route", lambda _, regime: planner.router(FASTEST, regime), every
        )
        self._planner, self._baseline = planner, baseline or fastest

        figures = CostFigures(
            planner, baseline and (lambda context: baseline.router(context, None).costs)
        )

        @cache
        def preferences(context: int) -> Preferences:
            roads, turns = figures.preferences(context)

            def holds(name: str, own: float, assumed: float) -> bool:
                """An assumed figure is no reason for a route that a far other one chose."""
                return name not in unclear or math.isclose(own, assumed, rel_tol=_MOST_MISSTATED)

            roads = [r for r in roads if holds(f"edge.{r.name}", r.factor, r.starting_factor)]
            turns = [t for t in turns if holds(f"turn.{t.name}", t.cost_s, t.starting_cost_s)]
            return as_stated(Preferences(roads, turns), unclear)

        self._preferences, self._of_streets = preferences, cache(figures.street_factors)
        self._street_terms = model.street_terms if model else None

    def compare(
        self,
        origin: Sequence[float],
        destination: Sequence[float],
        context: int = 0,
        alternatives: int = 0,
        time: datetime | None = None,
    ) -> Comparison:
        """Between two (latitude, longitude) points, with up to so many `alternatives`.

        The baseline's route has the same two ends.
        """
        check_alternatives(alternatives)
        name, words, baseline_router = self._baseline[:3]
        regime = self._planner.regimes.at(self._planner.time_s(time))
        ends = find_ends(
            self._planner.roads_under(regime), points_of([origin]), points_of([destination])
        )
        own = self._planner.router(context, regime).with_detours(*ends, alternatives)[1]
        every = concatenate(
            [own, baseline_router(context, regime).between(*ends.of_route(self._roads, own))]
        )
        factor = np.array([self._planner.factor(time)])
        described = self._planner.describe(every, ends, len(every.found), context, factor)
        route, *others, baseline = described
        if name == "fastest" and baseline.duration_s >= route.duration_s:
            baseline = route  # A tie, which the router's rounding broke.
        found = partial(Comparison, route, others, baseline, name)
        if route.reason:
            return found(f"There is no route: {route.reason}.", [])
        usual = ""
        if route.duration_range_s:
            usual = " 8 in 10 such trips take from {} to {}.".format(
                *map(in_minutes, route.duration_range_s)
            )
        if np.array_equal(route.lon_lat, baseline.lon_lat):
            return found(f"{measures(route)}. It is also {words}.{usual}", [])
        both = every.take(np.array([0, len(own.found)]))
        causes = [*self._roads_as_causes(both, context), *self._turns_as_causes(both, context)]
        summary = f"{measures(route)}, against {measures(baseline)} by {words}.{usual}"
        return found(summary, list(_weightiest(causes)))

    def _roads_as_causes(self, both: Routes, context: int) -> Iterator[_Cause]:
        roads, edge = self._roads, both.edge
        more = np.repeat([1.0, -1.0], np.diff(both.first)) * both.travelled()
        more_m, more_s = more * roads.edges.length_m[edge], more * roads.edges.time_s[edge]
        columns = dict(zip(roads.profile.edge_features, roads.edges.features[edge].T, strict=True))
        to_whom = self._baseline.to_whom
        kinds = [
            (columns[name] > 0, factor, f"{label}, which feel {feels(factor)}{to_whom}")
            for name, label, factor, *_ in self._preferences(context).roads
            if f"edge.{name}" in self._baseline.features
        ]
        if self._street_terms:
            name = roads.segments.name[roads.edges.segment[edge]]
            term = self._street_terms(way_keys(roads, edge))
            for number in np.unique(name[(name > 0) & (term != 0)]).tolist():
                factor = float(self._of_streets(context)[number])
                words = f"{roads.names[number]}, which feels {feels(factor)}"
                kinds.append((name == number, factor, words))
        for has, factor, words in kinds:
            extra_m = more_m @ has
            is_clear = abs(extra_m) >= _LEAST_DIFFERENCE_M and extra_m * (factor - 1) < 0
            if is_clear and abs(math.log(factor)) >= _LEAST_LOG_FACTOR:
                amount = f"{in_km(abs(extra_m))} {'more' if extra_m > 0 else 'less'}"
                yield _Cause(f"{amount} on {words}", np.r_[more_s * has * (1 - factor), 0 * more])

    def _turns_as_causes(self, both: Routes, context: int) -> Iterator[_Cause]:
        roads, is_own = self._roads, np.arange(len(both.edge)) < both.first[1]
        features = roads.turns.features[both.turn].T * (both.turn >= 0)
        columns = dict[str, Floats](zip(roads.profile.turn_features, features, strict=True))
        for turn in self._preferences(context).turns:
            has = columns[turn.name] > 0
            own, other = (has & is_own).sum(), (has & ~is_own).sum()
            extra_s = (turn.cost_s - turn.delay_s) * (round(turn.cost_s) != round(turn.delay_s))
            if (own - other) * extra_s < 0 and f"turn.{turn.name}" in self._baseline.features:
                times = {0: "never", 1: "once", 2: "twice"}
                words = (
                    f"{turn.label[:1].upper()}{turn.label[1:]}: {times.get(own, f'{own} times')} "
                    f"instead of {times.get(other, other)}, at {turn.cost_s:.0f} s each"
                )
                if self._baseline.to_whom:
                    words += f" for you and {turn.delay_s:.0f} s for most people"
                elif round(turn.delay_s):
                    words += f" as it feels, and {turn.delay_s:.0f} s by the clock"
                yield _Cause(words, np.r_[0 * has, has * np.where(is_own, -1, 1) * extra_s])


def as_stated(found: Preferences, unclear: Collection[str]) -> Preferences:
    """With the starting profile's figure for each feature that is `unclear`."""
    return Preferences(
        [
            road._replace(factor=road.starting_factor) if f"edge.{road.name}" in unclear else road
            for road in found.roads
        ],
        [
            turn._replace(cost_s=turn.starting_cost_s) if f"turn.{turn.name}" in unclear else turn
            for turn in found.turns
        ],
    )


def _weightiest(causes: list[_Cause]) -> Iterator[str]:
    """Kinds of road overlap, so each is weighed on the steps that no weightier one explains."""
    if not causes:
        return
    saves_s = np.array([cause.saves_s for cause in causes])
    for _ in range(MOST_REASONS):
        best = int(saves_s.sum(axis=1).argmax())
        if saves_s[best].sum() < _LEAST_SAVING_S:
            return
        yield causes[best].words
        saves_s[:, saves_s[best] != 0] = 0


def measures(route: Route) -> str:
    """Its length and its time."""
    return f"{in_km(route.distance_m)} in {in_minutes(route.duration_s)}"


def in_km(length_m: float) -> str:
    """In metres below 1 km."""
    return f"{length_m / 1000:.1f} km" if length_m >= 995 else f"{round(length_m, -1):.0f} m"


def in_minutes(time_s: float) -> str:
    """With seconds below an hour."""
    minutes, seconds = divmod(round(time_s), 60)
    if minutes >= 60:
        return "{} h {} min".format(*divmod(round(time_s / 60), 60))
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
