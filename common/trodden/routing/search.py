"""The query kernels: two upward searches along the elimination tree, then unpacking.

A label is `ticks << 32 | origin`: the cost from the route's start to the start of an edge (or from
there to the route's end), and the node that gave it. Where a search began, the origin is instead
`SEED` plus the number of the place, among the point's places, that it began at.
"""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.kernels import inner_kernel, kernel, with_room
from trodden.roads.network import Turns
from trodden.roads.snapping import Snaps
from trodden.routing.hierarchy import Hierarchy
from trodden.routing.metric import IS_TURN, TICKS_PER_S, UNREACHABLE, Metric

SEED = 2**31
NO_LABEL = UNREACHABLE << 32
ORIGIN_BITS = 2**32 - 1
# Charged for the distance from a point to the place where its route starts or ends. Without it a
# route would save a few seconds by starting on the wrong street.
TICKS_PER_M_OFF_ROAD = 5 * TICKS_PER_S


class Scratch(NamedTuple):
    """Working memory of one thread. A query leaves it as it found it."""

    forward: Ints
    backward: Ints
    is_listed: Bools
    order: Ints
    stack: Ints
    path: Ints


def new_scratch(node_count: int) -> Scratch:
    """The stack holds two ways up the tree and one down. A best route has no node twice."""
    labels = (np.full(node_count, NO_LABEL, np.int64) for _ in range(2))
    lists = (np.empty(times * node_count + 1, np.uint32) for times in (1, 3, 1))
    return Scratch(next(labels), next(labels), np.zeros(node_count, np.bool_), *lists)


@kernel
def best_routes(
    hierarchy: Hierarchy,
    turns: Turns,
    metric: Metric,
    origins: Snaps,
    destinations: Snaps,
    scratch: Scratch,
) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """The best route from each origin to its destination, as the columns of `Routes`."""
    count = len(origins.first) - 1
    first, size = np.zeros(count + 1, np.int64), 0
    edge, turn = np.empty(64 * count, np.int32), np.empty(64 * count, np.int32)
    start_share, end_share = np.zeros(count), np.zeros(count)
    for pair in range(count):
        best, start, end = best_on_one_edge(metric, origins, destinations, pair, pair)
        listed = plant_seeds(hierarchy, turns, metric, origins, destinations, pair, scratch)
        meeting = meet(metric, scratch, listed, best, 0)
        length = 0
        if meeting >= 0:
            length, start, end, _ = unpack(metric, scratch, meeting)
            start, end = origins.first[pair] + start, destinations.first[pair] + end
        clear(scratch, listed)
        if start >= 0:
            if size + length + 2 > len(edge):
                edge, turn = with_room(edge, size + length + 2), with_room(turn, size + length + 2)
            start_share[pair], end_share[pair] = origins.share[start], destinations.share[end]
            edge[size], turn[size] = origins.edge[start], -1
            size += 1
        if meeting >= 0:
            last = destinations.edge[end]
            size = write_steps(turns, scratch.path, length, last, edge, turn, size)
        first[pair + 1] = size
    return first, edge[:size], turn[:size], start_share, end_share


@inner_kernel
def write_steps(
    turns: Turns, path: Ints, length: int, last_edge: int, edge: Ints, turn: Ints, size: int
) -> int:
    """Add an unpacked path after a route's first step. Gives the new size."""
    second = turns.from_edge[path[0]] if length else last_edge
    edge[size], turn[size] = second, turn_between(turns, edge[size - 1], second)
    for step in range(length):
        edge[size + 1 + step], turn[size + 1 + step] = turns.to_edge[path[step]], path[step]
    return size + 1 + length


@inner_kernel
def turn_between(turns: Turns, before: int, after: int) -> int:
    """There must be one."""
    turn = turns.first_out[before]
    while turns.to_edge[turn] != after:
        turn += 1
    return int(turn)


@inner_kernel
def is_cheaper(
    hierarchy: Hierarchy, metric: Metric, scratch: Scratch, source: int, target: int, ticks: int
) -> bool:
    """Whether there is a way from the start of one edge to that of another for under `ticks`."""
    listed = 0
    for labels, edge in ((scratch.forward, source), (scratch.backward, target)):
        node = hierarchy.rank[edge]
        labels[node] = SEED
        listed = _list_ancestors(hierarchy.parent, scratch.is_listed, scratch.order, listed, node)
    meeting = meet(metric, scratch, listed, ticks, 0)
    clear(scratch, listed)
    return meeting >= 0


@inner_kernel
def best_on_one_edge(
    metric: Metric, origins: Snaps, destinations: Snaps, source: int, target: int
) -> tuple[int, int, int]:
    """The cost and the two places of the best route that needs no turn, if there is one."""
    best, best_start, best_end = UNREACHABLE, -1, -1
    for start in range(origins.first[source], origins.first[source + 1]):
        for end in range(destinations.first[target], destinations.first[target + 1]):
            share = destinations.share[end] - origins.share[start]
            if origins.edge[start] == destinations.edge[end] and share >= 0:
                ticks = int(share * metric.edge_ticks[origins.edge[start]])
                ticks += _off_road(origins, start) + _off_road(destinations, end)
                if ticks < best:
                    best, best_start, best_end = ticks, start, end
    return best, best_start, best_end


@inner_kernel
def _off_road(places: Snaps, row: int) -> int:
    return int(TICKS_PER_M_OFF_ROAD * places.distance_m[row])


@inner_kernel
def plant_seeds(
    hierarchy: Hierarchy,
    turns: Turns,
    metric: Metric,
    origins: Snaps,
    destinations: Snaps,
    pair: int,
    scratch: Scratch,
) -> int:
    """Label where each search begins, and list those nodes' ancestors. Gives the list's length."""
    listed = plant_origin(hierarchy, turns, metric, origins, pair, scratch)
    return plant_destination(hierarchy, metric, destinations, pair, scratch, listed)


@inner_kernel
def plant_origin(
    hierarchy: Hierarchy, turns: Turns, metric: Metric, origins: Snaps, pair: int, scratch: Scratch
) -> int:
    """The search begins one turn on, so a route can come back round to its own first edge."""
    listed = 0
    for row in range(origins.first[pair], origins.first[pair + 1]):
        edge = origins.edge[row]
        rest = int((1 - origins.share[row]) * metric.edge_ticks[edge]) + _off_road(origins, row)
        for turn in range(turns.first_out[edge], turns.first_out[edge + 1]):
            node = hierarchy.rank[turns.to_edge[turn]]
            label = (rest + metric.turn_ticks[turn]) << 32 | SEED + row - origins.first[pair]
            scratch.forward[node] = min(scratch.forward[node], label)
            listed = _list_ancestors(
                hierarchy.parent, scratch.is_listed, scratch.order, listed, node
            )
    return listed


@inner_kernel
def plant_destination(
    hierarchy: Hierarchy,
    metric: Metric,
    destinations: Snaps,
    pair: int,
    scratch: Scratch,
    listed: int,
) -> int:
    for row in range(destinations.first[pair], destinations.first[pair + 1]):
        edge = destinations.edge[row]
        node = hierarchy.rank[edge]
        part = int(destinations.share[row] * metric.edge_ticks[edge]) + _off_road(destinations, row)
        label = part << 32 | SEED + row - destinations.first[pair]
        scratch.backward[node] = min(scratch.backward[node], label)
        listed = _list_ancestors(hierarchy.parent, scratch.is_listed, scratch.order, listed, node)
    return listed


@inner_kernel
def _list_ancestors(parent: Ints, is_listed: Bools, order: Ints, listed: int, node: int) -> int:
    """Add the unlisted ancestors from the top down: read backwards, children precede parents."""
    low, end = np.uint64(listed), np.uint64(listed)
    while not is_listed[node]:
        is_listed[node] = True
        order[end] = node
        end += np.uint64(1)
        node = parent[node]
    high = end
    while low + np.uint64(1) < high:
        high -= np.uint64(1)
        order[low], order[high] = order[high], order[low]
        low += np.uint64(1)
    return int(np.int64(end))


@inner_kernel
def meet(metric: Metric, scratch: Scratch, listed: int, best: int, slack: int) -> int:
    """Run both searches. Gives the highest node of a route cheaper than `best`, or -1.

    Labels are carried on while they are within `slack` ticks of the best route so far. Of equal
    routes, that with the lowest such node wins, as it does in a matrix.
    """
    meeting = -1
    for position in range(listed - 1, -1, -1):
        node = scratch.order[np.uint64(position)]
        ahead, behind = scratch.forward[node] >> 32, scratch.backward[node] >> 32
        if ahead + behind < best + (node < meeting):
            best, meeting = ahead + behind, node
        side, reach = np.uint64(2) * node, min(best + slack, UNREACHABLE)
        if ahead < reach:
            _relax(metric, scratch.forward, side, ahead)
        if behind < reach:
            _relax(metric, scratch.backward, side + np.uint64(1), behind)
    return meeting


@inner_kernel
def _relax(metric: Metric, labels: Ints, side: int, ticks: int) -> None:
    label = ticks << 32 | np.int64(side) >> 1
    for arc in range(metric.first[side], metric.first[side + np.uint64(1)]):
        head = np.uint32(metric.step[arc])
        labels[head] = min(labels[head], label + metric.step[arc] - head)


@inner_kernel
def _way_down(
    metric: Metric, labels: Ints, node: int, is_backward: int, arcs: Ints, size: int
) -> tuple[int, int]:
    """Add the arcs that led a search to a node, last first. Gives the new size, and its seed."""
    lower = labels[node] & ORIGIN_BITS
    while lower < SEED:
        arc = np.int64(metric.first[2 * lower + is_backward])
        while metric.step[arc] & ORIGIN_BITS != node:
            arc += 1
        arcs[size], size = arc, size + 1
        node, lower = lower, labels[lower] & ORIGIN_BITS
    return size, lower - SEED


@inner_kernel
def unpack(metric: Metric, scratch: Scratch, meeting: int) -> tuple[int, int, int, int]:
    """Write the turns of the route through a node to the path, as far as they fit.

    Gives their count, the places at its two ends, and how many come before the node.
    """
    stack, path, halves = scratch.stack, scratch.path, metric.halves
    after, end = _way_down(metric, scratch.backward, meeting, 1, path, 0)
    for position in range(after):  # The last arc of the route goes to the bottom of the stack.
        stack[position] = path[after - 1 - position]
    depth, start = _way_down(metric, scratch.forward, meeting, 0, stack, after)
    length = before = 0
    while depth and length < len(path):
        before += depth > after
        after = after if depth > after else UNREACHABLE
        depth -= 1
        arc = stack[np.uint64(depth)]
        while halves[arc, 0] != IS_TURN:
            stack[np.uint64(depth)] = halves[arc, 1]
            depth += 1
            arc = halves[arc, 0]
        path[np.uint64(length)] = halves[arc, 1]
        length += 1
    return length, start, end, before


@inner_kernel
def clear(scratch: Scratch, listed: int) -> None:
    for position in range(listed):
        node = scratch.order[position]
        scratch.forward[node] = scratch.backward[node] = NO_LABEL
        scratch.is_listed[node] = False
