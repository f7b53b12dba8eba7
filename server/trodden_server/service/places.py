"""The places on roads that a request's options allow each of its coordinates."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.kernels import kernel
from trodden.roads.network import Roads
from trodden.roads.snapping import FURTHEST_ROAD_M, SLACK_M, Snaps, edges_within
from trodden.roads.sphere_kernels import bearing
from trodden.routing.ends import Ends
from trodden_server.service.options import RefusalError
from trodden_server.service.query import Options

# A heading belongs to a point on a road, so the search for a road that has it stays near.
FURTHEST_WITH_BEARING_M = 200.0


class Restriction(NamedTuple):
    """Its methods take places with the numbers of the `coordinates` that they belong to."""

    roads: Roads
    options: Options
    points: Floats  # Of all the request's coordinates
    keeps_left: bool

    def of_ends(self, ends: Ends, sources: Ints, targets: Ints) -> Ends:
        if not self.options.restricts_places:
            return ends
        edges = self.roads.edges
        starts = self._of_end(ends.starts, sources, edges.can_leave)
        return Ends(starts, self._of_end(ends.stops, targets, edges.can_arrive))

    def facing(self, places: Snaps, coordinates: Ints) -> Snaps:
        """Those that have the bearing, if there is one."""
        if not (self.options.bearings and len(coordinates)):
            return places
        given = [self.options.bearings.get(at, (0, 180)) for at in coordinates.tolist()]
        wanted, spread = np.repeat(given, np.diff(places.first), 0).T
        heading = _headings(self.roads.segments.point, places.piece)
        heading += 180 * ~self.roads.edges.forward[places.edge]
        return places.where(np.abs((heading - wanted + 180) % 360 - 180) <= spread)

    def _in_radius(self, places: Snaps, coordinates: Ints) -> Snaps:
        if self.options.radiuses_m is None:
            return places
        radius_m = self.options.radiuses_m[coordinates].repeat(np.diff(places.first))
        return places.where(places.distance_m <= radius_m)

    def on_side(self, places: Snaps, coordinates: Ints) -> Snaps:
        """Either side of a one-way road will do, and so will the only side that can be reached."""
        if self.options.approaches is None:
            return places
        segments, edges = self.roads.segments, self.roads.edges
        owner = np.arange(len(coordinates)).repeat(np.diff(places.first))
        start, end = segments.point[places.piece], segments.point[places.piece + 1]
        across = np.cross(end - start, self.points[coordinates[owner]] - start)
        is_left = (np.vecdot(across, start) > 0) == edges.forward[places.edge]
        side = np.where(is_left == self.keeps_left, 1, -1)
        fits = side != -self.options.approaches[coordinates[owner]]
        segment = edges.segment[places.edge]
        fits |= _are_one_way(segments.first_edge, edges.forward, edges.can_pass, segment)
        return places.where(fits | (np.bincount(owner, fits) == 0)[owner])

    def _of_end(self, places: Snaps, coordinates: Ints, usable: Bools) -> Snaps:
        if self.options.bearings:
            rows = np.flatnonzero(np.isin(coordinates, [*self.options.bearings]))
            radius_m = np.full(len(rows), FURTHEST_WITH_BEARING_M)
            near = edges_within(self.roads, self.points[coordinates[rows]], radius_m)
            near = self.facing(near.where(usable[near.edge]), coordinates[rows])
            places = places.replaced(rows, near.nearest(SLACK_M))
        return self.on_side(self._in_radius(places, coordinates), coordinates)


def check_has_places(ends: Ends, sources: Ints, targets: Ints) -> None:
    lacks = (
        own[np.diff(end.first) == 0] for own, end in zip((sources, targets), ends, strict=True)
    )
    if len(missing := np.concatenate([*lacks])):
        raise no_segment(int(missing.min()))


def no_segment(coordinate: int) -> RefusalError:
    return RefusalError(
        "NoSegment",
        f"Coordinate {coordinate} has no road that fits within its radius, or within "
        f"{FURTHEST_ROAD_M:.0f} m.",
    )


@kernel
def _headings(corners: Floats, piece: Ints) -> Floats:
    heading = np.empty(len(piece))
    for row in range(len(piece)):
        heading[row] = bearing(corners, piece[row], piece[row] + 1)
    return heading


@kernel
def _are_one_way(first_edge: Ints, forward: Bools, can_pass: Bools, segment: Ints) -> Bools:
    """Whether just one direction of each segment can be reached."""
    is_one_way = np.empty(len(segment), np.bool_)
    for row in range(len(segment)):
        along = against = False
        for edge in range(first_edge[segment[row]], first_edge[segment[row] + 1]):
            along |= can_pass[edge] and forward[edge]
            against |= can_pass[edge] and not forward[edge]
        is_one_way[row] = along != against
    return is_one_way
