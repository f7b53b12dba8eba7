"""A table of points to make a matrix of, and the matrix as CSV or JSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from pydantic_core import to_json

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.kernels import kernel
from trodden.roads.network import ATTRIBUTION
from trodden.routing.matrix import Matrix

_CELLS_AT_ONCE = 500_000
_NULL = tuple(b"null")


class Points(NamedTuple):
    ids: Sequence[int | str]
    lat_lon: Floats


def read_points(path: Path) -> Points:
    """Without an `id` or `name` column, points are numbered from 0."""
    from trodden.io.route_pairs import AXES, read_ids, read_places
    from trodden.io.tables.files import read_table

    table = read_table(path, {"id": ["id", "name"], **AXES}, [*AXES])
    if not table.size:
        raise InputError(f"{path} has no points. Give a row for each.")
    return Points(read_ids(table), read_places(table, [*AXES]))


def in_tenths(values: Floats) -> Floats:
    """Rounded as the service rounds a route's measures."""
    return np.floor(10 * values + 0.5)


def json_member(name: str, parts: Iterable[bytes]) -> Iterator[bytes]:
    """A further member of an object: an array, from some of its items at a time."""
    yield f',"{name}":['.encode()
    for number, items in enumerate(parts):
        yield b"," + items if number else items
    yield b"]"


def json_rows(tenths: Floats) -> bytes:
    """Rows of whole tenths as JSON arrays between commas. NaN becomes null."""
    return _json_rows(tenths).tobytes()


@kernel
def _json_rows(tenths: Floats) -> Ints:
    """A general writer of floats would take longer than finding them did."""
    text, at = np.empty(22 * tenths.size + 3 * len(tenths), np.uint8), np.uint64(0)
    one, ten, zero = np.uint64(1), np.uint64(10), np.uint64(ord("0"))
    for row in range(len(tenths)):
        text[at], at = ord("["), at + one
        for value in tenths[row]:
            if np.isnan(value):
                for letter in _NULL:
                    text[at], at = letter, at + one
            else:
                whole, tenth = divmod(np.uint64(min(max(value, 0), 1e18)), ten)
                power, at = ten, at + one
                while power <= whole:
                    power, at = power * ten, at + one
                text[at], text[at + one], digit = ord("."), zero + tenth, at - one
                text[digit], whole, at = zero + whole % ten, whole // ten, at + one + one
                while whole:
                    digit -= one
                    text[digit], whole = zero + whole % ten, whole // ten
            text[at], at = ord(","), at + one
        text[at - one], text[at], at = ord("]"), ord(","), at + one
    return text[: at - one]


def write_json(
    file: BinaryIO, matrix: Matrix, origins: Points, destinations: Points, notes: Mapping[str, str]
) -> None:
    """With the arrays by OSRM's names."""
    head = {"type": "Matrix", "attribution": ATTRIBUTION, **notes}
    file.write(to_json(head | {"sources": origins.ids, "destinations": destinations.ids})[:-1])
    for name, values in zip(("durations", "distances"), matrix, strict=True):
        file.writelines(
            json_member(name, (json_rows(in_tenths(values[rows])) for rows in _parts(matrix)))
        )
    file.write(b"}\n")


def write_csv(file: BinaryIO, matrix: Matrix, origins: Points, destinations: Points) -> None:
    """A row for each cell, with empty measures where there is no route."""
    import pyarrow as pa
    from pyarrow import csv

    ids = [pa.array(map(_inert, points.ids)) for points in (origins, destinations)]
    file.write(b"from,to,duration_s,distance_m\n")
    for rows in _parts(matrix):
        row, column = np.indices(matrix.duration_s[rows].shape).reshape(2, -1)
        measures = (
            pa.array(in_tenths(each[rows].ravel()) / 10, from_pandas=True) for each in matrix
        )
        columns = [ids[0].take(row + rows.start), ids[1].take(column), *measures]
        text = pa.BufferOutputStream()
        csv.write_csv(
            pa.table(columns, names=[*"abcd"]), text, csv.WriteOptions(include_header=False)
        )
        file.write(text.getvalue())


def _parts(matrix: Matrix) -> Iterator[slice]:
    count, width = matrix.duration_s.shape
    size = _CELLS_AT_ONCE // width + 1
    return (slice(first, first + size) for first in range(0, count, size))


def _inert(name: int | str) -> int | str:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{name}" if isinstance(name, str) and name.startswith((*"=+-@",)) else name
