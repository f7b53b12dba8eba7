"""Street terms: what the map's tags do not say of a street, a stretch of it, or a turn off it.

They attach to directions of OSM ways, so they carry over to an edited map.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.roads.network import Roads, end_points

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STRETCH_M = 800.0
DECIMALS = 4

type WayTerms = dict[int, tuple[float, float]]  # By way: along it, and against it
# The way left, the way entered and the term. An id is negative against the way's direction.
type TurnTerms = tuple[tuple[int, int, float], ...]


class StreetTerms(NamedTuple):
    """The terms of some ways, then of some turns. They count from 1, and 0 is none."""

    way_key: Ints  # Rising; see `way_keys`
    term: Ints  # (ways, 2): that of its street, and that of its stretch
    turn_keys: Ints  # (turns, 2): the ways that each leaves and enters

    @property
    def of_ways(self) -> int:
        """How many terms come before those of turns."""
        return int(self.term.max(initial=0))

    @property
    def size(self) -> int:
        return self.of_ways + len(self.turn_keys)

    def of_keys(self, keys: Ints) -> Ints:
        """Shape (keys, 2)."""
        return np.vstack([self.term, [0, 0]])[_places(keys, self.way_key)]

    def of_edges(self, roads: Roads) -> Ints:
        """Shape (edges, 2)."""
        return self.of_keys(way_keys(roads))

    def of_turns(self, roads: Roads) -> Ints:
        """Shape (turns, 1)."""
        keys, given = np.unique(self.turn_keys, return_inverse=True)
        way, base = _places(way_keys(roads), keys), len(keys) + 1
        pairs, row = np.unique(given.flat[0::2] * base + given.flat[1::2], return_index=True)
        found = _places(way[roads.turns.from_edge] * base + way[roads.turns.to_edge], pairs)
        return np.append(1 + self.of_ways + row, 0).astype(np.int32)[found, None]

    def incidence(self, term: Ints) -> csr_array[np.float64]:
        """From `of_edges` or `of_turns`: 1 where a row has a term, shape (rows, terms)."""
        row, slot = np.nonzero(term)
        entries = np.ones(len(row)), (row, term[row, slot] - 1)
        from scipy.sparse import csr_array  # Not needed to read a broadcast.

        return csr_array(entries, shape=(len(term), self.size))

    def only(self, kept: Ints) -> StreetTerms:
        """Some of the terms, given by their rising places from 0, and numbered anew."""
        number = np.zeros(self.size + 1, np.int32)
        number[kept + 1] = 1 + np.arange(len(kept))
        term = number[self.term]
        has_any, turns = term.any(axis=1), kept[kept >= self.of_ways] - self.of_ways
        return StreetTerms(self.way_key[has_any], term[has_any], self.turn_keys[turns])

    def by_way(self, weights: Floats) -> Floats:
        """The sum of each way's terms."""
        return np.asarray(np.r_[0.0, weights][self.term].sum(axis=1))


NO_STREETS = StreetTerms(
    np.zeros(0, np.int64), np.zeros((0, 2), np.int32), np.zeros((0, 2), np.int64)
)


def to_ways(terms: StreetTerms, values: Floats) -> WayTerms:
    """The sum of each way's terms, apart from those that round to nothing."""
    return by_way_id(terms.way_key, terms.by_way(values).round(DECIMALS))


def by_way_id(keys: Ints, values: Floats) -> WayTerms:
    """The values of some `way_keys`, apart from zeros."""
    ways: WayTerms = {}
    for key, value in zip(keys.tolist(), values.tolist(), strict=True):
        if value:
            along, against = ways.get(key // 2, (0.0, 0.0))
            ways[key // 2] = (along, value) if key % 2 else (value, against)
    return ways


def from_ways(ways: WayTerms) -> tuple[StreetTerms, Floats]:
    """The reverse: a term for each direction of each way, and their values."""
    keys = np.array([2 * way + side for way in sorted(ways) for side in (0, 1)], np.int64)
    terms = StreetTerms(keys, np.c_[1 + np.arange(len(keys)), 0 * keys], NO_STREETS.turn_keys)
    return terms, np.array([ways[way] for way in sorted(ways)]).ravel()


def signed_ids(keys: Ints) -> Ints:
    """`way_keys` as `TurnTerms` have them."""
    return np.asarray(keys // 2 * (1 - 2 * (keys % 2)))


def turn_keys_of(turns: TurnTerms) -> Ints:
    """The reverse, shape (turns, 2)."""
    signed = np.array([turn[:2] for turn in turns], np.int64).reshape(-1, 2)
    return np.asarray(2 * np.abs(signed) + (signed < 0))


def _places(keys: Ints, rising: Ints) -> Ints:
    """Where each key is among the rising ones, or their count where it is not."""
    place = np.searchsorted(rising, keys)
    place[np.append(rising, 0)[place] != keys] = len(rising)
    return place


def way_keys(roads: Roads, edge: Ints | slice = slice(None)) -> Ints:
    """For each edge or for some, twice its way's id, plus 1 against the way's direction."""
    edges = roads.edges
    return np.asarray(2 * roads.segments.way_id[edges.segment[edge]] + ~edges.forward[edge])


def all_street_terms(roads: Roads) -> StreetTerms:
    """A term for each direction of each name, 800 m along it, and each turn off it.

    A way with no name is a street by itself. Transit lines have no lasting ids, and get none.
    """
    segments, edges = roads.segments, roads.edges
    keys, first, row = np.unique(way_keys(roads), return_index=True, return_inverse=True)
    tail, head = (segments.point[end] for end in end_points(segments, edges.segment, edges.forward))
    heading, middle = np.zeros((2, len(keys), 3))
    np.add.at(heading, row, head - tail)
    np.add.at(middle, row, (head + tail) / 2 / np.bincount(row)[row, None])
    name = segments.name[edges.segment[first]].astype(np.int64)
    street = np.unique(np.where(name > 0, -name, keys // 2), return_inverse=True)[1]

    spread = np.zeros((street.max() + 1, 3, 3))
    np.add.at(spread, street, heading[:, :, None] * heading[:, None, :])
    axis = np.linalg.eigh(spread)[1][street, :, -1]
    directed = 2 * street + (np.einsum("ij,ij->i", heading, axis) > 0)
    along_m, begin_m = np.einsum("ij,ij->i", middle, axis), np.full(len(spread), np.inf)
    np.minimum.at(begin_m, street, along_m)
    piece = ((along_m - begin_m[street]) // STRETCH_M).astype(np.int64)
    stretch = np.unique(directed * (piece.max() + 1) + piece, return_inverse=True)[1]
    term = 1 + np.stack([directed, directed.max() + 1 + stretch], axis=1)
    left, entered = row[roads.turns.from_edge], row[roads.turns.to_edge]
    is_off = (street[left] != street[entered]) & (keys[left] > 1) & (keys[entered] > 1)
    pairs = np.divmod(np.unique(left[is_off] * len(keys) + entered[is_off]), len(keys))
    return StreetTerms(keys[keys > 1], term[keys > 1], keys[np.stack(pairs, axis=1)])
