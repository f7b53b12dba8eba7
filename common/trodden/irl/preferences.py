"""Costs in a person's terms: which roads feel longer than under the starting profile.

Single weights say little, since features overlap (a primary road is also fast and wide) and scaling
all costs changes no route. So each figure is measured on the costs of the roads or turns that have
the feature, against the map's average road.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trodden.arrays import Floats, Ints
from trodden.irl.costs import Costs, starting_costs
from trodden.roads.network import Roads

# Rarer roads are met by too few trips for their figure to mean much.
LEAST_SHARE_OF_MAP = 0.02


class RoadPreference(NamedTuple):
    """A `factor` of 1.25 means that such roads feel 25% longer."""

    name: str
    label: str
    factor: float
    share_of_map: float


class TurnPreference(NamedTuple):
    """The mean cost of the turns that have the feature, all their other features included."""

    name: str
    label: str
    cost_s: float
    starting_cost_s: float


class Preferences(NamedTuple):
    """Only features that occur on the map are listed."""

    roads: list[RoadPreference]
    turns: list[TurnPreference]


def usual_ratio(roads: Roads, edge_s: Floats, other_s: Floats) -> float:
    """The ratio of two costs on the map's average road: a geometric mean, by length."""
    return float(np.exp(np.average(np.log(edge_s / other_s), weights=roads.edges.length_m)))


class Gauge:
    """Measures any number of costs on one map against a baseline, by default the starting one."""

    def __init__(self, roads: Roads, baseline: Costs | None = None) -> None:
        self._roads, self._baseline = roads, baseline or starting_costs(roads)
        self._on_edges, self._on_turns = (
            _summing(part.features) for part in (roads.edges, roads.turns)
        )
        self._length_m = self._on_edges(roads.edges.length_m)
        self._turn_counts = self._on_turns(np.ones(len(roads.turns.to_edge)))
        self._baseline_turns_s = self._on_turns(self._baseline.turn_s)

    def change(self, costs: Costs) -> tuple[Floats, float]:
        """Each edge's log factor against the average road's, and the factor of that road."""
        usual = usual_ratio(self._roads, costs.edge_s, self._baseline.edge_s)
        return np.log(costs.edge_s / self._baseline.edge_s / usual), usual

    def describe(self, costs: Costs) -> Preferences:
        """How some costs differ from the baseline."""
        (change, usual), profile = self.change(costs), self._roads.profile
        every_m = self._roads.edges.length_m
        map_m = float(every_m.sum())
        changes = self._on_edges(change * every_m)
        roads = zip(profile.edge_features.items(), changes, self._length_m, strict=True)
        totals = self._on_turns(costs.turn_s / usual), self._baseline_turns_s, self._turn_counts
        turns = zip(profile.turn_features.items(), *totals, strict=True)
        return Preferences(
            [
                RoadPreference(name, feature.label, math.exp(total / length_m), length_m / map_m)
                for (name, feature), total, length_m in roads
                if length_m
            ],
            [
                TurnPreference(name, feature.label, total_s / count, starting_s / count)
                for (name, feature), total_s, starting_s, count in turns
                if count
            ],
        )


def _summing(features: Floats | Ints) -> Callable[[Floats], list[float]]:
    """For each feature, the sum of some values over the rows that have it."""
    has = csr_array(features > 0, dtype=np.float64)
    return lambda values: np.asarray(values @ has).tolist()


def describe(roads: Roads, costs: Costs) -> Preferences:
    """How some costs differ from the starting profile's."""
    return Gauge(roads).describe(costs)


def feels(factor: float) -> str:
    """A factor as a person would say it."""
    percent = round(100 * (factor - 1))
    return f"{abs(percent)}% {'longer' if percent > 0 else 'shorter'}" if percent else "the same"
