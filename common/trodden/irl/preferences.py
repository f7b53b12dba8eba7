"""Costs in a person's terms: which roads feel longer than the time that they take.

Single weights say little, since features overlap (a primary road is also fast and wide) and scaling
all costs changes no route. So each figure is measured on the costs of a group of roads or turns,
weighed by their traffic, and against the road that traffic typically uses.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.irl.costs import Costs, fastest_costs, starting_costs
from trodden.irl.flows import Flows
from trodden.roads.network import Passage, Roads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# What a road that no route uses counts for, against one of average use.
UNUSED_SHARE = 0.02


class RoadPreference(NamedTuple):
    """A `factor` of 1.25 means that such roads feel 25% longer than they take."""

    name: str
    label: str
    factor: float
    share_of_map: float
    starting_factor: float  # What the profile assumed
    share_of_traffic: float  # Of the distance on learned routes
    share_of_fastest: float  # The same on the fastest routes


class TurnPreference(NamedTuple):
    """The mean cost of the turns that have the feature, all their other features included."""

    name: str
    label: str
    cost_s: float
    starting_cost_s: float
    delay_s: float  # The part of it that is time


class Preferences(NamedTuple):
    """Only features that occur on the map are listed."""

    roads: list[RoadPreference]
    turns: list[TurnPreference]


class Groups(NamedTuple):
    """Sets of edges, which may overlap."""

    names: list[str]
    labels: list[str]
    members: csr_array[np.float64]  # (edges, groups)


def usual_ratio(weight: Floats, edge_s: Floats, other_s: Floats) -> float:
    """The ratio of two costs on the usual road: a weighted geometric mean."""
    return float(np.exp(np.average(np.log(edge_s / other_s), weights=weight)))


class Gauge:
    """Measures any number of costs on one map against a baseline, by default the travel time."""

    def __init__(self, roads: Roads, flows: Flows, baseline: Costs | None = None) -> None:
        self.roads, self.flows, self.baseline = roads, flows, baseline or fastest_costs(roads)
        self.weight_m = roads.edges.length_m * _with_floor(flows.learned + flows.fastest)
        self._turn_weight = _with_floor(flows.turns)
        self._has_turn = _sparse(roads.turns.features > 0)

    @cached_property
    def kinds(self) -> Groups:
        """One for each edge feature."""
        features = self.roads.profile.edge_features
        members = _sparse(self.roads.edges.features > 0)
        return Groups([*features], [each.label for each in features.values()], members)

    @cached_property
    def classes(self) -> Groups:
        """Numbered as `Roads.names` is, like `streets`."""
        passage = self.roads.segments.passage
        is_way = np.isin(passage, [Passage.STREET, Passage.FERRY, Passage.RIDE])
        return self._named(self.roads.segments.road_class, is_way)

    @cached_property
    def streets(self) -> Groups:
        """All that has one name, in both directions."""
        segments = self.roads.segments
        return self._named(
            segments.name, (segments.name > 0) & (segments.passage == Passage.STREET)
        )

    def change(self, costs: Costs) -> tuple[Floats, float]:
        """Each edge's log factor against the usual road's, and the factor of that road."""
        usual = usual_ratio(self.weight_m, costs.edge_s, self.baseline.edge_s)
        return np.log(costs.edge_s / self.baseline.edge_s / usual), usual

    def mean(self, groups: Groups, values: Floats) -> Floats:
        """Of each group's edges, by traffic. It is 0 for a group that has none."""
        total, weight = np.array([values * self.weight_m, self.weight_m]) @ groups.members
        return np.asarray(total / np.maximum(weight, 1e-30))

    def per_turn(self, values: Floats) -> Floats:
        """The same for the turns that have each feature."""
        total, weight = np.array([values * self._turn_weight, self._turn_weight]) @ self._has_turn
        return np.asarray(total / np.maximum(weight, 1e-30))

    def shares(self, groups: Groups) -> Floats:
        """Rows of each group's share of the map, of learned traffic and of the fastest."""
        amounts = [self.roads.edges.length_m * use for use in (1.0, *self.flows[:2])]
        return np.array([each @ groups.members / max(each.sum(), 1e-30) for each in amounts])

    def busiest(self, groups: Groups, most: int) -> Ints:
        """The numbers of those with most traffic, by either route."""
        traffic = self.shares(groups)[1:].max(axis=0)
        return np.argsort(-traffic, kind="stable")[: min(most, np.count_nonzero(traffic))]

    def with_delays_s(self, times: Costs) -> Floats:
        """Each edge's time, and the delay that its traffic meets at its end."""
        leaving = self.roads.turns.from_edge
        delay_s, weight = (
            np.bincount(leaving, each * self._turn_weight, len(times.edge_s))
            for each in (times.turn_s, 1.0)
        )
        return np.asarray(times.edge_s + delay_s / np.maximum(weight, 1e-30))

    def of_groups(self, groups: Groups, costs: Costs, which: Iterable[int]) -> list[RoadPreference]:
        """Of some of the groups, leaving out those that the map lacks."""
        logs = (self.mean(groups, self.change(each)[0]) for each in (costs, self._starting))
        (factor, starting), (of_map, *of_traffic) = np.exp([*logs]), self.shares(groups)
        rows = np.array([factor, of_map, starting, *of_traffic]).T
        found = (
            (groups.names[at], groups.labels[at], *rows[at].tolist()) for at in which if of_map[at]
        )
        return [*map(RoadPreference._make, found)]

    def describe(self, costs: Costs) -> Preferences:
        """Of each feature."""
        felt = (each.turn_s / self.change(each)[1] for each in (costs, self._starting))
        rows = np.array([*map(self.per_turn, (*felt, self.baseline.turn_s))]).T.tolist()
        turns = zip(
            self.roads.profile.turn_features.items(), rows, self._has_turn.sum(axis=0), strict=True
        )
        return Preferences(
            self.of_groups(self.kinds, costs, range(len(self.kinds.names))),
            [TurnPreference(name, each.label, *row) for (name, each), row, count in turns if count],
        )

    @cached_property
    def _starting(self) -> Costs:
        return starting_costs(self.roads)

    def _named(self, name: Ints, is_counted: Bools) -> Groups:
        names, segment = self.roads.names, self.roads.edges.segment
        edge = np.flatnonzero(is_counted[segment])
        entries = np.ones(len(edge)), (edge, name[segment[edge]])
        return Groups(names, names, _sparse(entries, (len(segment), len(names))))


def _sparse(entries: Any, shape: tuple[int, int] | None = None) -> Any:
    from scipy.sparse import csr_array  # Slow to load, and figures that were kept need none of it.

    return csr_array(entries, shape=shape, dtype=np.float64)


def _with_floor(flow: Ints) -> Floats:
    return np.asarray(flow + (UNUSED_SHARE * flow.mean() if flow.any() else 1.0))


def feels(factor: float) -> str:
    """A factor as a person would say it."""
    percent = round(100 * (factor - 1))
    return f"{abs(percent)}% {'longer' if percent > 0 else 'shorter'}" if percent else "the same"
