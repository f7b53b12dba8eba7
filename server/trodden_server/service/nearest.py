"""OSRM's nearest service: the roads closest to each coordinate."""

from typing import Any

import numpy as np

from trodden.arrays import Bools
from trodden.roads.snapping import FURTHEST_ROAD_M, snap
from trodden_server.service.places import Restriction, no_segment
from trodden_server.service.waypoints import closest_waypoints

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
    roads, options = restriction.roads, restriction.options
    point, radiuses_m = restriction.points[at : at + 1], options.radiuses_m
    within_m = FURTHEST_ROAD_M if radiuses_m is None else min(radiuses_m[at], FURTHEST_ROAD_M)
    for slack_m in _SLACKS_M[options.number > 1 :]:
        places = snap(roads, point, usable, within_m=within_m, slack_m=slack_m)
        if options.restricts_places:
            for narrowed in (restriction.facing, restriction.on_side):
                places = narrowed(places, np.array([at]))
        found = closest_waypoints(roads, places, options.number, with_nodes=True)
        if len(found) == options.number:
            break
    return found
