"""Routes as OSRM's response has them. A duration is a travel time, and a weight a learned cost."""

import itertools
import math
from typing import Any

import numpy as np
import shapely
from pypolyline.cutil import encode_coordinates

from trodden.arrays import Floats
from trodden.roads.network import Roads
from trodden.routing.routes import Routes
from trodden.routing.shapes import trace
from trodden_server.service.course import Course, Meter, chart, measures
from trodden_server.service.query import Query
from trodden_server.service.steps import Directions, summary_of

WEIGHT_NAME = "learned_cost"
# A simplified line is right to about a pixel when the whole route fills a screen.
_PIXELS = 1000


def answer(
    roads: Roads, directions: Directions, meter: Meter, query: Query, points: Floats, routes: Routes
) -> Any:
    """`routes` are as `find_routes` gives them."""
    count = len(routes.start_share)
    groups = [(each, each + 1) for each in range(count)] if len(points) == 2 else [(0, count)]
    shapes = trace(roads, routes)
    courses = [chart(roads, meter, routes, shapes, *group, query.waypoints) for group in groups]
    response: dict[str, Any] = {
        "code": "Ok",
        "routes": [_route(roads, directions, query, course) for course in courses],
    }
    if durations := meter.durations:
        for route in response["routes"]:
            route["duration_range"] = [round(s, 1) for s in durations.range_s(route["duration"])]
    if query.skip_waypoints:
        return response
    return response | {
        "waypoints": [_waypoint(roads, courses[0], points, at) for at in query.waypoints]
    }


def _route(roads: Roads, directions: Directions, query: Query, course: Course) -> dict[str, Any]:
    def geometry(lon_lat: Floats) -> Any:
        if query.geometries == "geojson":
            return {"type": "LineString", "coordinates": lon_lat.tolist()}
        return str(
            encode_coordinates(lon_lat, 6 if query.geometries == "polyline6" else 5), "ascii"
        )

    calls, so_far = course.calls.tolist(), course.so_far[course.calls].tolist()
    legs = []
    for start, stop in itertools.pairwise(query.waypoints):
        begin, end = calls[start], calls[stop]
        leg: dict[str, Any] = {"steps": [], "summary": "", **measures(so_far[start], so_far[stop])}
        if query.steps:
            leg["steps"] = directions.steps(course, begin, end, geometry)
            leg["summary"] = summary_of(leg["steps"])
        if query.annotations:
            leg["annotation"] = _annotation(roads, course, begin, end, query.annotations)
        legs.append(leg)
    route = {"legs": legs, "weight_name": WEIGHT_NAME, **measures(so_far[0], so_far[-1])}
    if query.overview != "false":
        is_full = query.overview == "full"
        route["geometry"] = geometry(course.lon_lat if is_full else _simplified(course.lon_lat))
    return route


def _simplified(lon_lat: Floats) -> Floats:
    line = shapely.linestrings(lon_lat)
    west, south, east, north = shapely.bounds(line).tolist()
    tolerance = max((east - west + 180) % 360 - 180, north - south) / _PIXELS
    return shapely.get_coordinates(shapely.simplify(line, tolerance, preserve_topology=False))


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
    call = int(course.calls[coordinate])
    segment = roads.edges.segment[course.edge[call]]
    return {
        "name": roads.names[roads.segments.name[segment]],
        "location": course.lon_lat[call].tolist(),
        "distance": round(math.dist(course.point[call].tolist(), points[coordinate].tolist()), 1),
        "hint": "",
    }
