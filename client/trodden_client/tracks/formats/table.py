"""Fixes from CSV, Parquet and data frames: find the columns, and hand the rows over in pieces."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from trodden.errors import InputError
from trodden.io.tables import Table, files
from trodden.io.tables.files import TableHeader
from trodden_client.tracks.formats.collector import check_count
from trodden_client.tracks.formats.rows import COLUMNS, LINE, Rows
from trodden_client.tracks.formats.source import OtherKindError, Source, Users

_PLACES = ("lat", "lon"), ("polyline",)
_FRAME = "The data frame"


def read_text(source: Source) -> Users:
    """Delimited text."""
    with files.table_errors(source.name):
        header = files.text_header(source.file, COLUMNS, _PLACES, source.columns)
        return _read(source, header, files.text_pieces(source.name, source.file, header))


def read_parquet(source: Source) -> Users:
    """The count of rows is checked first, since a small file can hold billions."""
    with files.table_errors(source.name):
        header = files.parquet_header(source.file, COLUMNS)
        source.is_shared = "user" in header.found
        check_count(source.name, pq.ParquetFile(source.file).metadata.num_rows)
        return _read(source, header, files.parquet_pieces(source.name, source.file, header))


def read_frame(frame: pd.DataFrame, *, needs_users: bool = False) -> Users:
    """Each user's fixes from a pandas or GeoPandas frame. Those with no user are under None.

    The index counts as columns, and if it holds times it needs no name.
    """
    flat = pd.DataFrame(frame).reset_index(drop=True)
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = name or ("recorded_at" if isinstance(values, pd.DatetimeIndex) else None)
        if name is not None and name not in flat:
            flat[name] = values
    header = files.find_columns([str(name) for name in flat.columns], COLUMNS)
    header.check_is_clear(_FRAME)
    wanted = flat.iloc[:, list(header.found.values())].set_axis(list(header.found), axis=1)
    if geometry := getattr(frame, "active_geometry_name", None):
        wanted = _with_places(wanted, frame[geometry])
    elif not header.has_any(_PLACES):
        raise InputError(f"{_FRAME} needs the columns lat and lon, or a geometry.")
    rows = Rows(_FRAME, needs_users=needs_users)
    for start in range(0, len(wanted), files.PIECE_ROWS):
        rows.add(Table(_FRAME, wanted.iloc[start : start + files.PIECE_ROWS], titles=header.titles))
    return rows.users()


def _read(source: Source, header: TableHeader, pieces: Iterable[Table]) -> Users:
    source.is_shared = "user" in header.found
    if not header.has_any(_PLACES):
        raise _no_header(source, header)
    header.check_is_clear(source.name)
    rows = Rows(source.name, needs_users=source.needs_users)
    for piece in pieces:
        rows.add(piece)
    if not (users := rows.users()):
        raise source.no_track(indoor=rows.count)
    return users


def _no_header(source: Source, header: TableHeader) -> InputError:
    message = f"{source.name} needs a header that names the columns lat, lon."
    if header.is_missing:
        return InputError(
            f"{message} Add one, or name its {len(header.cells)} columns in order with --columns, "
            "as in --columns lat,lon,-,time."
        )
    may_be_other = source.is_in_export or source.name.lower().endswith(".txt")
    if may_be_other and not header.found.keys() & {"lat", "lon"}:
        source.is_shared = False
        return OtherKindError(message)
    return InputError(message)


def _with_places(wanted: pd.DataFrame, shapes: Any) -> pd.DataFrame:
    """A row for each point, and for each vertex of a line. A row with no geometry has no place."""
    if shapes.crs is not None:
        shapes = shapes.to_crs(4326)
    parts = shapes.reset_index(drop=True).explode(index_parts=False)
    if others := set(parts.geom_type.dropna()) - {"Point", "LineString"}:
        raise InputError(f"{_FRAME} has a {min(others)}. Tracks are points or lines.")
    xy = parts.reset_index(drop=True).get_coordinates()
    part = xy.index.to_numpy()
    line = np.where((parts.geom_type == "LineString").to_numpy()[part], part, -1)
    places = pd.DataFrame(
        {"lat": xy["y"].to_numpy(), "lon": xy["x"].to_numpy(), LINE: line}, parts.index[part]
    )
    rows = wanted.drop(columns=["lat", "lon", "polyline"], errors="ignore").join(places)
    rows[LINE] = rows[LINE].fillna(-1)
    # A line's one time says nothing of when each vertex was passed.
    for column in {"time", "date"} & set(rows.columns):
        rows[column] = rows[column].mask(rows[LINE] >= 0)
    return rows
