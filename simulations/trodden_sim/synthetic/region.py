"""A generated region as an OSM file: small towns, country roads between them, and motorways.

Like real roads, and unlike one large grid, it falls apart when a few roads are cut. A long trip has
a choice between motorways with and without tolls, trunk roads, and slower roads through the towns.
"""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from trodden.arrays import Floats
from trodden.errors import InputError
from trodden_sim.synthetic.map_file import MapPart, Way, write_map
from trodden_sim.synthetic.town import BLOCK_M, FEWEST_BLOCKS, corners, lay_out_town

FEWEST_TOWNS, MOST_TOWNS, MOST_TYPICAL_BLOCKS = 2, 10_000, 60
MOST_BLOCKS_IN_ALL = 2_560_000
# From one town to the next, in widths of a typical town.
_SPACING = 4.0
_SIZE_SPREAD, _LARGEST_SIZE = 0.3, 1.8
_CLASS_BY_LINE = "primary", "tertiary", "secondary", "tertiary", "secondary"
_FAST_CLASS_BY_LINE = None, "motorway", None, None, "trunk", None
_MISSING_SHARE, _LANE_SHARE, _TOLLED_SHARE = 0.3, 0.3, 0.4
_TOWNS_PER_TOLL = 6
_POINT_EVERY_M = 500.0
# Of the sides of blocks, on all but primary roads.
_DEAD_END_SHARE = 0.75

_Cell = tuple[int, int]  # A town's column from the west, and its row from the south


def write_region(path: str | Path, towns: int = 100, blocks: int = 16, seed: int = 0) -> Path:
    """Write so many towns, of about `blocks` a side. By default each has about 2,000 edges."""
    if not (FEWEST_TOWNS <= towns <= MOST_TOWNS and FEWEST_BLOCKS <= blocks <= MOST_TYPICAL_BLOCKS):
        raise InputError(
            f"A region has {FEWEST_TOWNS} to {MOST_TOWNS:,} towns of {FEWEST_BLOCKS} to "
            f"{MOST_TYPICAL_BLOCKS} blocks a side, not {towns:,} of {blocks}."
        )
    if towns * blocks**2 > MOST_BLOCKS_IN_ALL:
        raise InputError(
            f"{towns:,} towns of {blocks} blocks a side pass the limit of {MOST_BLOCKS_IN_ALL:,} "
            "blocks in all. Ask for fewer or smaller towns."
        )
    return write_map(path, _Region(towns, blocks, np.random.default_rng(seed)).parts())


class _Region:
    """Towns on a shaken lattice. Axis 0 runs east and axis 1 north."""

    def __init__(self, towns: int, blocks: int, rng: np.random.Generator) -> None:
        self._side, self._blocks, self._rng = math.ceil(math.sqrt(towns)), blocks, rng
        self._cells = [(town % self._side, town // self._side) for town in range(towns)]
        self._spacing_m = _SPACING * BLOCK_M * blocks
        self._next_node = 1
        self._gates: dict[tuple[_Cell, int, int], int] = {}  # By town, axis and end
        self._place: dict[int, Floats] = {}  # Of the nodes that country roads join
        self._points: list[Floats] = []
        self._ways: list[Way] = []

    def parts(self) -> Iterator[MapPart]:
        """One town at a time, and then all that lies between them."""
        yield from itertools.starmap(self._town, enumerate(self._cells, 1))
        first_node = self._next_node
        for cell in self._cells:
            self._join_neighbours(cell)
        self._add_fast_roads()
        yield MapPart(first_node, np.array(self._points), [None] * len(self._points), self._ways)

    def _town(self, number: int, cell: _Cell) -> MapPart:
        size = min(self._rng.lognormal(-(_SIZE_SPREAD**2), _SIZE_SPREAD), _LARGEST_SIZE)
        blocks, first = max(round(size * self._blocks), FEWEST_BLOCKS), self._next_node
        town = lay_out_town(blocks, self._rng, first, f"Town {number} ")
        middle_m = self._spacing_m * (cell + self._rng.uniform(-0.1, 0.1, 2))
        east_north_m = town.east_north_m + middle_m - BLOCK_M * blocks / 2
        corner, through = corners(blocks, first), 4 * round(blocks / 8)
        for axis, end in itertools.product((0, 1), (0, -1)):
            gate = self._gates[cell, axis, end] = int((corner, corner.T)[axis][through, end])
            self._place[gate] = east_north_m[gate - first].copy()
        town = _with_dead_ends(town._replace(east_north_m=east_north_m), self._rng)
        self._next_node += len(town.controls)
        return town

    def _join_neighbours(self, cell: _Cell) -> None:
        """Some small roads are missing, but never so that a town is cut off."""
        for axis in (0, 1):
            line, gate = cell[1 - axis], self._gates.get((_next(cell, axis), axis, 0))
            highway = _CLASS_BY_LINE[line % len(_CLASS_BY_LINE)]
            is_missing = axis and highway == "tertiary" and self._rng.random() < _MISSING_SHARE
            if gate and not is_missing:
                tags = {"highway": highway, "ref": f"{'EN'[axis]}{line + 1}"}
                self._country_road(self._gates[cell, axis, -1], gate, tags)
        gate = self._gates.get((_next(_next(cell, 0), 1), 1, 0))
        if gate and self._rng.random() < _LANE_SHARE:
            self._country_road(self._gates[cell, 0, -1], gate, {"highway": "unclassified"})

    def _country_road(self, start: int, end: int, tags: dict[str, str]) -> None:
        extras = ("lit", "yes", 0.3), ("cycleway", "lane", 0.2), ("surface", "sett", 0.1)
        tags |= {key: value for key, value, share in extras if self._rng.random() < share}
        self._road(start, end, tags, bend=0.08)

    def _add_fast_roads(self) -> None:
        """They pass between the towns, with a junction to the north-east of each."""
        junction = {}
        for cell in self._cells:
            if any(map(_fast_class, cell)):
                (junction[cell],) = self._nodes(self._spacing_m * (np.array([cell]) + 0.5))
                self._place[junction[cell]] = self._points[-1]
                gate = self._gates[cell, sum(cell) % 2, -1]
                self._road(junction[cell], gate, {"highway": "trunk_link"}, bend=0.05)
        tolls = self._rng.random((2, self._side, self._side)) < _TOLLED_SHARE
        for cell, axis in itertools.product(junction, (0, 1)):
            line, onward = cell[1 - axis], junction.get(_next(cell, axis))
            if onward and (highway := _fast_class(line)):
                tags = {"highway": highway, "ref": f"{'AB'[axis]}{line + 1}", "oneway": "no"}
                if highway == "motorway" and tolls[axis, line, cell[axis] // _TOWNS_PER_TOLL]:
                    tags["toll"] = "yes"
                self._road(junction[cell], onward, tags, bend=0.02)

    def _road(self, start: int, end: int, tags: dict[str, str], *, bend: float) -> None:
        """`bend` is how far it typically swings aside, as a share of its length."""
        step_m = self._place[end] - self._place[start]
        share = np.linspace(0, 1, 3 + int(np.hypot(*step_m) / _POINT_EVERY_M))[1:-1, None]
        waves = np.arange(1, 4)
        aside = np.sin(np.pi * share * waves) @ self._rng.normal(0, bend / waves)
        across_m = aside[:, None] * _to_the_left(step_m)
        between = self._nodes(self._place[start] + share * step_m + across_m)
        self._ways.append(Way([start, *between, end], tags))

    def _nodes(self, east_north_m: Floats) -> range:
        self._points += list(east_north_m)
        self._next_node += len(east_north_m)
        return range(self._next_node - len(east_north_m), self._next_node)


def _with_dead_ends(town: MapPart, rng: np.random.Generator) -> MapPart:
    """Most real junctions have three arms, where those of a grid have four."""
    sides: list[tuple[int, int]] = []
    first, ways = town.first_node + len(town.controls), []
    has_one = iter((rng.random(2 * len(town.controls)) < _DEAD_END_SHARE).tolist())
    for way in town.ways:
        nodes = way.nodes[:1]
        for side in itertools.pairwise(way.nodes):
            if next(has_one) and way.tags["highway"] != "primary":
                nodes.append(first + 2 * len(sides))
                ways.append(Way([nodes[-1], nodes[-1] + 1], {"highway": "residential"}))
                sides.append(side)
            nodes.append(side[1])
        ways.append(Way(nodes, way.tags))
    start, end = town.east_north_m[np.array(sides, int).reshape(-1, 2).T - town.first_node]
    mouth = start + (end - start) * rng.uniform(0.3, 0.7, (len(sides), 1))
    tip = mouth + _to_the_left(end - start) * rng.choice([-0.25, 0.25], (len(sides), 1))
    east_north_m = np.vstack([town.east_north_m, np.hstack([mouth, tip]).reshape(-1, 2)])
    return MapPart(town.first_node, east_north_m, [*town.controls, *[None] * 2 * len(sides)], ways)


def _to_the_left(east_north_m: Floats) -> Floats:
    return np.asarray(east_north_m[..., ::-1] * [-1, 1])


def _next(cell: _Cell, axis: int) -> _Cell:
    return cell[0] + 1 - axis, cell[1] + axis


def _fast_class(line: int) -> str | None:
    return _FAST_CLASS_BY_LINE[line % len(_FAST_CLASS_BY_LINE)]
