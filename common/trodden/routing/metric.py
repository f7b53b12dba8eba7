"""Customisation: put sets of costs on the hierarchy, up to eight side by side in vector lanes.

Queries count in whole ticks. No arc is above `UNREACHABLE`, so the sum of two fits 31 bits.

Here each link has a row: its upward arc under each set of costs, and then its downward arc. A row
holds twice the ticks, plus one where the arc is on no best route and can be left out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints, offsets
from trodden.irl.costs import Costs
from trodden.kernels import inner_kernel, kernel
from trodden.roads.network import Turns
from trodden.routing.closures import Bars
from trodden.routing.hierarchy import Hierarchy
from trodden.routing.lanes import (
    even_bits,
    least,
    load,
    lowest_bit,
    note_where_less,
    odd_plus,
    plus,
    store,
    swapped,
)

TICKS_PER_S = 100
UNREACHABLE = 2**30 - 1
# About 23 hours. A dearer edge or turn is held here, so that it stays usable as a last resort.
DEAREST_TICKS = 2**23
# For entering an access-only area, so that a route enters as few as it can, whatever else it costs.
ENTRY_TICKS = 2**24
IS_TURN = 2**32 - 1
LANES = 8
# Eight lanes need about 130 bytes a link while they work, so larger maps take one set at a time.
_MOST_LINKS_FOR_LANES = 8_000_000
_NARROW_ORIGINS = 2**32
_NO_WAY = 2 * UNREACHABLE + 1

Width = tuple[int, ...]
Below = tuple[Ints, Ints]


class Metric(NamedTuple):
    """All that a query needs to know of one set of costs: only the arcs that best routes use.

    A forward search leaves node v by the arcs from `first[2v]`, and a backward one by those from
    `first[2v + 1]`. Both lead upwards.
    """

    edge_ticks: Ints
    turn_ticks: Ints
    first: Ints
    step: Ints  # ticks << 32 | the higher node
    halves: Ints  # (arcs, 2): the two arcs that a shortcut stands for, or (IS_TURN, the turn)


def sets_at_once(hierarchy: Hierarchy) -> int:
    """The most sets of costs that `customize` should be given."""
    return LANES if len(hierarchy.link_head) <= _MOST_LINKS_FOR_LANES else 1


def customize(
    hierarchy: Hierarchy, turns: Turns, costs: Sequence[Costs], bars: Bars
) -> list[Metric]:
    """Give each arc its cost under each set, and leave out those that lie on no best route."""
    edge_ticks = _to_ticks([each.edge_s for each in costs], least=1)
    turn_ticks = _to_ticks([each.turn_s for each in costs], least=0)
    turn_ticks[:, bars.entries] += ENTRY_TICKS
    turn_ticks[:, bars.closed] = UNREACHABLE
    first, head = hierarchy.first_link, hierarchy.link_head
    lanes = LANES if len(costs) > 1 else 1
    width = (0,) * 2 * lanes
    # An arc's origin is `link << shift | gap`: the triangle of that link and the one `gap` after
    # it. It is zero for a turn.
    shift = int(np.diff(first).max(initial=1)).bit_length()
    is_narrow = len(head) << shift < _NARROW_ORIGINS
    rows = np.empty((len(head), len(width)), np.uint32)
    origin = np.zeros(rows.shape, np.uint32 if is_narrow else np.uint64)
    turn_of, turn_rows = _turn_arcs(hierarchy, turns.from_edge, edge_ticks, turn_ticks, lanes)
    below, place = _links_from_below(first, head), np.empty(len(first), np.uint32)
    _put_turns(turn_of, turn_rows, rows.reshape(-1, lanes), width[lanes:])
    _relax_from_below(first, head, below, place, rows, origin, shift, width)
    by_pattern = np.zeros(1 << lanes, np.int64)
    _relax_from_above(first, head, below, place, rows, width, by_pattern)
    del turn_rows, below
    begins = offsets(
        by_pattern @ (np.arange(len(by_pattern))[:, None] >> np.arange(len(costs)) & 1)
    )
    starts = np.empty((len(costs), 2 * len(first) - 1), np.uint32)
    arcs = np.empty(begins[-1], np.int64), np.empty((begins[-1], 2), np.uint32)
    _gather(first, head, turn_of, rows, origin, shift, width, begins, starts, *arcs)
    return [
        Metric(edge_ticks[lane], turn_ticks[lane], starts[lane], *(each[part] for each in arcs))
        for lane, part in enumerate(map(slice, begins[:-1], begins[1:], strict=True))
    ]


def _to_ticks(costs_s: list[Floats], *, least: int) -> Ints:
    ticks = np.empty((len(costs_s), len(costs_s[0])), np.int32)
    for row, cost_s in zip(ticks, costs_s, strict=True):
        if not cost_s.min(initial=0) >= 0:
            raise ValueError("costs must be numbers of zero or more")
        row[:] = np.rint(np.clip(cost_s * TICKS_PER_S, least, DEAREST_TICKS))
    return ticks


@kernel
def _turn_arcs(
    hierarchy: Hierarchy, from_edge: Ints, edge_ticks: Ints, turn_ticks: Ints, lanes: int
) -> tuple[Ints, Ints]:
    """The turn that each arc is, and half a row for each turn and for none."""
    turn_of = np.full(2 * len(hierarchy.link_head), len(from_edge), np.uint32)
    turn_rows = np.full((len(from_edge) + 1, lanes), _NO_WAY, np.uint32)
    for turn in range(len(from_edge)):
        arc = hierarchy.turn_arc[turn]
        if arc >= 0:
            turn_of[arc] = turn
        for lane in range(len(edge_ticks)):
            ticks = edge_ticks[lane, np.uint32(from_edge[turn])] + turn_ticks[lane, turn]
            turn_rows[turn, lane] = 2 * ticks if ticks < UNREACHABLE else _NO_WAY
    return turn_of, turn_rows


@inner_kernel
def _put_turns(turn_of: Ints, turn_rows: Ints, half_rows: Ints, width: Width) -> None:
    for arc in range(len(turn_of)):
        store(half_rows, arc, load(turn_rows, turn_of[arc], width))


@kernel
def _links_from_below(first: Ints, head: Ints) -> Below:
    """Those that lead to node v are rows `starts[v]` up to `starts[v + 1]`.

    A row has the link, and the end of its lower node's links. A node's last link is left out.
    """
    starts = np.zeros(len(first) + 1, np.uint32)
    for node in range(len(first) - 1):
        for link in range(first[node] + 1, first[node + 1]):
            starts[head[np.uint64(link - 1)] + np.uint64(2)] += 1
    for node in range(len(first)):
        starts[node + 1] += starts[node]
    links = np.empty((starts[-1], 2), np.uint32)
    for node in range(len(first) - 1):
        for link in range(first[node] + 1, first[node + 1]):
            upper = head[np.uint64(link - 1)] + np.uint64(1)
            links[starts[upper], 0], links[starts[upper], 1] = link - 1, first[node + 1]
            starts[upper] += 1
    return starts, links


@inner_kernel
def _relax_from_below(
    first: Ints,
    head: Ints,
    below: Below,
    place: Ints,
    rows: Ints,
    origin: Ints,
    shift: int,
    width: Width,
) -> None:
    """Give each arc the cost of the best path between its ends through lower nodes only.

    Any two links of a node, `near` and `far`, close a triangle with a link `top` between their
    heads. Going up by the rank of the middle node, the two are final when they improve the third.
    """
    (starts, links), one = below, np.uint64(1)
    for middle in range(len(first) - 1):
        for top in range(first[middle], first[middle + 1]):
            place[head[top]] = top
        for row in range(starts[middle], starts[middle + 1]):
            near = np.uint64(links[row, 0])
            back, triangle = swapped(load(rows, near, width)), near << np.uint64(shift)
            for far in range(near + one, np.uint64(links[row, 1])):
                top, triangle = place[head[far]], triangle + one
                through, known = plus(back, load(rows, far, width)), load(rows, top, width)
                note_where_less(origin, top, triangle, through, known)
                store(rows, top, least(through, known))


@inner_kernel
def _relax_from_above(
    first: Ints, head: Ints, below: Below, place: Ints, rows: Ints, width: Width, by_pattern: Ints
) -> None:
    """Lower each arc to the true distance between its ends, and so mark it (perfect customisation).

    Counts the arcs that stay unmarked in just the lanes of each pattern of bits.
    """
    (starts, links), one, lanes = below, np.uint64(1), np.uint64(len(width) // 2)
    for middle in range(len(first) - 2, -1, -1):
        for top in range(first[middle], first[middle + 1]):
            place[head[top]], unmarked = top, even_bits(load(rows, top, width))
            by_pattern[unmarked >> lanes] += 1
            by_pattern[unmarked & (one << lanes) - one] += 1
        for row in range(starts[middle], starts[middle + 1]):
            near = np.uint64(links[row, 0])
            direct = best = load(rows, near, width)
            for far in range(near + one, np.uint64(links[row, 1])):
                across, other = load(rows, place[head[far]], width), load(rows, far, width)
                store(rows, far, least(other, odd_plus(direct, across)))
                best = least(best, odd_plus(other, swapped(across)))
            store(rows, near, best)


@kernel
def _gather(
    first: Ints,
    head: Ints,
    turn_of: Ints,
    rows: Ints,
    origin: Ints,
    shift: int,
    width: Width,
    begins: Ints,
    starts: Ints,
    step: Ints,
    halves: Ints,
) -> None:
    """List each lane's unmarked arcs. Their cells then hold their numbers, for the arcs above."""
    one, lanes = np.uint64(1), np.uint64(len(width) // 2)
    sizes, gap_bits = np.zeros(len(starts), np.uint32), (one << np.uint64(shift)) - one
    for side in range(starts.shape[1] - 1):
        node, is_down = side >> 1, np.uint64(side & 1)
        for lane in range(len(starts)):
            starts[lane, side] = sizes[lane]
        for link in range(np.uint64(first[node]), np.uint64(first[node + 1])):
            waiting = even_bits(load(rows, link, width)) >> is_down * lanes & (one << lanes) - one
            turn = turn_of[np.uint64(link + link + is_down)]
            while waiting:
                lane, waiting = lowest_bit(waiting), waiting & waiting - one
                column, number = is_down * lanes + lane, sizes[lane]
                arc, code = np.uint64(begins[lane] + number), np.uint64(origin[link, column])
                step[arc] = np.int64(rows[link, column]) << 31 | head[link]
                rows[link, column], sizes[lane] = number, number + 1
                near, gap = code >> np.uint64(shift), code & gap_bits
                # Read whatever the origin is, since a branch here is often guessed wrong.
                below = near if gap else link
                down = rows[below + gap * is_down, lanes + lane]
                up = rows[below + gap * (one - is_down), lane]
                halves[arc, 0] = down if gap else np.uint32(IS_TURN)
                halves[arc, 1] = up if gap else turn
    for lane in range(len(starts)):
        starts[lane, -1] = sizes[lane]
