"""The lines that routes draw on the map."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.kernels import inner_kernel, kernel
from trodden.roads.network import Roads, Segments
from trodden.roads.sphere_kernels import to_lon_lat
from trodden.routing.routes import Routes


class Shapes(NamedTuple):
    """Line i is the points `first[i]` up to `first[i + 1]`."""

    first: Ints
    point: Floats  # (points, 3)
    corner: Ints  # Among the map's points. A line's ends name the corners just beyond them
    step: Ints  # Among the steps of all the routes: the one that the point is on, or ends
    share: Floats  # How far along that step's edge

    def lon_lat(self) -> Floats:
        """The points as GeoJSON has them."""
        return to_lon_lat(self.point)


def trace(roads: Roads, routes: Routes) -> Shapes:
    """A missing route has no points, and any other has at least two."""
    return Shapes(*trace_routes(roads.segments, roads.edges.segment, roads.edges.forward, routes))


@kernel
def trace_routes(
    segments: Segments, segment: Ints, forward: Bools, routes: Routes
) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    first_point, along_m = segments.first_point, segments.point_along_m
    room = size = 0
    for edge in routes.edge:
        room += first_point[segment[edge] + 1] - first_point[segment[edge]] + 1
    first, point = np.zeros(len(routes.first), np.int64), np.empty((room, 3))
    corners, steps, shares = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    for route in range(len(first) - 1):
        for step in range(routes.first[route], routes.first[route + 1]):
            edge = routes.edge[step]
            tail, head, way = first_point[segment[edge]], first_point[segment[edge] + 1] - 1, 1
            if not forward[edge]:
                tail, head, way = head, tail, -1
            low = routes.start_share[route] if step == routes.first[route] else -1.0
            high = routes.end_share[route] if step == routes.first[route + 1] - 1 else 2.0
            length_m, before = max(abs(along_m[head] - along_m[tail]), 1e-9), 0.0
            for corner in range(tail + way, head + way, way):
                share = 1.0 if corner == head else abs(along_m[corner] - along_m[tail]) / length_m
                piece = corner - way, corner, before, share
                if size == first[route] and (share > low or corner == head):
                    _set_on_piece(point, size, segments.point, piece, low)
                    corners[size], steps[size], shares[size] = corner - way, step, low
                    size += 1
                if size > first[route] and (share > low or share >= high):
                    _set_on_piece(point, size, segments.point, piece, min(share, high))
                    corners[size], steps[size], shares[size] = corner, step, min(share, high)
                    size += 1
                    if share >= high:
                        break
                before = share
        first[route + 1] = size
    return first, point[:size], corners[:size], steps[:size], shares[:size]


@inner_kernel
def _set_on_piece(
    point: Floats, row: int, corners: Floats, piece: tuple[int, int, float, float], share: float
) -> None:
    """A piece is its two corners, and how far along their edge each of them is."""
    start, end, low, high = piece
    left = (high - share) / max(high - low, 1e-12)
    for axis in range(3):
        point[row, axis] = corners[end, axis] + left * (corners[start, axis] - corners[end, axis])
