"""Why a route is not the fastest one, in a person's terms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.costs.learned import Model
from trodden.costs.preferences import Gauge, feels
from trodden.costs.streets import way_keys
from trodden.costs.values import fastest_costs
from trodden.planner import Planner, Route, points_of
from trodden.routing.ends import find_ends
from trodden.routing.routes import Routes, concatenate

MOST_REASONS = 4
_LEAST_SAVING_S, _LEAST_DIFFERENCE_M, _LEAST_LOG_FACTOR = 1.0, 30.0, 0.02


@dataclass(frozen=True)
class Comparison:
    """A route beside the fastest between the same points. The weightiest reason comes first."""

    route: Route
    fastest: Route
    summary: str
    reasons: list[str]

    def as_json(self) -> dict[str, Any]:
        """All but the route itself."""
        fastest = self.fastest.feature("fastest")
        return {"summary": self.summary, "reasons": self.reasons, "fastest": fastest}


class _Cause(NamedTuple):
    """`saves_s` has the steps of both routes and then their turns, and is 0 where it is absent."""

    words: str
    saves_s: Floats


class Explainer:
    """Compares a planner's routes with the fastest. With a model, it also names streets."""

    def __init__(self, planner: Planner, model: Model | None = None) -> None:
        roads = self._roads = planner.map.roads
        self._planner, self._fastest = planner, planner.map.router(fastest_costs(roads))
        gauge = Gauge(roads, self._fastest.costs)
        self._preferences = cache(lambda context: gauge.describe(planner.costs[context]))
        self._street_terms = model.street_terms(way_keys(roads)) if model else None

    def compare(
        self, origin: Sequence[float], destination: Sequence[float], context: int = 0
    ) -> Comparison:
        """Between two (latitude, longitude) points."""
        ends = find_ends(self._roads, points_of([origin]), points_of([destination]))
        routers = self._planner.router(context), self._fastest
        both = concatenate([router.between(*ends) for router in routers])
        route, fastest = self._planner.describe(both, ends, 2, context)
        if route.reason:
            return Comparison(route, fastest, f"There is no route: {route.reason}.", [])
        measures = f"{in_km(route.distance_m)} in {in_minutes(route.duration_s)}"
        if np.array_equal(route.lon_lat, fastest.lon_lat):
            return Comparison(route, fastest, f"{measures}. It is also the fastest route.", [])
        summary = (
            f"{measures}, against {in_km(fastest.distance_m)} in "
            f"{in_minutes(fastest.duration_s)} by the fastest route."
        )
        causes = [*self._roads_as_causes(both, context), *self._turns_as_causes(both, context)]
        return Comparison(route, fastest, summary, list(_weightiest(causes)))

    def _roads_as_causes(self, both: Routes, context: int) -> Iterator[_Cause]:
        roads, edge = self._roads, both.edge
        more = np.repeat([1.0, -1.0], np.diff(both.first)) * both.travelled()
        more_m, more_s = more * roads.edges.length_m[edge], more * roads.edges.time_s[edge]
        columns = dict(zip(roads.profile.edge_features, roads.edges.features[edge].T, strict=True))
        kinds = [
            (columns[road.name] > 0, road.factor, f"{road.label}, which feel {feels(road.factor)}")
            for road in self._preferences(context).roads
        ]
        if self._street_terms is not None:
            name, term = roads.segments.name[roads.edges.segment[edge]], self._street_terms[edge]
            for number in np.unique(name[(name > 0) & (term != 0)]).tolist():
                has = name == number
                factor = math.exp(np.average(term[has], weights=np.abs(more_m[has]) + 1e-9))
                words = f"{roads.names[number]}, which feels {feels(factor)} than similar streets"
                kinds.append((has, factor, words))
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
            if own < other:
                times = {0: "never", 1: "once", 2: "twice"}
                words = (
                    f"{turn.label[:1].upper()}{turn.label[1:]}: {times.get(own, f'{own} times')} "
                    f"instead of {times.get(other, other)}, at {turn.cost_s:.0f} s each"
                )
                yield _Cause(words, np.r_[0 * has, has * np.where(is_own, -1, 1) * turn.cost_s])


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


def in_km(length_m: float) -> str:
    """In metres below 1 km."""
    return f"{length_m / 1000:.1f} km" if length_m >= 995 else f"{round(length_m, -1):.0f} m"


def in_minutes(time_s: float) -> str:
    """With seconds below an hour."""
    minutes, seconds = divmod(round(time_s), 60)
    if minutes >= 60:
        return "{} h {} min".format(*divmod(round(time_s / 60), 60))
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
