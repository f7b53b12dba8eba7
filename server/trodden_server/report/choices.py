"""What people prefer beyond time: the findings that move most traffic off the fastest routes."""

import math
from typing import NamedTuple

import numpy as np

from trodden.findings import BUSIEST_STREETS, Findings
from trodden.irl.preferences import RoadPreference, feels
from trodden.run import Run
from trodden_server.report.speeds import Speeds

LEAST_SHARE_OF_TRAFFIC, LEAST_CHANGE = 0.02, 0.03
# Two kinds of road are one fact if this share of the traffic on either is on both.
SAME_FACT = 0.6


class Choice(NamedTuple):
    """`same` are the kinds of road that mostly coincide with it."""

    road: RoadPreference
    is_beyond_time: bool  # Or else a wrong travel time could explain it
    same: list[str]

    def in_words(self) -> str:
        road = self.road
        return (
            f"{road.label} feel {feels(road.factor)} than they take, and carry "
            f"{road.share_of_traffic:.0%} of the traffic, not {road.share_of_fastest:.0%}"
        )


def chosen_kinds(run: Run) -> list[Choice]:
    gauge, findings, features = run.planner.gauge, Findings(run), run.model.profile.edge_features
    members = gauge.kinds.members
    both = (members.T @ (members * gauge.weight_m[:, None])).toarray()
    overlap = both / (both.diagonal() + both.diagonal()[:, None] - both).clip(1e-30)
    roads = [
        road
        for road in run.preferences.roads
        if findings.has_road(road)
        and not features[road.name].is_bookkeeping
        and max(road.share_of_traffic, road.share_of_fastest) >= LEAST_SHARE_OF_TRAFFIC
    ]
    found: list[Choice] = []
    for road in _by_traffic_moved(roads):
        own = overlap[gauge.kinds.names.index(road.name)]
        for earlier in found:
            if own[gauge.kinds.names.index(earlier.road.name)] >= SAME_FACT:
                earlier.same.append(road.label)
                break
        else:
            found.append(Choice(road, findings.is_beyond_time(road, "edge"), []))
    return found


def chosen_streets(run: Run) -> list[Choice]:
    """A street that is only slow is not among them.

    Few trips time a street that people avoid, so part of its slowness can pass for dislike.
    """
    gauge, findings, times = run.planner.gauge, Findings(run), run.model.times
    slow = Speeds(run, times).slow_streets() if times else []
    hidden = {each.name: each.slowdown + each.margin for each in slow}
    streets = gauge.of_groups(
        gauge.streets, run.costs, gauge.busiest(gauge.streets, BUSIEST_STREETS)
    )
    return [
        Choice(street, findings.is_beyond_time(street, "street"), [])
        for street in _by_traffic_moved([*filter(findings.has_street, streets)])
        if not 0 < math.log(street.factor) < hidden.get(street.name, 0)
    ]


def _by_traffic_moved(roads: list[RoadPreference]) -> list[RoadPreference]:
    """Without those whose traffic moves against their figure, for the sake of other roads."""

    def moved(road: RoadPreference) -> float:
        return float(np.sign(1 - road.factor) * (road.share_of_traffic - road.share_of_fastest))

    clear = [road for road in roads if abs(road.factor - 1) >= LEAST_CHANGE and moved(road) > 0]
    return sorted(clear, key=moved, reverse=True)
