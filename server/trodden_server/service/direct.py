"""The commonest request, one route between two points, in a single call of a kernel."""

import threading
from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats
from trodden.held import Held, bound, hold
from trodden.irl.costs import Costs
from trodden.kernels import kernel
from trodden.roads.network import BoxTree, Edges, Roads, Segments, Turns
from trodden.roads.snapping import SLACK_M, Snaps, find_places
from trodden.roads.sphere_kernels import from_lon_lat
from trodden.routing.ends import ISLAND_M
from trodden.routing.hierarchy import Hierarchy
from trodden.routing.metric import Metric
from trodden.routing.router import Router, own_scratch
from trodden.routing.routes import Routes
from trodden.routing.search import Scratch, best_routes
from trodden.routing.shapes import Shapes, trace_routes
from trodden_server.service.answer import Overview
from trodden_server.service.course import Columns, Course, at_stops, chart_routes, stretch_to_trips
from trodden_server.service.outline import simplified


class _Network(NamedTuple):
    segments: Segments
    boxes: BoxTree
    edges: Edges
    turns: Turns
    hierarchy: Hierarchy
    metric: Metric
    times: Costs
    costs: Costs
    scratch: Scratch


class DirectRoutes(threading.local):
    """Each thread has its own scratch. None is for no route, or a point far from main roads."""

    def __init__(self, roads: Roads, router: Router, times: Costs) -> None:
        graph = roads.segments, roads.boxes, roads.edges, roads.turns, router.hierarchy
        scratch = own_scratch(len(times.edge_s))
        self._network = hold(_Network(*graph, router.metric, times, router.costs, scratch))
        self._overview = bound(_overview, self._network, np.empty((2, 2)), 0.0, 1.0, True)

    def course(self, points: Floats) -> Course | None:
        course = Course._make(_course(self._network, points))
        return course if len(course.edge) else None

    def overview(
        self, lon_lat: Floats, set_off_s: float, factor: float, *, is_simplified: bool
    ) -> Overview | None:
        """Where no more of the course is wanted."""
        stops, line = self._overview(lon_lat, set_off_s, factor, is_simplified)
        return Overview(stops.tolist(), line, None) if len(line) else None


@kernel
def _overview(
    held: Held[_Network], lon_lat: Floats, set_off_s: float, factor: float, is_simplified: bool
) -> tuple[Floats, Floats]:
    points, stops = from_lon_lat(lon_lat), np.arange(2)
    course = Course(*_course(held, points))
    if not len(course.edge):
        return course.so_far, course.lon_lat
    stretch_to_trips(course, stops, set_off_s, factor)
    rows = at_stops(course, stops, points, held.value.edges.segment, held.value.segments.name)
    return rows, simplified(course.lon_lat) if is_simplified else course.lon_lat


@kernel
def _course(held: Held[_Network], points: Floats) -> Columns:
    segments, boxes, edges, turns, hierarchy, metric, times, costs, scratch = held.value
    starts = _near(segments, boxes, edges.forward, edges.can_leave, points[:1])
    stops = _near(segments, boxes, edges.forward, edges.can_arrive, points[1:])
    routes = Routes(*best_routes(hierarchy, turns, metric, starts, stops, scratch))
    shapes = Shapes(*trace_routes(segments, edges.segment, edges.forward, routes))
    return chart_routes(routes, shapes, (0, 1), edges.forward, edges.length_m, times, costs)


@kernel
def _near(
    segments: Segments, boxes: BoxTree, forward: Bools, usable: Bools, point: Floats
) -> Snaps:
    """No places, unless the nearest is within `ISLAND_M`."""
    reach_m = np.full(1, ISLAND_M + SLACK_M)
    places = Snaps(*find_places(segments, boxes, forward, usable, point, reach_m, SLACK_M))
    nearest_m = np.inf
    for distance_m in places.distance_m:
        nearest_m = min(nearest_m, distance_m)
    places.first[1] *= nearest_m <= ISLAND_M
    return places
