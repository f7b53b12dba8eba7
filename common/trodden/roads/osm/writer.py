"""Write OSM data, even as a disk fills up, and read back what the header says of its origin."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import osmium

from trodden.roads.boxes import Box, parse_box

SUFFIXES = ".osm.pbf", ".osm", ".osm.gz", ".osm.bz2"
FETCHED = "trodden map fetch --bbox "


@contextmanager
def osm_writer(
    file: BinaryIO, name: str, generator: str = "trodden"
) -> Iterator[osmium.SimpleWriter]:
    """The ending of `name` picks the format."""
    header = osmium.io.Header()
    header.set("generator", generator)
    *_, before, last = f".{name}".split(".")
    kind = f"{before}.{last}" if last in ("gz", "bz2") else last
    target = osmium.io.File(f"/dev/fd/{file.fileno()}", kind)
    writer = osmium.SimpleWriter(target, header=header, overwrite=True)
    try:
        with writer:
            yield writer
    except RuntimeError:
        # The destructor of a writer that has failed would abort the process, so it must never run.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(writer))
        # libosmium's error has lost the system's, which another write gives back.
        os.lseek(file.fileno(), 0, os.SEEK_END)
        for _ in range(2):
            os.write(file.fileno(), bytes(1 << 16))
        raise


def fetched_box(map_file: Path) -> Box | None:
    """The box that `map fetch` was given, if it wrote the file."""
    if not map_file.name.endswith(SUFFIXES):
        return None
    with osmium.io.Reader(map_file, osmium.osm.NOTHING) as reader:
        maker = reader.header().get("generator")
    return parse_box(maker.removeprefix(FETCHED)) if maker.startswith(FETCHED) else None
