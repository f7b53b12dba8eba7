"""The kernels of a many-to-many search: each point climbs the hierarchy once.

Knopp, Sanders, Schultes, Schulz and Wagner, "Computing Many-to-Many Shortest Paths Using Highway
Hierarchies" (2007). Each node has a bucket of the targets that reach it. Here a bucket is a few
rows of `LANES` neighbouring targets, so a source meets a whole row at once.

A *measure* is a pair of time and length. It follows the cheapest route, and ties are broken as
`search` breaks them, so a cell is that of the route which a single query finds.
"""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.kernels import inner_kernel, kernel, sort_runs, with_room
from trodden.roads.network import Turns
from trodden.roads.snapping import Snaps
from trodden.routing.hierarchy import Hierarchy
from trodden.routing.lanes import least, load, note_where_less, plus_number, store
from trodden.routing.metric import IS_TURN, UNREACHABLE, Metric
from trodden.routing.search import (
    ORIGIN_BITS,
    SEED,
    Scratch,
    best_on_one_edge,
    clear,
    plant_destination,
    plant_origin,
    turn_between,
)

LANES = 16
_WIDTH = (0,) * LANES


class Measures(NamedTuple):
    """Of the parts of routes under one metric."""

    time_s: Floats
    length_m: Floats
    delay_s: Floats  # Of each turn
    of_arc: Floats  # (arcs, 3): its measure, and its lower node, which is always read with that
    edge_of: Ints  # The reverse of `Hierarchy.rank`


class Labels(NamedTuple):
    """The search from point i reaches the nodes `first[i]` up to `first[i + 1]`, in order."""

    first: Ints
    node: Ints
    ticks: Ints
    measure: Floats  # (labels, 2)


class Buckets(NamedTuple):
    """Target t is in lane `t % LANES` of the rows of block `t // LANES`."""

    span: Ints  # (nodes, 2): where each node's rows begin and end
    node: Ints  # Of each row
    block: Ints
    ticks: Ints  # (rows, LANES)
    measure: Floats  # (rows, LANES, 2)


@kernel
def measure_arcs(
    turns: Turns, metric: Metric, time_s: Floats, length_m: Floats, delay_s: Floats
) -> Floats:
    """`Measures.of_arc`. A shortcut's halves come before it."""
    of_arc = np.empty((len(metric.step), 3))
    for side in range(len(metric.first) - 1):
        for arc in range(metric.first[side], metric.first[side + 1]):
            one, other, of_arc[arc, 2] = metric.halves[arc, 0], metric.halves[arc, 1], side >> 1
            if one == IS_TURN:
                edge = turns.from_edge[other]
                of_arc[arc, 0] = np.float64(time_s[edge]) + delay_s[other]
                of_arc[arc, 1] = length_m[edge]
            else:
                for column in range(2):
                    of_arc[arc, column] = of_arc[one, column] + of_arc[other, column]
    return of_arc


@kernel
def climb(
    hierarchy: Hierarchy,
    turns: Turns,
    metric: Metric,
    measures: Measures,
    places: Snaps,
    is_backward: int,
    scratch: Scratch,
) -> tuple[Ints, Ints, Ints, Floats]:
    """Search upwards from each point. Gives the columns of `Labels`.

    A label's origin here is the arc that gave it. Arcs are in the order of their lower nodes.
    """
    first, size = np.zeros(len(places.first), np.int64), 0
    room = 128 * len(first)
    nodes, ticks, measure = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(2 * room)
    labels, kept_at = scratch.backward if is_backward else scratch.forward, scratch.path
    for point in range(len(first) - 1):
        if is_backward:
            listed = plant_destination(hierarchy, metric, places, point, scratch, 0)
        else:
            listed = plant_origin(hierarchy, turns, metric, places, point, scratch)
        nodes, ticks = with_room(nodes, size + listed), with_room(ticks, size + listed)
        measure = with_room(measure, 2 * (size + listed))
        for position in range(listed):
            nodes[size + position] = scratch.order[listed - 1 - position]
        sort_runs(nodes, size, size + listed)
        for position in range(size, size + listed):
            node = nodes[position]
            own, origin = labels[node] >> 32, labels[node] & ORIGIN_BITS
            if own >= UNREACHABLE or not _go_on(metric, labels, node, is_backward):
                continue
            if origin < SEED:
                below = 2 * kept_at[np.uint32(measures.of_arc[origin, 2])]
                time_s = measure[below] + measures.of_arc[origin, 0]
                length_m = measure[below + 1] + measures.of_arc[origin, 1]
            else:
                row = places.first[point] + origin - SEED
                edge, share = places.edge[row], places.share[row]
                share = share if is_backward else 1 - share
                time_s, length_m = share * measures.time_s[edge], share * measures.length_m[edge]
                if not is_backward:
                    time_s += measures.delay_s[turn_between(turns, edge, measures.edge_of[node])]
            nodes[size], ticks[size], kept_at[node] = node, own, size
            measure[2 * size], measure[2 * size + 1] = time_s, length_m
            size += 1
        clear(scratch, listed)
        first[point + 1] = size
    return first, nodes[:size], ticks[:size], measure[: 2 * size].reshape(size, 2)


@inner_kernel
def _go_on(metric: Metric, labels: Ints, node: int, is_backward: int) -> bool:
    """Relax a node's arcs, unless a way down from a higher node is cheaper (stall on demand)."""
    one, own = np.uint64(1), labels[node] >> 32 << 32
    side = np.uint64(2) * node + np.uint64(is_backward)
    for arc in range(metric.first[side ^ one], metric.first[(side ^ one) + one]):
        head = np.uint32(metric.step[arc])
        if labels[head] + metric.step[arc] - head < own:
            return False
    for arc in range(metric.first[side], metric.first[side + one]):
        head = np.uint32(metric.step[arc])
        labels[head] = min(labels[head], own + metric.step[arc] - head + arc)
    return True


@kernel
def fill_buckets(targets: Labels, span: Ints, mark: Ints) -> tuple[Ints, Ints, Ints, Floats]:
    """`span` and `mark` come as zeros for each node. Gives the other columns of `Buckets`."""
    rows = size = 0
    for target in range(len(targets.first) - 1):
        for label in range(targets.first[target], targets.first[target + 1]):
            node = targets.node[label]
            is_new = mark[node] != target // LANES + 1
            mark[node], rows = target // LANES + 1, rows + is_new
            span[node, 1] += is_new
    nodes, blocks = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    ticks, measure = np.full((rows, LANES), UNREACHABLE, np.uint32), np.empty((rows, LANES, 2))
    for target in range(len(targets.first) - 1):
        for label in range(targets.first[target], targets.first[target + 1]):
            node, block = targets.node[label], target // LANES
            if mark[node] > 0:  # Until now its span has held only its count of rows.
                span[node, 0], span[node, 1], size = size, size, size + span[node, 1]
            span[node, 1] += mark[node] != -block - 1
            mark[node], row = -block - 1, span[node, 1] - 1
            nodes[row], blocks[row] = node, block
            ticks[row, target % LANES] = targets.ticks[label]
            for column in range(2):
                measure[row, target % LANES, column] = targets.measure[label, column]
    return nodes, blocks, ticks, measure


@kernel
def join(
    metric: Metric,
    measures: Measures,
    ends: tuple[Snaps, Snaps],
    sources: Labels,
    buckets: Buckets,
    targets_by_edge: Ints,
    column: Ints,
    kept_at: Ints,
) -> Floats:
    """The measures from each source to each target's `column`, shape (2, sources, targets).

    They are NaN where there is no route. `targets_by_edge` is `edge << 32 | target`, in order.
    """
    origins, destinations = ends
    cells = np.empty((2, len(sources.first) - 1, len(column)))
    best = np.empty((-(-len(column) // LANES), LANES), np.uint32)
    best_row = np.empty_like(best)
    for source in range(cells.shape[1]):
        _scan(sources, source, buckets, best, best_row, kept_at)
        _look_up(
            sources, buckets, best, best_row, kept_at, column, cells[0, source], cells[1, source]
        )
        for place in range(origins.first[source], origins.first[source + 1]):
            edge = np.int64(origins.edge[place])
            at = np.searchsorted(targets_by_edge, edge << 32)
            while at < len(targets_by_edge) and targets_by_edge[at] >> 32 == edge:
                target, at = targets_by_edge[at] & ORIGIN_BITS, at + 1
                ticks, start, end = best_on_one_edge(metric, origins, destinations, source, target)
                if start >= 0 and ticks <= best[target // LANES, target % LANES]:
                    share, on = destinations.share[end] - origins.share[start], origins.edge[start]
                    cells[0, source, column[target]] = share * measures.time_s[on]
                    cells[1, source, column[target]] = share * measures.length_m[on]
    return cells


@inner_kernel
def _scan(
    sources: Labels, source: int, buckets: Buckets, best: Ints, best_row: Ints, kept_at: Ints
) -> None:
    """For each target, the cost from one source and the row that gives it."""
    for block in range(len(best)):
        for lane in range(LANES):
            best[block, lane] = UNREACHABLE
    for label in range(sources.first[source], sources.first[source + 1]):
        node, ticks = sources.node[label], sources.ticks[label]
        kept_at[node] = label
        for row in range(buckets.span[node, 0], buckets.span[node, 1]):
            at = buckets.block[row]
            through = plus_number(load(buckets.ticks, row, _WIDTH), ticks)
            known = load(best, at, _WIDTH)
            note_where_less(best_row, at, row, through, known)
            store(best, at, least(through, known))


@inner_kernel
def _look_up(
    sources: Labels,
    buckets: Buckets,
    best: Ints,
    best_row: Ints,
    kept_at: Ints,
    column: Ints,
    time_s: Floats,
    length_m: Floats,
) -> None:
    """The measures of the routes that `_scan` found."""
    for target in range(np.uint64(len(column))):
        block, lane = np.uint64(target) // np.uint64(LANES), np.uint64(target) % np.uint64(LANES)
        at = np.uint64(column[np.uint64(target)])
        if best[block, lane] < UNREACHABLE:
            row = best_row[block, lane]
            own = kept_at[buckets.node[row]]
            time_s[at] = sources.measure[own, 0] + buckets.measure[row, lane, 0]
            length_m[at] = sources.measure[own, 1] + buckets.measure[row, lane, 1]
        else:
            time_s[at] = length_m[at] = np.nan
