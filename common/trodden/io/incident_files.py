"""A file of closures and live speeds: a table, or GeoJSON with the same names as properties."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pydantic_core import from_json, to_json

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.io.tables.cells import Table
from trodden.io.tables.files import PARQUET_SUFFIXES, read_table, table_errors
from trodden.io.tables.header import MOST_COLUMNS, find_columns, plain_title
from trodden.io.tables.times import read_times
from trodden.timezones import LATEST_S, to_end_of_day
from trodden.traffic import Incidents

LARGEST_BYTES = 200_000_000
MOST_AREAS, FASTEST_KMH, WIDEST_RADIUS_M = 10_000, 300, 100_000
_KMH_PER_MPH = 1.609344
_STARTS = "from", "start", "starts", "begin", "since", "validfrom"
_ENDS = "until", "end", "ends", "to", "finish", "expires", "validto", "validuntil"
_CLOCKS = "time", "date", "datetime", "at"
_NAMES = {
    "way_id": ["wayid", "osmwayid", "osmid", "osmway", "way"],
    "direction": ["direction", "dir"],
    "area": ["area", "polygon", "wkt", "geometry"],
    "lat": ["lat", "latitude"],
    "lon": ["lon", "lng", "long", "longitude"],
    "radius_m": ["radiusm", "radius"],
    "speed_kmh": ["speedkmh", "speedkph", "speedmph", "speed", "kmh", "kph", "mph"],
    "from": [*_STARTS, *(a + b for a in _STARTS for b in _CLOCKS), "datefrom", "timefrom"],
    "until": [*_ENDS, *(a + b for a in _ENDS for b in _CLOCKS), "dateto", "timeto"],
}
_PLACES = ["way_id"], ["area"], ["lat", "lon"]
# Were such a column passed over, a speed would close its road, or a closure would never end.
_LOOK_ALIKES = {
    "speed_kmh": "speed|km_?h|mph|^(is_)?(closed|open|active|status|state)$",
    "until": "until|expir|finish|duration|(^|_)(end|to)(_|$)",
    "from": "start|begin|(^|_)from(_|$)",
    "direction": "direction|heading",
}
_YEAR_2000_S = 946_684_800
# Their cells do not tell a day from its first moment.
_TYPED = (".xlsx", *PARQUET_SUFFIXES)
_UNITS = {"speed_kmh": "kmh|kph|mph", "radius_m": "m|metres|meters"} | dict.fromkeys(
    ("from", "until"), "utc|gmt|local(time)?|.*yy.*"
)
_DIRECTIONS = {"": 0, "both": 0, "forward": 1, "backward": -1}


def read_incidents(path: str | Path, timezone: str) -> Incidents:
    """`timezone` is that of times which name none."""
    path = Path(path)
    with table_errors(str(path)):
        if path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{path} is over {LARGEST_BYTES:,} bytes. Leave out what has ended.")
        if path.suffix.lower() in (".geojson", ".json"):
            table = _features_as_table(path)
        else:
            table = read_table(path, _NAMES, *_PLACES, others=True)
    _check_titles(table)
    frame = table.frame if "speed_kmh" in table else table.frame.assign(speed_kmh="closed")
    table = table.with_frame(frame.reindex(columns=[*_NAMES]))
    way_id, direction = table.way_ids("way_id"), table.keywords("direction").map(_DIRECTIONS)
    table.refuse(direction.isna().to_numpy(), "direction", "is not forward, backward or both")
    table.refuse((way_id == 0) & (direction != 0).to_numpy(), "direction", "needs a way_id")
    from_s, until_s = _times_s(table, timezone, path.suffix.lower() in _TYPED)
    places = way_id, direction.to_numpy(np.int8), *_areas(table, way_id)
    return Incidents(timezone, *places, _speeds_kmh(table), from_s, until_s)


def _check_titles(table: Table) -> None:
    for other in table.titles.keys() - _NAMES.keys():
        for column, spellings in _NAMES.items():
            is_missing = column not in table and re.search(_LOOK_ALIKES.get(column, "^$"), other)
            if is_missing or plain_title(other) in spellings:
                raise InputError(
                    f"{table.name} has a column {other}, which would not be read. Put what it "
                    f"says in one named {column}, or remove it."
                )
    for column, known in _UNITS.items():
        unit = re.search(r"[(\[](.*)[)\]]", title := table.titles.get(column, ""))
        if unit and not re.fullmatch(known, plain_title(unit[1])):
            raise InputError(
                f"{table.name} has a column {title}, whose unit or zone is not known. Convert it, "
                f"and name it {column}."
            )


def _speeds_kmh(table: Table) -> Floats:
    is_closed = (table.keywords("speed_kmh") == "closed").to_numpy(bool)
    table.refuse(table.is_empty("speed_kmh"), "speed_kmh", "is not a speed, nor the word closed")
    given = table.with_frame(table.frame[["speed_kmh"]].mask(is_closed[:, None]))
    speed = np.nan_to_num(given.numbers("speed_kmh"))
    speed *= _KMH_PER_MPH if "mph" in table.titles.get("speed_kmh", "").lower() else 1
    is_speed = (speed == 0) | ((speed >= 0.1) & (speed <= FASTEST_KMH))
    table.refuse(~is_speed, "speed_kmh", f"is not 0, or from 0.1 to {FASTEST_KMH} km/h")
    return speed


def _times_s(table: Table, timezone: str, is_typed: bool) -> tuple[Floats, Floats]:
    """A day with no time of day is included whole."""
    from_s, until_s = found = np.full((2, table.size), np.nan)
    for column, time_s in zip(("from", "until"), found, strict=True):
        if not table.is_empty(column).all():
            time_s[:] = read_times(table, column, timezone)
            is_count = table.text(column).str.fullmatch(r"[0-9.,]+").to_numpy(bool)
            table.refuse(is_count & (time_s < _YEAR_2000_S), column, "is not like 2027-03-12 18:00")
    has_clock = table.text("until").str.contains(r"(?i):|\d[th]\d|[ap]m|\d{9}").to_numpy(bool)
    rows = np.flatnonzero((until_s > 0) & (until_s < LATEST_S) & (is_typed | ~has_clock))
    days_s, day = np.unique(until_s[rows], return_inverse=True)
    until_s[rows] = np.array([to_end_of_day(each, timezone) for each in days_s])[day]
    table.refuse(until_s <= from_s, "until", "is not after its start")
    return np.nan_to_num(from_s, nan=-np.inf), np.nan_to_num(until_s, nan=np.inf)


def _areas(table: Table, way_id: Ints) -> tuple[dict[int, shapely.Geometry], Floats]:
    """Of the rows that name no way."""
    rows = np.flatnonzero(way_id == 0)
    if len(rows) > MOST_AREAS:
        raise InputError(f"{table.name} has over {MOST_AREAS:,} areas. Give ways by their ids.")
    radius_m = np.full(len(way_id), np.nan)
    if not len(rows):
        return {}, radius_m
    table = table.with_frame(table.frame.iloc[rows])
    lat, lon, has_text = (
        table.degrees("lat", "NS"),
        table.degrees("lon", "EW"),
        ~table.is_empty("area"),
    )
    table.refuse(~has_text & np.isnan(lat + lon), "way_id", "is empty, and there is no area")
    drawn = shapely.from_wkt(table.text("area").to_numpy(object), on_invalid="ignore")
    areas = np.where(has_text, drawn, np.asarray(shapely.points(np.c_[lon, lat])))
    is_point = shapely.get_type_id(areas) == shapely.GeometryType.POINT
    table.refuse(~is_point & (shapely.get_dimensions(areas) != 2), "area", "is not a polygon")
    is_on_earth = (np.abs(shapely.bounds(areas)) <= (180, 90, 180, 90)).all(axis=1)
    table.refuse(~is_on_earth & has_text, "area", "is not in longitude and latitude")
    table.refuse(~is_on_earth, "lat", "and its lon are not a place")
    radius_m[rows] = np.where(is_point, table.numbers("radius_m"), np.nan)
    has_radius = (radius_m[rows] > 0) & (radius_m[rows] <= WIDEST_RADIUS_M)
    table.refuse(is_point & ~has_radius, "radius_m", f"is not up to {WIDEST_RADIUS_M} m")
    return dict(zip(rows.tolist(), shapely.make_valid(areas), strict=True)), radius_m


def _features_as_table(path: Path) -> Table:
    """With each geometry as well-known text."""
    try:
        given = from_json(path.read_text("utf-8-sig"))
        features: list[Any] = dict(given).get("features", [given])
        rows = [dict(each["properties"] or {}) for each in features]
        drawn = [each["geometry"] and to_json(each["geometry"]) for each in features]
        areas = shapely.to_wkt(shapely.from_geojson(np.array(drawn, object)), rounding_precision=7)
    except (ValueError, KeyError, TypeError, shapely.GEOSException) as error:
        raise InputError(
            f"{path} is not GeoJSON features ({error}). Correct or export it again."
        ) from error
    titles = [*dict.fromkeys(title for row in rows for title in row)]
    if len(titles) > MOST_COLUMNS:
        raise InputError(f"{path} has over {MOST_COLUMNS:,} different properties. Remove some.")
    header = find_columns(titles, _NAMES).with_others()
    header.check_is_clear(str(path))
    cells = {
        column: ["" if row.get(title) is None else str(row[title]) for row in rows]
        for column, title in header.titles.items()
        if column in _NAMES
    }
    frame = pd.DataFrame(cells | {"area": areas}, pd.RangeIndex(1, len(rows) + 1), dtype="str")
    return Table(str(path), frame, "feature", header.titles)
