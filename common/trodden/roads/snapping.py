"""Find the edges near a point, and the place along each that is closest to it."""

from typing import Any, NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints, offsets, ranges
from trodden.kernels import inner_kernel, kernel, with_room
from trodden.roads.network import BoxTree, Roads, Segments

# A route may start or end on any edge that is at most this much further away than the nearest.
SLACK_M = 15.0
FURTHEST_ROAD_M = 1000.0
PIECES_PER_BOX = 4


class Snaps(NamedTuple):
    """The places of point i are rows `first[i]` up to `first[i + 1]`; there may be none."""

    first: Ints
    edge: Ints
    share: Floats  # How far along the edge, from 0 to 1
    distance_m: Floats
    piece: Ints  # The first point of the straight piece that the place is on

    def nearest_m(self) -> Floats:
        """How far each point is from its nearest place; infinite where it has none."""
        return _least(self.first, self.distance_m)

    def take(self, points: Ints) -> Snaps:
        """The places of some of the points, in the order given."""
        counts = np.diff(self.first)[points]
        rows = ranges(self.first[points], counts)
        return self.rows(offsets(counts), rows)

    def rows(self, first: Ints, rows: Ints | Bools) -> Snaps:
        """Some of the places, as those of other points."""
        columns = self.edge[rows], self.share[rows], self.distance_m[rows], self.piece[rows]
        return Snaps(first, *columns)

    def where(self, is_kept: Bools) -> Snaps:
        """The same points, with only some of their places."""
        first = offsets(is_kept.astype(np.int64))[self.first]
        return self.rows(first, is_kept)

    def nearest(self, slack_m: float) -> Snaps:
        """Each point's nearest place, and those at most so much further away."""
        reach_m = np.repeat(self.nearest_m() + slack_m, np.diff(self.first))
        return self.where(self.distance_m <= reach_m)

    def replaced(self, points: Ints, others: Snaps) -> Snaps:
        """With the places of some points exchanged for those of as many others."""
        chosen = np.arange(len(self.first) - 1)
        chosen[points] = len(chosen) + np.arange(len(points))
        first = np.r_[self.first, self.first[-1] + others.first[1:]]
        columns: list[Any] = list(map(np.concatenate, zip(self[1:], others[1:], strict=True)))
        return Snaps(first, *columns).take(chosen)


def snap(
    roads: Roads,
    points: Floats,
    usable: Bools,
    *,
    within_m: float = FURTHEST_ROAD_M,
    slack_m: float = SLACK_M,
) -> Snaps:
    """For each point, the nearest usable edge and those nearly as near."""
    return _near(roads, points, usable, np.full(len(points), within_m), slack_m)


def edges_within(roads: Roads, points: Floats, radius_m: Floats) -> Snaps:
    """For each point, every edge within its own radius that a route can use."""
    return _near(roads, points, roads.edges.can_pass, radius_m, np.inf)


def pieces_within(roads: Roads, point: Floats, radius_m: float, usable: Bools) -> Ints:
    """The first points of the straight pieces of usable edges that come so near to one point."""
    found, stack = np.empty(len(roads.boxes.piece), np.int64), np.empty(128, np.int64)
    reach = (*point.tolist(),), radius_m, np.inf
    return found[: _search(roads.segments, roads.boxes, usable, *reach, stack, found)[0]].copy()


def is_near_road(
    roads: Roads, points: Floats, within_m: float, usable: Bools | None = None
) -> Bools:
    """Whether each point is that near a usable edge, which by default is any of a main network."""
    usable = roads.edges.can_leave | roads.edges.can_pass if usable is None else usable
    return _any_in_reach(
        roads.segments, roads.boxes, usable, np.ascontiguousarray(points), within_m
    )


def build_boxes(segments: Segments) -> BoxTree:
    """A box's two halves lie on either side of a cut across its longest side."""
    piece = np.flatnonzero(np.diff(segments.point_segment) == 0)
    piece = piece[_in_tree_order(segments.point[piece] + segments.point[piece + 1])]
    starts = np.arange(0, len(piece), PIECES_PER_BOX)
    leaves = 1 << (len(starts) - 1).bit_length()
    corners = []
    for extreme, empty in ((np.minimum, np.inf), (np.maximum, -np.inf)):
        corner = np.full((2 * leaves, 3), empty)
        of_piece = extreme(segments.point[piece], segments.point[piece + 1])
        corner[leaves : leaves + len(starts)] = extreme.reduceat(of_piece, starts)
        level = leaves
        while level > 1:
            children = corner[level : 2 * level]
            corner[level // 2 : level] = extreme(children[::2], children[1::2])
            level //= 2
        corners.append(corner)
    return BoxTree(piece, *corners)


def _in_tree_order(points: Floats) -> Ints:
    """The leaves of a full k-d tree from left to right. NaN fills the last ones, and sorts last."""
    count = len(points)
    size = PIECES_PER_BOX << ((count - 1) // PIECES_PER_BOX).bit_length()
    axes, order = np.full((3, size), np.nan, np.float32), np.arange(size)
    axes[:, :count] = (points - points[0]).T
    while size > PIECES_PER_BOX:
        starts = np.arange(0, count, size)
        order = order[: starts[-1] + size]
        own = axes.take(order, axis=1)
        spans = np.fmax.reduceat(own, starts, axis=1) - np.fmin.reduceat(own, starts, axis=1)
        along = own.reshape(3, -1, size)[spans.argmax(axis=0), np.arange(len(starts))]
        order = order[(np.argpartition(along, size // 2) + starts[:, None]).ravel()]
        size //= 2
    return order[order < count]


def _near(roads: Roads, points: Floats, usable: Bools, radius_m: Floats, slack_m: float) -> Snaps:
    segments = roads.segments
    points = np.ascontiguousarray(points, dtype=np.float64)
    radius_m = np.ascontiguousarray(radius_m, dtype=np.float64)
    edges = roads.edges.forward, usable
    return Snaps(*find_places(segments, roads.boxes, *edges, points, radius_m, slack_m))


@kernel
def _least(first: Ints, values: Floats) -> Floats:
    least = np.full(len(first) - 1, np.inf)
    for point in range(len(least)):
        for row in range(first[point], first[point + 1]):
            least[point] = min(least[point], values[row])
    return least


@kernel
def find_places(
    segments: Segments,
    boxes: BoxTree,
    forward: Bools,
    usable: Bools,
    points: Floats,
    radius_m: Floats,
    slack_m: float,
) -> tuple[Ints, Ints, Floats, Floats, Ints]:
    first = np.zeros(len(points) + 1, np.int64)
    edge, piece = np.empty(0, np.int32), np.empty(0, np.int64)
    share, distance_m = np.empty(0), np.empty(0)
    found, stack = np.empty(256, np.int64), np.empty(128, np.int64)
    size = 0
    for index in range(len(points)):
        point = points[index, 0], points[index, 1], points[index, 2]
        count = len(found)
        while count >= len(found):
            count, reach_m = _search(
                segments, boxes, usable, point, radius_m[index], slack_m, stack, found
            )
            if count >= len(found):
                found = np.empty(2 * count, np.int64)
                count = len(found)
        room = size
        for hit in range(count):
            segment = segments.point_segment[found[hit]]
            room += segments.first_edge[segment + 1] - segments.first_edge[segment]
        if room > len(edge):
            room += 4 * len(points)
            edge, piece = with_room(edge, room), with_room(piece, room)
            share, distance_m = with_room(share, room), with_room(distance_m, room)
        for hit in range(count):
            start = found[hit]
            away_m, on_piece = _to_piece(segments.point, start, point)
            if away_m > reach_m:
                continue
            segment = segments.point_segment[start]
            on_segment = _share_of_segment(segments, segment, start, on_piece)
            for candidate in range(segments.first_edge[segment], segments.first_edge[segment + 1]):
                if not usable[candidate]:
                    continue
                row = first[index]
                while row < size and edge[row] != candidate:
                    row += 1
                if row == size or away_m < distance_m[row]:
                    edge[row], piece[row], distance_m[row] = candidate, start, away_m
                    share[row] = on_segment if forward[candidate] else 1 - on_segment
                    size = max(size, row + 1)
        first[index + 1] = size
    return (
        first,
        edge[:size].copy(),
        share[:size].copy(),
        distance_m[:size].copy(),
        piece[:size].copy(),
    )


@kernel
def _any_in_reach(
    segments: Segments, boxes: BoxTree, usable: Bools, points: Floats, reach_m: float
) -> Bools:
    is_near = np.empty(len(points), np.bool_)
    found, stack = np.empty(0, np.int64), np.empty(128, np.int64)
    for index in range(len(points)):
        point = points[index, 0], points[index, 1], points[index, 2]
        # With this slack, the first piece in reach leaves no reach for any other.
        is_near[index] = (
            _search(segments, boxes, usable, point, reach_m, -np.inf, stack, found)[0] > 0
        )
    return is_near


@inner_kernel
def _search(
    segments: Segments,
    boxes: BoxTree,
    usable: Bools,
    point: tuple[float, float, float],
    reach_m: float,
    slack_m: float,
    stack: Ints,
    found: Ints,
) -> tuple[int, float]:
    """Branch and bound, nearer box first. Counts the pieces in reach and lists those that fit."""
    leaves, count = len(boxes.low) // 2, 0
    stack[0], depth = 1, 1
    while depth and reach_m >= 0:
        depth -= 1
        box = np.uint64(stack[depth])
        if slack_m < np.inf and not _squared_to_box(boxes, box, point) <= reach_m**2:
            continue  # The reach has shrunk since this box was put aside.
        while 0 < box < leaves:
            near, far = box + box, box + box + np.uint64(1)
            to_near, to_far = (
                _squared_to_box(boxes, near, point),
                _squared_to_box(boxes, far, point),
            )
            if to_far < to_near:
                near, far, to_near, to_far = far, near, to_far, to_near
            stack[depth] = far
            depth += to_far <= reach_m**2
            box = near if to_near <= reach_m**2 else np.uint64(0)
        if not box:
            continue
        begin = (int(np.int64(box)) - leaves) * PIECES_PER_BOX
        for position in range(begin, min(begin + PIECES_PER_BOX, len(boxes.piece))):
            start = boxes.piece[position]
            away_m = _to_piece(segments.point, start, point)[0]
            if away_m > reach_m:
                continue
            segment = segments.point_segment[start]
            edge, end = segments.first_edge[segment], segments.first_edge[segment + 1]
            while edge < end and not usable[edge]:
                edge += 1
            if edge < end:
                reach_m = min(reach_m, away_m + slack_m)
                if count < len(found):
                    found[count] = start
                count += 1
    return count, reach_m


@inner_kernel
def _squared_to_box(boxes: BoxTree, box: np.uint64, point: tuple[float, float, float]) -> float:
    total = 0.0
    for axis in range(3):
        below, above = boxes.low[box, axis] - point[axis], point[axis] - boxes.high[box, axis]
        outside = below if below > above else above
        total += (outside if outside > 0 else 0.0) ** 2
    return total


@inner_kernel
def _to_piece(
    corners: Floats, start: int, point: tuple[float, float, float]
) -> tuple[float, float]:
    """The distance to a straight piece, and the share of it before the closest place."""
    along = length = away = 0.0
    for axis in range(3):
        step = corners[start + 1, axis] - corners[start, axis]
        offset = point[axis] - corners[start, axis]
        along, length, away = along + step * offset, length + step**2, away + offset**2
    share = min(max(along / max(length, 1e-12), 0.0), 1.0)
    return np.sqrt(max(away - 2 * share * along + share**2 * length, 0.0)), share


@inner_kernel
def _share_of_segment(segments: Segments, segment: int, start: int, on_piece: float) -> float:
    along_m = segments.point_along_m
    begin_m = along_m[segments.first_point[segment]]
    end_m = along_m[segments.first_point[segment + 1] - 1]
    here_m = along_m[start] + on_piece * (along_m[start + 1] - along_m[start])
    return float(min((here_m - begin_m) / max(end_m - begin_m, 1e-9), 1.0))
