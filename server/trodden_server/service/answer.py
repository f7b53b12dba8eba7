"""Routes as OSRM's response has them. A duration is a travel time, and a weight a learned cost."""

import itertools
import math
from typing import Any

import numpy as np
from pypolyline.cutil import encode_coordinates

from trodden.arrays import Floats
from trodden.planner import Planner
from trodden.roads.network import Roads
from trodden_server.service.course import Course, measures, stretch_to_trips
from trodden_server.service.outline import simplified
from trodden_server.service.places import waypoint
from trodden_server.service.query import Options
from trodden_server.service.steps import Directions, summary_of

WEIGHT_NAME = "learned_cost"


def answer(
    planner: Planner,
    directions: Directions,
    options: Options,
    points: Floats,
    courses: list[Course],
) -> dict[str, Any]:
    """The best of the `courses` comes first."""
    roads, durations, routes = planner.map.roads, planner.durations, []
    factor = planner.factor(options.depart_at) if options.depart_at else 1.0
    for course in courses:
        if durations:
            stretch_to_trips(course, options.waypoints, durations, factor)
        routes.append(route := _route(roads, directions, options, course))
        if durations:
            route["duration_range"] = [round(s, 1) for s in durations.range_s(route["duration"])]
    response = {"code": "Ok", "routes": routes}
    if not options.skip_waypoints:
        response["waypoints"] = [
            _waypoint(roads, courses[0], points, at) for at in options.waypoints
        ]
    return response


def _route(
    roads: Roads, directions: Directions, options: Options, course: Course
) -> dict[str, Any]:
    def geometry(lon_lat: Floats) -> Any:
        if options.geometries == "geojson":
            return {"type": "LineString", "coordinates": lon_lat.tolist()}
        return str(
            encode_coordinates(lon_lat, 6 if options.geometries == "polyline6" else 5), "ascii"
        )

    calls = course.calls.tolist()
    so_far = [course.so_far[call].tolist() for call in calls]
    legs = []
    for start, stop in itertools.pairwise(options.waypoints):
        begin, end = calls[start], calls[stop]
        leg: dict[str, Any] = {"steps": [], "summary": "", **measures(so_far[start], so_far[stop])}
        if options.steps:
            leg["steps"] = directions.steps(course, begin, end, geometry)
            leg["summary"] = summary_of(leg["steps"])
        if options.annotations:
            leg["annotation"] = _annotation(roads, course, begin, end, options.annotations)
        if options.overview == "by_legs":
            leg["geometry"] = geometry(course.lon_lat[begin : end + 1])
        legs.append(leg)
    route = {"legs": legs, "weight_name": WEIGHT_NAME, **measures(so_far[0], so_far[-1])}
    if options.overview in ("simplified", "full"):
        is_full = options.overview == "full"
        route["geometry"] = geometry(course.lon_lat if is_full else simplified(course.lon_lat))
    return route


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


def _waypoint(roads: Roads, course: Course, points: Floats, coordinate: int) -> dict[str, Any]:
    call = course.calls.item(coordinate)
    name = roads.names[roads.segments.name.item(roads.edges.segment.item(course.edge.item(call)))]
    away_m = math.dist(course.point[call].tolist(), points[coordinate].tolist())
    return waypoint(name, course.lon_lat[call].tolist(), away_m)
