"""Simulated bus lines, which keep to bigger roads and pass near some goals."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.irl.costs import Costs, starting_costs
from trodden.maps import Map
from trodden.roads.network import Roads
from trodden.roads.sphere import lengths
from trodden.routing.routes import Routes
from trodden.routing.shapes import trace
from trodden_sim.commuters.travel import TimedPath, course_of, ends_of

PACE = 0.8
_STOP_EVERY_M, _BEYOND_M, _FURTHEST_WALK_M, _SHORTEST_RIDE_STOPS = 350.0, 1200.0, 800.0, 2
_HEADWAY_S = 300.0, 720.0
_CALLS_CHANCE, _DWELL_S = 0.7, (8.0, 30.0)
_METRES_RIDDEN_PER_METRE_WALKED = 5.0


class BusLine(NamedTuple):
    """One direction. Its stops are points of its route's shape."""

    route: Routes
    stops: Ints
    stop_point: Floats
    headway_s: float


class Ride(NamedTuple):
    """Between two of a line's stops."""

    line: BusLine
    on: int
    off: int

    def course(self, roads: Roads, rng: np.random.Generator) -> TimedPath:
        """It begins with the wait."""
        line = self.line
        course = course_of(roads, line.route, PACE, rng)
        calls = rng.random(len(line.stops)) < _CALLS_CHANCE
        course.halt_s[line.stops] += calls * rng.uniform(*_DWELL_S, len(calls))
        course.halt_s[line.stops[[self.on, self.off]]] = _DWELL_S[0]
        course.moving_s[line.stops[self.on]] = 0.0
        return course.take(slice(line.stops[self.on], line.stops[self.off] + 1))


def lay_lines(
    compiled: Map, pairs: Iterable[tuple[Floats, Floats]], rng: np.random.Generator
) -> list[BusLine]:
    """For each pair of points, a line each way that runs past both and on."""
    roads, costs = compiled.roads, starting_costs(compiled.roads)
    slowness = roads.edges.time_s / np.maximum(roads.edges.length_m, 1e-6)
    router = compiled.router(Costs(costs.edge_s * slowness / slowness.mean(), 2 * costs.turn_s))
    corners = roads.segments.point[roads.segments.first_point[roads.edges.segment]]
    corners, lines = corners[roads.edges.can_leave & roads.edges.can_arrive], []
    for one, other in pairs:
        beyond = (other - one) * _BEYOND_M / lengths(other - one)
        termini = [
            corners[lengths(corners - end).argmin()] for end in (one - beyond, other + beyond)
        ]
        headway_s = rng.uniform(*_HEADWAY_S)
        for origin, destination in (termini, termini[::-1]):
            route = router.between(*ends_of(roads, origin, destination))
            point = trace(roads, route).point
            along_m = np.cumsum(lengths(np.diff(point, axis=0, prepend=point[:1])))
            stops = np.unique(along_m // _STOP_EVERY_M, return_index=True)[1]
            if len(stops) > _SHORTEST_RIDE_STOPS:
                lines.append(BusLine(route, stops, point[stops], headway_s))
    return lines


def best_ride(lines: Iterable[BusLine], origin: Floats, destination: Floats) -> Ride | None:
    """By one line, with little walking. None if no line comes near both."""
    rides = []
    for line in lines:
        to_m, from_m = (lengths(line.stop_point - end) for end in (origin, destination))
        on, off = int(to_m.argmin()), int(from_m.argmin())
        if off - on >= _SHORTEST_RIDE_STOPS and max(to_m[on], from_m[off]) <= _FURTHEST_WALK_M:
            ridden_m = (off - on) * _STOP_EVERY_M
            effort_m = to_m[on] + from_m[off] + ridden_m / _METRES_RIDDEN_PER_METRE_WALKED
            rides.append((effort_m, Ride(line, on, off)))
    return min(rides, key=lambda each: each[0])[1] if rides else None
