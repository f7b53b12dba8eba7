"""Write a generated map as an OSM file.

Elements go to libosmium as lines of its OPL format, which is several times quicker than as objects.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import osmium

from trodden.arrays import Floats
from trodden.errors import InputError
from trodden.io.files import as_path
from trodden.io.outputs import Output
from trodden.roads.osm.writer import osm_writer
from trodden.roads.sphere import displace, to_degrees, to_space

# In the open Atlantic, where no real place can be mistaken for it.
CORNER_LAT, CORNER_LON = 45.0, -30.0


class Way(NamedTuple):
    nodes: list[int]
    tags: dict[str, str]


class MapPart(NamedTuple):
    """A part of a map. Its nodes have consecutive ids, and its ways may use those of any part."""

    first_node: int
    east_north_m: Floats  # (nodes, 2), from the map's corner
    controls: Sequence[str | None]  # The `highway` tag of each node
    ways: list[Way]


def write_map(path: str | Path, parts: Iterable[MapPart]) -> Path:
    """The name's ending picks the format. A primary road has no U-turn at the end of each way."""
    ways: list[str] = []
    bans: list[str] = []
    path = as_path(path, "path")
    try:
        with Output(path, None).open() as file, osm_writer(file, path.name) as writer:
            count = 0
            for part in parts:
                _add(writer, "".join(_nodes(part)))
                numbered = list(enumerate(part.ways, count + 1))
                ways.append("".join(_way(*each) for each in numbered))
                bans += (_ban(*each) for each in numbered if each[1].tags["highway"] == "primary")
                count += len(numbered)
            for lines in (*ways, "".join(bans)):
                _add(writer, lines)
    except RuntimeError as error:
        raise InputError(
            f"{path} cannot be written ({error}). Name a new .osm.pbf file."
        ) from error
    return path


def _add(writer: osmium.SimpleWriter, lines: str) -> None:
    text = lines.encode()
    with osmium.io.Reader(osmium.io.FileBuffer(text, "opl")) as reader:
        osmium.apply(reader, writer)


def _nodes(part: MapPart) -> Iterator[str]:
    corner = to_space(np.array([CORNER_LAT]), np.array([CORNER_LON]))
    lat, lon = to_degrees(displace(corner, part.east_north_m))
    rows = zip(lon.tolist(), lat.tolist(), part.controls, strict=True)
    for node, (x, y, control) in enumerate(rows, part.first_node):
        yield f"n{node} x{x:.7f} y{y:.7f} T{f'highway={control}' if control else ''}\n"


def _way(number: int, way: Way) -> str:
    return f"w{number} T{_tags(*way.tags.items())} Nn{',n'.join(map(str, way.nodes))}\n"


@lru_cache(maxsize=256)
def _tags(*tags: tuple[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in tags).replace(" ", "%20%")


def _ban(number: int, way: Way) -> str:
    members = f"w{number}@from,n{way.nodes[-1]}@via,w{number}@to"
    return f"r{number} Ttype=restriction,restriction=no_u_turn M{members}\n"
