"""One route, through any calls on the way, as a single line with running totals."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.irl.costs import Costs
from trodden.kernels import kernel
from trodden.roads.network import Roads
from trodden.roads.sphere_kernels import to_lon_lat
from trodden.routing.routes import Routes
from trodden.routing.shapes import Shapes
from trodden.travel_times.model import stretch

type Columns = tuple[Floats, Floats, Ints, Ints, Bools, Ints, Ints, Floats]


class Course(NamedTuple):
    """Most columns have a row for each point, and describe the straight piece that leads to it."""

    lon_lat: Floats
    point: Floats
    calls: Ints  # The point at which each of the request's coordinates is met
    edge: Ints
    is_turn: Bools  # Where the piece begins
    corner: Ints  # Among the map's points: the one that the piece heads for
    corner_behind: Ints
    so_far: Floats  # (points, 3): length, time and cost


def to_tenth(value: float) -> float:
    return (10 * value + 0.5) // 1 / 10


def measures(before: list[float], after: list[float]) -> dict[str, float]:
    """Between two rows of `so_far`, by OSRM's names."""
    return {
        "distance": to_tenth(after[0] - before[0]),
        "duration": to_tenth(after[1] - before[1]),
        "weight": to_tenth(after[2] - before[2]),
    }


def chart(
    roads: Roads, times: Costs, costs: Costs, routes: Routes, shapes: Shapes, span: tuple[int, int]
) -> Course:
    """A `span` of routes, of which each starts where the last one stops."""
    edges = roads.edges
    return Course(*chart_routes(routes, shapes, span, edges.forward, edges.length_m, times, costs))


@kernel
def stretch_to_trips(course: Course, stops: Ints, set_off_s: float, factor: float) -> None:
    """Add the hour's `factor`, and setting off again at each of the calls that are `stops`."""
    so_far, spent_s, before_s = course.so_far, 0.0, 0.0
    for leg in range(len(stops) - 1):
        begin, end = course.calls[stops[leg]], course.calls[stops[leg + 1]]
        total_s = so_far[end, 1] - before_s
        scale = factor * stretch(total_s, set_off_s)
        for at in range(begin + 1, end + 1):
            so_far[at, 1] = spent_s + scale * (so_far[at, 1] - before_s)
            so_far[at, 2] *= factor
        spent_s, before_s = so_far[end, 1], before_s + total_s


@kernel
def at_stops(course: Course, stops: Ints, points: Floats, segment: Ints, name: Ints) -> Floats:
    """A row for each stop: `so_far`, longitude, latitude, metres from its point, and its name."""
    rows = np.zeros((len(stops), 7))
    for row in range(len(stops)):
        at, squared = course.calls[stops[row]], 0.0
        for axis in range(3):
            rows[row, axis] = course.so_far[at, axis]
            squared += (course.point[at, axis] - points[stops[row], axis]) ** 2
        rows[row, 3], rows[row, 4] = course.lon_lat[at, 0], course.lon_lat[at, 1]
        rows[row, 5], rows[row, 6] = np.sqrt(squared), name[segment[course.edge[at]]]
    return rows


@kernel
def chart_routes(
    routes: Routes,
    shapes: Shapes,
    span: tuple[int, int],
    forward: Bools,
    length_m: Floats,
    times: Costs,
    costs: Costs,
) -> Columns:
    (begin, end), (time_s, delay_s), (edge_s, turn_s) = span, times, costs
    size = shapes.first[end] - shapes.first[begin] - (end - begin) + 1
    point, so_far = np.empty((size, 3)), np.zeros((size, 3))
    edges, is_turn = np.empty(size, np.int64), np.zeros(size, np.bool_)
    corner, behind = np.empty(size, np.int64), np.empty(size, np.int64)
    calls, at = np.zeros(end - begin + 1, np.int64), 0
    for route in range(begin, end):
        for row in range(shapes.first[route] + (route > begin), shapes.first[route + 1]):
            step = shapes.step[row]
            edge = edges[at] = routes.edge[step]
            corner[at] = shapes.corner[row]
            behind[at] = corner[at] + (-1 if forward[edge] else 1)
            for axis in range(3):
                point[at, axis] = shapes.point[row, axis]
            if at:
                is_new = is_turn[at] = step != shapes.step[row - 1]
                share = shapes.share[row] - (0.0 if is_new else shapes.share[row - 1])
                so_far[at, 0] = so_far[at - 1, 0] + share * length_m[edge]
                so_far[at, 1] = so_far[at - 1, 1] + share * time_s[edge]
                so_far[at, 2] = so_far[at - 1, 2] + share * edge_s[edge]
                if is_new:
                    so_far[at, 1] += delay_s[routes.turn[step]]
                    so_far[at, 2] += turn_s[routes.turn[step]]
            at += 1
        calls[route - begin + 1] = at - 1
    return to_lon_lat(point), point, calls, edges, is_turn, corner, behind, so_far
