"""OSM elements that stand for a compiled map, for when its OSM file is not at hand.

Each segment is a way, so that a turn restriction can name it. The ids are not OSM's.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trodden.arrays import Ints, offsets, ranges
from trodden.roads.network import Roads, end_points
from trodden.roads.restrictions import Level
from trodden.routing.closures import bars_of, edge_levels
from trodden_server.exports.conditions import Language
from trodden_server.exports.directed_roads import barrier_nodes, lon_lat, node_arms
from trodden_server.exports.draft import batches
from trodden_server.exports.map_copy import NodeRow, RelationRow, WayRow
from trodden_server.exports.rebuilt_tags import node_tags, way_tags


class RebuiltMap:
    """`roads` has the new ids, which count from 1."""

    def __init__(self, roads: Roads, regime: bytes, language: Language) -> None:
        segments = roads.segments
        _, self._point, node = np.unique(segments.point_id, return_index=True, return_inverse=True)
        segments = segments._replace(point_id=node + 1, way_id=np.arange(len(segments.way_id)) + 1)
        self.roads = replace(roads, segments=segments)
        self._regime, self._language = regime, language

    def nodes(self) -> Iterator[NodeRow]:
        tags = node_tags(self.roads, self._regime)
        for rows in batches(len(self._point)):
            places = lon_lat(self.roads, self._point[rows]).tolist()
            for node, (lon, lat) in enumerate(places, rows.start + 1):
                yield node, (lon, lat), tags.get(node, {})

    def ways(self, ids: list[int]) -> Iterator[WayRow]:
        segments = self.roads.segments
        tags = way_tags(self.roads, self._language, np.array(ids, np.int64) - 1)
        for way, own in zip(ids, tags, strict=True):
            begin, end = segments.first_point[way - 1 : way + 1]
            yield way, segments.point_id[begin:end].tolist(), own

    def relations(self) -> Iterator[RelationRow]:
        roads = self.roads
        way, head = roads.edges.segment + 1, _end_nodes(roads)[1]
        runs, key = _runs_to_copies(roads), f"restriction:{roads.profile.access.vehicle[0]}"
        for number, (before, after) in enumerate(_banned_turns(roads, self._regime), 1):
            first, *via = (int(way[edge]) for edge in runs.get(before, [before]))
            middle = [("w", each, "via") for each in via] or [("n", int(head[before]), "via")]
            kind = "no_u_turn" if first == way[after] else "no_straight_on"
            members = [("w", first, "from"), *middle, ("w", int(way[after]), "to")]
            yield number, members, {"type": "restriction", key: kind}


def _end_nodes(roads: Roads) -> tuple[Ints, Ints]:
    """Where each edge begins, and where it ends."""
    tail, head = end_points(roads.segments, roads.edges.segment, roads.edges.forward)
    return roads.segments.point_id[tail], roads.segments.point_id[head]


def _banned_turns(roads: Roads, regime: bytes) -> list[tuple[int, int]]:
    """Pairs of open edges that meet and have no open turn, where no barrier says so already."""
    edges, turns, (tail, head) = roads.edges, roads.turns, _end_nodes(roads)
    closed, is_open = bars_of(roads, regime).closed, edge_levels(roads, regime) != Level.CLOSED
    direction, originals = 2 * edges.segment + edges.forward, np.flatnonzero(~edges.is_copy)
    of_direction = np.zeros(2 * len(roads.segments.way_id), np.int64)
    of_direction[direction[originals]] = originals
    original, count = of_direction[direction], len(direction)

    exits = originals[is_open[originals]]
    exits = exits[np.argsort(tail[exits], kind="stable")]
    at_node = np.bincount(tail[exits], minlength=head.max() + 1)
    entries = np.flatnonzero(is_open & ~np.isin(head, barrier_nodes(roads, closed)))
    before = np.repeat(entries, at_node[head[entries]])
    after = exits[ranges(offsets(at_node)[head[entries]], at_node[head[entries]])]

    allowed = np.delete(turns.from_edge.astype(np.int64) * count + original[turns.to_edge], closed)
    is_banned = ~np.isin(before * count + after, allowed)
    # A copy repeats the bans of its original.
    is_banned &= ~edges.is_copy[before] | np.isin(original[before] * count + after, allowed)
    # Away from junctions no sign is needed to forbid turning back.
    node, arms = node_arms(roads)
    is_banned &= (direction[before] ^ 1 != direction[after]) | np.isin(head, node[arms > 2])[before]
    return [*zip(before[is_banned].tolist(), after[is_banned].tolist(), strict=True)]


def _runs_to_copies(roads: Roads) -> dict[int, list[int]]:
    """The run of edges that each copy stands for: the shortest way to it from an original."""
    is_copy, turns, onward = roads.edges.is_copy, roads.turns, defaultdict(list)
    for turn in np.flatnonzero(is_copy[turns.to_edge]).tolist():
        onward[int(turns.from_edge[turn])].append(int(turns.to_edge[turn]))
    runs: dict[int, list[int]] = {}
    waiting = [[edge] for edge in onward if not is_copy[edge]]
    for run in waiting:
        for copy in onward.get(run[-1], ()):
            if copy not in runs:
                runs[copy] = [*run, copy]
                waiting.append(runs[copy])
    return runs
