"""Which ways of a newer map run where some ways of an older one did, whatever their ids.

Each direction of a way is matched by itself, and is named by its key: see `way_keys`. Points along
a new way each take the old way that fits best, by distance, heading, name and class. The old map's
other ways compete for them, and so do the new map's, so a road beside a street is not taken for it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden.arrays import Bools, Floats, Ints, ranges
from trodden.irl.street_terms import way_keys
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.snapping import snap
from trodden.roads.sphere import lengths

SPACING_M = 10.0
# How far a way may have moved if it kept its id, or its name and its class; and if it did not.
REACH_M, REACH_OF_ANOTHER_KIND_M = 15.0, 3.0
WIDEST_ANGLE_DEGREES = 45.0
# A new way is not the old one where another fits that better by this much.
_MARGIN_M = 3.0
_SAME_ID_M = 0.5  # Settles ties, as between the decks of a bridge
# Less than this share of the shorter of two ways is only a junction that has moved.
_LEAST_OVERLAP = 1 / 3
_POINTS_AT_ONCE = 2**17
_PIECE_COLUMNS = 7  # A key, and two points


class Overlaps(NamedTuple):
    """Rows of a new key, an old key, and the length that they share."""

    new: Ints
    old: Ints
    length_m: Floats


class _Places(NamedTuple):
    """Points on directed edges, each of which stands for some length."""

    edge: Ints
    point: Floats
    heading: Floats  # Unit vectors
    length_m: Floats

    def take(self, rows: Ints | Bools | slice) -> _Places:
        return _Places(self.edge[rows], self.point[rows], self.heading[rows], self.length_m[rows])


class _Side:
    """One of the two maps. `numbers` gives both the same number for the same name."""

    def __init__(self, roads: Roads, numbers: dict[str, int]) -> None:
        self.roads, self.keys = roads, way_keys(roads)
        self._is_way = ~roads.edges.is_copy & (self.keys > 1)  # Transit lines have no ids.
        self._number = np.array([numbers.setdefault(name, len(numbers)) for name in roads.names])

    def kinds(self, edge: Ints) -> Ints:
        """Shape (edges, 2): the name and the class."""
        segments, segment = self.roads.segments, self.roads.edges.segment[edge]
        return np.asarray(self._number[np.c_[segments.name[segment], segments.road_class[segment]]])

    def pieces(self, keys: Ints) -> tuple[Ints, Floats, Floats]:
        """The straight pieces of some ways: each one's edge, where it begins, and where it ends."""
        edges, segments = self.roads.edges, self.roads.segments
        edge = np.flatnonzero(np.isin(self.keys, keys) & self._is_way)
        first = segments.first_point[edges.segment[edge]]
        counts = segments.first_point[edges.segment[edge] + 1] - first - 1
        edge = edge.repeat(counts)
        return edge, *self._ends(edge, ranges(first, counts))

    def along(self, keys: Ints) -> _Places:
        """Places at most `SPACING_M` apart on some ways."""
        edge, tail, head = self.pieces(keys)
        length_m = lengths(head - tail)
        counts = np.ceil(length_m / SPACING_M).astype(np.int64)
        piece = np.arange(len(edge)).repeat(counts)
        share = (ranges(0 * counts, counts) + 0.5) / counts[piece]
        step = (head - tail)[piece]
        point = tail[piece] + share[:, None] * step
        return _Places(edge[piece], point, _unit(step), length_m[piece] / counts[piece])

    def keys_near(self, places: _Places) -> Ints:
        found = snap(self.roads, places.point, self._is_way, within_m=REACH_M, slack_m=np.inf)
        return np.unique(self.keys[found.edge])

    def best_fit(self, other: _Side, places: _Places) -> tuple[Ints, _Places, Floats]:
        """Those of the other map's places that fit a way here, where they do, and how badly."""
        found = snap(self.roads, places.point, self._is_way, within_m=REACH_M, slack_m=np.inf)
        row = np.arange(len(places.edge)).repeat(np.diff(found.first))
        tail, head = self._ends(found.edge, found.piece)
        heading, theirs = _unit(head - tail), places.edge[row]
        is_same_id = self.keys[found.edge] // 2 == other.keys[theirs] // 2
        is_alike = is_same_id | (self.kinds(found.edge) == other.kinds(theirs)).all(axis=1)
        misfit_m = found.distance_m + ~is_alike * (REACH_M - REACH_OF_ANOTHER_KIND_M)
        cosine = np.einsum("ij,ij->i", heading, places.heading[row])
        fits = (misfit_m <= REACH_M) & (cosine >= np.cos(np.radians(WIDEST_ANGLE_DEGREES)))
        misfit_m -= is_same_id * _SAME_ID_M
        order = np.lexsort((misfit_m, row))
        order = order[fits[order]]
        best = order[np.unique(row[order], return_index=True)[1]]
        edge, roads = found.edge[best], self.roads
        point = points_on_edges(roads.segments, roads.edges, edge, found.share[best])
        there = _Places(edge, point, heading[best], places.length_m[row[best]])
        return row[best], there, misfit_m[best]

    def _ends(self, edge: Ints, piece: Ints) -> tuple[Floats, Floats]:
        point, is_forward = self.roads.segments.point, self.roads.edges.forward[edge]
        return point[piece + ~is_forward], point[piece + is_forward]


def match_ways(old_roads: Roads, new_roads: Roads, keys: Ints) -> Overlaps:
    """For some old keys: all that makes up each new way that runs along one of them.

    A way with the same id and the same line matches itself and nothing else.
    """
    numbers: dict[str, int] = {}
    old, new = _Side(old_roads, numbers), _Side(new_roads, numbers)
    changed = _changed(old, new, keys)
    same = np.setdiff1d(keys, changed)
    near = [new.keys_near(part) for part in _in_parts(old.along(changed))]
    places = new.along(np.setdiff1d(np.concatenate(near), same))
    rows = zip(*(_mutual_fits(old, new, part) for part in _in_parts(places)), strict=True)
    new_key, old_key, length_m = map(np.concatenate, rows)
    pairs, pair = np.unique(np.c_[new_key, old_key], axis=0, return_inverse=True)
    (new_key, old_key), length_m = pairs.T, np.bincount(pair, length_m, len(pairs))
    new_m, old_m = way_lengths_m(new_roads, new_key), way_lengths_m(old_roads, old_key)
    is_kept = (length_m >= _LEAST_OVERLAP * np.minimum(new_m, old_m)) & ~np.isin(old_key, same)
    # A way that is mostly new road is no heir.
    way = np.unique(new_key, return_inverse=True)[1]
    is_kept &= np.bincount(way, length_m)[way] >= new_m / 2
    return Overlaps(
        np.r_[same, new_key[is_kept]],
        np.r_[same, old_key[is_kept]],
        np.r_[way_lengths_m(old_roads, same), length_m[is_kept]],
    )


def way_lengths_m(roads: Roads, keys: Ints) -> Floats:
    """It is 0 for a key that the map lacks."""
    wanted, place = np.unique(keys, return_inverse=True)
    every = way_keys(roads)
    edge = np.flatnonzero(np.isin(every, wanted) & ~roads.edges.is_copy)
    row = wanted.searchsorted(every[edge])
    return np.bincount(row, roads.edges.length_m[edge], len(wanted))[place]


def _changed(old: _Side, new: _Side, keys: Ints) -> Ints:
    """Those with a straight piece, to the centimetre, that only one of the maps has."""

    def pieces(side: _Side) -> NDArray[np.void]:
        edge, *ends = side.pieces(keys)
        rows = np.c_[side.keys[edge], np.rint(100 * np.hstack(ends)).astype(np.int64)]
        return np.ascontiguousarray(rows).view(f"V{8 * _PIECE_COLUMNS}").ravel()

    return np.unique(np.setxor1d(pieces(old), pieces(new)).view(np.int64)[::_PIECE_COLUMNS])


def _mutual_fits(old: _Side, new: _Side, places: _Places) -> Overlaps:
    """A row for each of the new map's places that has one."""
    row, there, misfit_m = old.best_fit(new, places)
    back, here, least_m = new.best_fit(old, there)
    own = new.keys[places.edge[row[back]]]
    is_mutual = (new.keys[here.edge] == own) | (misfit_m[back] <= least_m + _MARGIN_M)
    kept = there.take(back[is_mutual])
    return Overlaps(own[is_mutual], old.keys[kept.edge], kept.length_m)


def _in_parts(places: _Places) -> list[_Places]:
    starts = range(0, len(places.edge) + 1, _POINTS_AT_ONCE)
    return [places.take(slice(start, start + _POINTS_AT_ONCE)) for start in starts]


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(lengths(vectors), 1e-9)[:, None])
