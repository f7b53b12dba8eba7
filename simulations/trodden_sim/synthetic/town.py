"""A generated town as an OSM file: a bent grid of streets, a river, and a tolled bypass."""

import itertools
from pathlib import Path

import numpy as np

from trodden.arrays import Ints
from trodden.errors import InputError, expect
from trodden_sim.synthetic.map_file import MapPart, Way, write_map

BLOCK_M = 160.0
FEWEST_BLOCKS, MOST_BLOCKS = 6, 1500
_CLASS_BY_STREET = ("primary", None, "tertiary", None, "secondary", None, "tertiary", None)
_BLOCKS_PER_WAY = 3
_MISSING_SHARE = 0.08


def write_town(path: str | Path, blocks: int = 24, seed: int = 0) -> Path:
    """Write a town of `blocks` x `blocks`. The name's ending picks the format, as in .osm.pbf."""
    expect(blocks, int, "blocks", "a whole number")
    if not FEWEST_BLOCKS <= blocks <= MOST_BLOCKS:
        raise InputError(
            f"A town has {FEWEST_BLOCKS} to {MOST_BLOCKS} blocks a side, not {blocks}."
        )
    town = lay_out_town(blocks, np.random.default_rng(seed))
    return write_map(path, [town._replace(ways=town.ways + _bypass(corners(blocks, 1)))])


def corners(blocks: int, first_node: int) -> Ints:
    """The ids of a town's nodes, in rows from the south and columns from the west."""
    return first_node + np.arange((blocks + 1) ** 2).reshape(blocks + 1, -1)


def lay_out_town(
    blocks: int, rng: np.random.Generator, first_node: int = 1, name: str = ""
) -> MapPart:
    """The streets alone, whose names begin with `name`."""
    side, ways = blocks + 1, _streets(corners(blocks, first_node), name, rng)
    row, column = np.divmod(np.arange(side * side), side)
    bent = np.stack([column + 0.8 * np.sin(row / 4), row + 0.8 * np.sin(column / 5)], axis=1)
    east_north_m = BLOCK_M * (bent + rng.normal(0, 0.08, bent.shape))
    is_small = np.array([_street_class(street) == "residential" for street in range(side)], int)
    small_streets = np.where(rng.random(len(row)) < 0.5, is_small[row] + is_small[column], -1)
    controls = list(map({0: "traffic_signals", 2: "stop"}.get, small_streets.tolist()))
    return MapPart(first_node, east_north_m, controls, ways)


def _street_class(street: int) -> str:
    return _CLASS_BY_STREET[street % len(_CLASS_BY_STREET)] or "residential"


def _streets(corner: Ints, name: str, rng: np.random.Generator) -> list[Way]:
    side, ways = len(corner), []
    river = _BLOCKS_PER_WAY * (side // (2 * _BLOCKS_PER_WAY))
    for (kind, lines), street in itertools.product(
        (("Street", corner), ("Avenue", corner.T)), range(side)
    ):
        highway = _street_class(street)
        tags = {"highway": highway, "name": f"{name}{kind} {street + 1}"}
        if highway == "residential" and rng.random() < 0.3:
            tags["oneway"] = str(rng.choice(["yes", "-1"]))
        for start in range(0, side - 1, _BLOCKS_PER_WAY):
            crosses_river = kind == "Avenue" and start == river
            if highway == "residential" and (crosses_river or rng.random() < _MISSING_SHARE):
                continue
            extras = {
                "bridge": "yes" if crosses_river else None,
                "surface": "sett" if highway != "primary" and rng.random() < 0.2 else None,
                "cycleway": "lane" if rng.random() < 0.25 else None,
                "lit": "yes" if rng.random() < 0.5 else None,
            }
            nodes = lines[street, start : start + _BLOCKS_PER_WAY + 1].tolist()
            ways.append(Way(nodes, tags | {key: value for key, value in extras.items() if value}))
    return ways


def _bypass(corner: Ints) -> list[Way]:
    """Two diagonal expressways that meet the streets at every fourth corner. One has a toll."""
    tags = {"highway": "trunk", "maxspeed": "60"}
    return [
        Way(np.diagonal(corner)[::4].tolist(), tags | {"name": "Toll Road", "toll": "yes"}),
        Way(np.diagonal(corner[::-1])[::4].tolist(), tags | {"name": "Bypass"}),
    ]
