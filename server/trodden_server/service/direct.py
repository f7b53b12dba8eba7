"""The commonest request, one route between two points, in a single call of a kernel."""

import threading
from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats
from trodden.held import Held, hold
from trodden.irl.costs import Costs
from trodden.kernels import kernel
from trodden.roads.network import BoxTree, Edges, Roads, Segments, Turns
from trodden.roads.snapping import SLACK_M, Snaps, find_places
from trodden.routing.ends import ISLAND_M
from trodden.routing.hierarchy import Hierarchy
from trodden.routing.metric import Metric
from trodden.routing.router import Router, own_scratch
from trodden.routing.routes import Routes
from trodden.routing.search import Scratch, best_routes
from trodden.routing.shapes import Shapes, trace_routes
from trodden_server.service.course import Columns, Course, chart_routes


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
    """Each thread has its own scratch."""

    def __init__(self, roads: Roads, router: Router, times: Costs) -> None:
        graph = roads.segments, roads.boxes, roads.edges, roads.turns, router.hierarchy
        scratch = own_scratch(len(times.edge_s))
        self._network = hold(_Network(*graph, router.metric, times, router.costs, scratch))

    def course(self, points: Floats) -> Course | None:
        """None if there is no route, or a point could be on an island."""
        course = Course._make(_direct(self._network, points))
        return course if len(course.edge) else None


@kernel
def _direct(held: Held[_Network], points: Floats) -> Columns:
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
    if len(places.edge) and places.distance_m.min() > ISLAND_M:
        places.first[1] = 0
    return places
