"""OSRM's nearest service: the roads closest to each coordinate."""

from typing import Any

import numpy as np

from trodden.arrays import Bools
from trodden.roads.snapping import FURTHEST_ROAD_M, snap
from trodden_server.service.places import Restriction, by_distance, no_segment, waypoints

# How much further than the nearest road to look, until there are enough.
_SLACKS_M = 1.0, 60.0, 250.0, FURTHEST_ROAD_M


def nearest(restriction: Restriction, usable: Bools) -> dict[str, Any]:
    """With several coordinates, each has a list of its own, or else a refusal of its own."""
    found = [_nearest_to(restriction, usable, at) for at in range(len(restriction.points))]
    if found == [[]]:
        raise no_segment(0)
    if restriction.options.skip_waypoints:
        return {"code": "Ok"}
    each = [
        own or {"code": "NoSegment", "message": str(no_segment(at))} for at, own in enumerate(found)
    ]
    return {"code": "Ok", "waypoints": each if len(each) > 1 else each[0]}


def _nearest_to(restriction: Restriction, usable: Bools, at: int) -> list[dict[str, Any]]:
    """The closest spot on each of the closest segments."""
    roads, number, coordinate = restriction.roads, restriction.options.number, np.array([at])
    for slack_m in _SLACKS_M[number > 1 :]:
        places = snap(roads, restriction.points[at : at + 1], usable, slack_m=slack_m)
        for narrowed in (restriction.facing, restriction.in_radius, restriction.on_side):
            places = narrowed(places, coordinate)
        places = by_distance(places)
        rows: dict[int, int] = {}
        for row, segment in enumerate(roads.edges.segment[places.edge].tolist()):
            rows.setdefault(segment, row)
        if len(rows) >= number:
            break
    chosen = np.array([*rows.values()][:number], np.int64)
    places = places.rows(np.array([0, len(chosen)]), chosen)
    is_back, ids = ~roads.edges.forward[places.edge], roads.segments.point_id
    nodes = zip(*(ids[places.piece + end].tolist() for end in (is_back, ~is_back)), strict=True)
    return [
        own | {"nodes": [*ends]} for own, ends in zip(waypoints(roads, places), nodes, strict=True)
    ]
