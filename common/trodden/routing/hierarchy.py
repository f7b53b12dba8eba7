"""The part of a customisable contraction hierarchy that does not depend on costs.

Dibbelt, Strasser and Wagner, "Customizable Contraction Hierarchies" (2016). Nodes are ranked by
nested dissection and then removed from the lowest up, each time joining the removed node's
neighbours. A node here is an edge of the road network, and an input arc is a turn.
"""

from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Ints, adjacency
from trodden.errors import InputError
from trodden.kernels import kernel, sort_runs, with_room
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.sphere import to_degrees

# METIS keeps the smallest of this many separators: slower to build, quicker at every query.
SEPARATOR_TRIES = 4
# Past this, the minutes that it adds outweigh the tenth or so that it takes off a query.
MOST_EDGES_FOR_TRIES = 1_000_000
# Footways and pooled lines make these graphs some times a car's. See `_rank_by_segment`.
RANKED_BY_SEGMENT = "bike", "foot", "transit"
MOST_LINKS = 2**30  # So that an arc's number fits 31 bits


class Hierarchy(NamedTuple):
    """Nodes are named by rank. The links of v to higher nodes are sorted by their heads.

    Link k stands for two arcs: 2k leads up and 2k + 1 leads down. Indices are unsigned because
    numba then leaves out its check for counting from the end.
    """

    rank: Ints  # Of each edge
    first_link: Ints
    link_head: Ints
    parent: Ints  # In the elimination tree: the lowest head, or the node itself at a root
    turn_arc: Ints  # The arc that each turn is, or -1 for a turn from a loop onto itself


def build_hierarchy(roads: Roads, *, hurry: bool = False) -> Hierarchy:
    """Rank and contract the graph of turns. In a `hurry` it takes a third of the time."""
    turns, count = roads.turns, len(roads.turns.first_out) - 1
    is_arc = turns.from_edge != turns.to_edge
    tries = 1 if hurry or count > MOST_EDGES_FOR_TRIES else SEPARATOR_TRIES
    # METIS is some times quicker, but has no wheel for Linux on ARM, so a small device lacks it.
    if not find_spec("pymetis"):
        rank = _inertial_flow(roads, turns.from_edge[is_arc], turns.to_edge[is_arc])
    elif roads.profile.mode in RANKED_BY_SEGMENT:
        rank = _rank_by_segment(roads, tries)
    else:
        rank = _nested_dissection(count, turns.from_edge[is_arc], turns.to_edge[is_arc], tries)
    tail, head = rank[turns.from_edge], rank[turns.to_edge]
    given = adjacency(count, np.minimum(tail, head)[is_arc], np.maximum(tail, head)[is_arc])
    first, heads, parent = _contract(given.indptr.astype(np.int64), given.indices.astype(np.uint32))
    if len(heads) > MOST_LINKS:
        raise InputError(f"A map of {count:,} edges is too large to route on. Give a part of it.")
    return Hierarchy(
        rank=rank,
        first_link=first.astype(np.uint32),
        link_head=heads,
        parent=parent.astype(np.uint32),
        turn_arc=_arcs(first, heads, tail, head),
    )


def _rank_by_segment(roads: Roads, tries: int) -> Ints:
    """Give METIS a smaller graph. That takes a third of the time, for up to 6% more links.

    A segment's edges stay together. Those with up to three neighbours are ranked first, since
    removing one adds no more links than it takes away.
    """
    segment, turns = roads.edges.segment, roads.turns
    size = np.bincount(segment)
    tail, head, left = segment[turns.from_edge], segment[turns.to_edge], np.arange(len(size))
    order = []
    for most_neighbours in 2, 3, 3:
        is_removed, tail, head = _without_small_nodes(len(left), tail, head, most_neighbours)
        order.append(left[is_removed])
        left = left[~is_removed]
    order.append(left[np.argsort(_nested_dissection(len(left), tail, head, tries, size[left]))])
    of_segment = np.argsort(np.concatenate(order))
    return np.argsort(np.argsort(of_segment[segment], kind="stable")).astype(np.uint32)


def _without_small_nodes(
    count: int, tail: Ints, head: Ints, most_neighbours: int
) -> tuple[Bools, Ints, Ints]:
    """Remove some that are not adjacent, and join the neighbours of each. Renumbers the rest."""
    tail, head = tail[tail != head], head[tail != head]
    graph = adjacency(count, np.r_[tail, head], np.r_[head, tail])
    degree, (tail, head) = np.diff(graph.indptr), graph.nonzero()
    is_removed = degree <= most_neighbours
    # Ties go by chance, or else only the first of a chain would be removed.
    priority = degree + np.random.default_rng(0).random(count)
    is_removed[tail[is_removed[head] & (priority[tail] > priority[head])]] = False
    arms = graph[is_removed][:, ~is_removed]
    tail, head = (graph[~is_removed][:, ~is_removed] + arms.T @ arms).nonzero()
    return is_removed, tail[tail < head], head[tail < head]


def _nested_dissection(
    count: int, tail: Ints, head: Ints, tries: int, weights: Ints | None = None
) -> Ints:
    import pymetis  # Not needed to route on a map that is already compiled.

    graph = adjacency(count, np.r_[tail, head], np.r_[head, tail])
    if graph.nnz == 0:
        return np.arange(count, dtype=np.uint32)
    given = pymetis.CSRAdjacency(graph.indptr.astype(np.int64), graph.indices.astype(np.int64))
    del graph, tail, head
    options = pymetis.Options(nseps=tries, seed=1)
    rank = pymetis.nested_dissection(given, vweights=weights, options=options)[1]
    return np.asarray(rank).astype(np.uint32)


def _inertial_flow(roads: Roads, tail: Ints, head: Ints) -> Ints:
    """Nested dissection by minimum cuts across the map (Schild and Sommer 2015)."""
    from routingkit_cch import compute_order_inertial

    edge = np.arange(len(roads.edges.length_m))
    middles = points_on_edges(roads.segments, roads.edges, edge, np.full(len(edge), 0.5))
    lists = (each.tolist() for each in (tail, head, *to_degrees(middles)))
    return np.argsort(compute_order_inertial(len(edge), *lists)).astype(np.uint32)


@kernel
def _contract(first_given: Ints, given_head: Ints) -> tuple[Ints, Ints, Ints]:
    """A node's higher neighbours are its own, and those of its children in the elimination tree."""
    count = len(first_given) - 1
    first, parent = np.zeros(count + 1, np.int64), np.arange(count)
    first_child, next_sibling = np.full(count, -1), np.full(count, -1)
    last_seen_by = np.full(count, -1)
    heads = np.empty(len(given_head), np.uint32)
    size = 0
    for node in range(count):
        last_seen_by[node] = node
        heads = with_room(heads, size + first_given[node + 1] - first_given[node])
        for link in range(first_given[node], first_given[node + 1]):
            last_seen_by[given_head[link]] = node
            heads[size] = given_head[link]
            size += 1
        child = first_child[node]
        while child >= 0:
            heads = with_room(heads, size + first[child + 1] - first[child])
            for link in range(first[child], first[child + 1]):
                if last_seen_by[heads[link]] != node:
                    last_seen_by[heads[link]] = node
                    heads[size] = heads[link]
                    size += 1
            child = next_sibling[child]
        first[node + 1] = size
        if size > first[node]:
            sort_runs(heads, first[node], size)
            lowest = parent[node] = heads[first[node]]
            next_sibling[node], first_child[lowest] = first_child[lowest], node
    return first, heads[:size], parent


@kernel
def _arcs(first: Ints, heads: Ints, tail: Ints, head: Ints) -> Ints:
    """The arc from each tail to its head."""
    arc = np.full(len(tail), -1, np.int32)
    for turn in range(len(tail)):
        if tail[turn] != head[turn]:
            link = first[min(tail[turn], head[turn])]
            while heads[link] != max(tail[turn], head[turn]):
                link += 1
            arc[turn] = 2 * link + (tail[turn] > head[turn])
    return arc
