"""Places on roads as OSRM's waypoints."""

from typing import Any

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.kernels import kernel
from trodden.roads.network import Roads, Segments
from trodden.roads.snapping import Snaps
from trodden.roads.sphere_kernels import to_lon_lat
from trodden_server.service.course import to_tenth


def waypoint(name: str, lon_lat: list[float], distance_m: float) -> dict[str, Any]:
    return {"name": name, "location": lon_lat, "distance": to_tenth(distance_m), "hint": ""}


def closest_waypoints(
    roads: Roads, places: Snaps, most: int = 1, *, with_nodes: bool = False
) -> list[dict[str, Any]]:
    """For each point in turn, the closest spot on each of its `most` closest segments."""
    edges, names = roads.edges, roads.names
    columns = _closest(roads.segments, edges.segment, edges.forward, places, most)
    lon_lat, distance_m, ids = (each.tolist() for each in columns)
    found = [*map(waypoint, [names[row[0]] for row in ids], lon_lat, distance_m, strict=True)]
    for own, row in zip(found, ids, strict=True) if with_nodes else ():
        own["nodes"] = row[1:]
    return found


@kernel
def _closest(
    segments: Segments, segment: Ints, forward: Bools, places: Snaps, most: int
) -> tuple[Floats, Floats, Ints]:
    """Each spot, its distance, and a row of its name and the nodes before and after it."""
    room, size, along_m = min(len(places.edge), most * len(places.first)), 0, segments.point_along_m
    spots, distance_m, ids = np.empty((room, 3)), np.empty(room), np.empty((room, 3), np.int64)
    is_taken = np.zeros(len(places.edge), np.bool_)
    for point in range(len(places.first) - 1):
        for _ in range(most):
            rows, best = range(places.first[point], places.first[point + 1]), -1
            for row in rows:
                is_closer = best < 0 or places.distance_m[row] < places.distance_m[best]
                best = row if is_closer and not is_taken[row] else best
            if best < 0:
                break
            edge, piece = places.edge[best], places.piece[best]
            own, is_back = segment[edge], not forward[edge]
            for row in rows:
                is_taken[row] |= segment[places.edge[row]] == own
            begin_m = along_m[segments.first_point[own]]
            length_m = along_m[segments.first_point[own + 1] - 1] - begin_m
            here_m = begin_m + length_m * abs(is_back - places.share[best])
            share = (here_m - along_m[piece]) / max(along_m[piece + 1] - along_m[piece], 1e-9)
            for axis in range(3):
                start, end = segments.point[piece, axis], segments.point[piece + 1, axis]
                spots[size, axis] = start + share * (end - start)
            distance_m[size], ids[size, 0] = places.distance_m[best], segments.name[own]
            ids[size, 1] = segments.point_id[piece + is_back]
            ids[size, 2] = segments.point_id[piece + 1 - is_back]
            size += 1
    return to_lon_lat(spots[:size]), distance_m[:size], ids[:size]
