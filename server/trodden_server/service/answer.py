"""Routes as OSRM's response has them. A duration is a travel time, and a weight a learned cost."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pypolyline.cutil import encode_coordinates

from trodden.arrays import Floats
from trodden.planner import Planner
from trodden.roads.network import Roads
from trodden_server.service.course import Course, at_stops, measures, stretch_to_trips, to_tenth
from trodden_server.service.outline import simplified
from trodden_server.service.query import Options
from trodden_server.service.steps import Directions, summary_of
from trodden_server.service.waypoints import waypoint

WEIGHT_NAME = "learned_cost"
_GEOMETRIES: dict[str, Callable[[Floats], Any]] = {
    "geojson": lambda lon_lat: {"type": "LineString", "coordinates": lon_lat.tolist()},
    "polyline": lambda lon_lat: encode_coordinates(lon_lat, 5).decode(),
    "polyline6": lambda lon_lat: encode_coordinates(lon_lat, 6).decode(),
}


class Overview(NamedTuple):
    """What an answer needs of one route."""

    stops: list[list[float]]  # As `at_stops` gives them
    line: Floats
    course: Course | None  # Only for what legs have beside their measures


def overview_of(
    roads: Roads, options: Options, points: Floats, course: Course, set_off_s: float, factor: float
) -> Overview:
    stops = np.array(options.waypoints)
    stretch_to_trips(course, stops, set_off_s, factor)
    rows = at_stops(course, stops, points, roads.edges.segment, roads.segments.name)
    line = simplified(course.lon_lat) if options.overview == "simplified" else course.lon_lat
    return Overview(rows.tolist(), line, course)


def answer(
    planner: Planner, directions: Directions, options: Options, overviews: list[Overview]
) -> dict[str, Any]:
    """The best route comes first."""
    roads, geometry, routes = planner.map.roads, _GEOMETRIES[options.geometries], []
    for stops, line, course in overviews:
        whole = measures(stops[0], stops[-1])
        spans = map(measures, stops, stops[1:], strict=False) if len(stops) > 2 else [whole]
        legs: list[dict[str, Any]] = [{"steps": [], "summary": "", **each} for each in spans]
        if course:
            _add_details(roads, directions, options, course, legs)
        route: dict[str, Any] = {"legs": legs, "weight_name": WEIGHT_NAME, **whole}
        if options.overview in ("simplified", "full"):
            route["geometry"] = geometry(line)
        if planner.durations:
            route["duration_range"] = [*map(to_tenth, planner.durations.range_s(whole["duration"]))]
        routes.append(route)
    if options.skip_waypoints:
        return {"code": "Ok", "routes": routes}
    waypoints = [waypoint(roads.names[int(at[6])], at[3:5], at[5]) for at in overviews[0].stops]
    return {"code": "Ok", "routes": routes, "waypoints": waypoints}


def _add_details(
    roads: Roads,
    directions: Directions,
    options: Options,
    course: Course,
    legs: list[dict[str, Any]],
) -> None:
    calls, geometry = course.calls.tolist(), _GEOMETRIES[options.geometries]
    for leg, (start, stop) in zip(legs, itertools.pairwise(options.waypoints), strict=True):
        begin, end = calls[start], calls[stop]
        if options.steps:
            leg["steps"] = directions.steps(course, begin, end, geometry)
            leg["summary"] = summary_of(leg["steps"])
        if options.annotations:
            leg["annotation"] = _annotation(roads, course, begin, end, options.annotations)
        if options.overview == "by_legs":
            leg["geometry"] = geometry(course.lon_lat[begin : end + 1])


def _annotation(
    roads: Roads, course: Course, begin: int, end: int, wanted: tuple[str, ...]
) -> dict[str, Any]:
    length_m, time_s, cost_s = np.diff(course.so_far[begin : end + 1], axis=0).T
    nodes = roads.segments.point_id[course.corner[begin : end + 1]]
    nodes[0] = roads.segments.point_id[course.corner_behind[begin + 1]]
    columns = {
        "distance": length_m.round(2),
        "duration": time_s.round(2),
        "weight": cost_s.round(2),
        "speed": (length_m / np.maximum(time_s, 1e-9)).round(1),
        "nodes": nodes,
        "datasources": np.zeros(end - begin, np.int64),
    }
    sources = {"metadata": {"datasource_names": ["trodden"]}} if "datasources" in wanted else {}
    return {name: columns[name].tolist() for name in wanted} | sources
