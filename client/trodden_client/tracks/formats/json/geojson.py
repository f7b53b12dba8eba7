"""Fixes from GeoJSON (RFC 7946). A feature's properties are read as the columns of a table."""

from collections import Counter
from collections.abc import Iterator
from math import nan
from typing import Any

import pandas as pd

from trodden.errors import InputError
from trodden.io.tables import Table
from trodden.io.tables.files import PIECE_ROWS, find_columns
from trodden_client.tracks.formats.json.items import each_item
from trodden_client.tracks.formats.rows import COLUMNS, LINE, Rows
from trodden_client.tracks.formats.source import Source, Users

_PROPERTIES = {
    **{name: COLUMNS[name] for name in ("time", "date", "user", "trip", "accuracy", "hdop")},
    "mode": [*COLUMNS["mode"], "type"],
}
# The standard has no place for times. These are where converters put a line's list of them.
_TIME_LISTS = "coordTimes", "times", "timestamps", "time", "timestamp", "datetimes"
# A fourth coordinate smaller than this is a measure of some other kind.
_LEAST_EPOCH_S = 1e8


def read_geojson(source: Source, path: str) -> Users:
    """Lines are tracks. Points are fixes if they have a time or a trip, and else waypoints."""
    features = _Features(source)
    each_item(source, path, "feature", features.take)
    features.flush()
    if not (users := features.rows.users()):
        raise source.no_track(**features.skipped, indoor=features.rows.count)
    return users


class _Features:
    def __init__(self, source: Source) -> None:
        self.rows = Rows(source.name, needs_users=source.needs_users)
        self.skipped: Counter[str] = Counter()
        self._source = source
        self._keys: tuple[str, ...] = ()
        self._found: dict[str, str] = {}
        self._lines = self._last = 0
        self._first_nameless: int | None = None
        self._numbers: list[int] = []
        self._cells: list[tuple[Any, ...]] = []

    def take(self, number: int, feature: dict[str, Any]) -> None:
        given = feature.get("properties") or {}
        cells = self._named(given)
        self._check_user(number, cells)
        if given.get("_gpxType") == "rte":
            self.skipped["planned"] += 1
            feature, given = {}, {}
        time, date, *others = (_text(cells.get(name)) for name in _PROPERTIES)
        lines: list[Any] = []
        points: list[Any] = []
        _gather(feature.get("geometry", feature) or {}, lines, points)
        times = _listed_times(given, sum(map(len, lines)) or len(points))
        for line in lines:
            for place in line:
                self._add(number, place, self._lines, _time_of(place, times), None, *others)
            self._lines += 1
        for place in points:
            own_time = _time_of(place, times) or time
            if (own_time or date or "trip" in cells) and "sym" not in given:
                self._add(number, place, -1, own_time or date, date, *others)
            else:
                self.skipped["waypoints"] += 1
        if "user" in cells and self._last != number:
            # A fix with no place keeps a user whose features give none.
            self._add(number, [], -1, None, None, *others)

    def flush(self) -> None:
        if self._cells:
            frame = pd.DataFrame(self._cells, self._numbers, ["lon", "lat", LINE, *_PROPERTIES])
            unused = [name for name in ("date", "user") if frame[name].isna().all()]
            frame = frame.drop(columns=unused)
            self.rows.add(Table(self._source.name, frame, "feature", self._found))
            self._numbers, self._cells = [], []

    def _named(self, given: dict[str, Any]) -> dict[str, Any]:
        if (keys := tuple(given)) != self._keys:
            header = find_columns(keys, _PROPERTIES)
            header.check_is_clear(self._source.name)
            found = header.found
            self._keys, self._found = keys, {name: keys[place] for name, place in found.items()}
        return {name: given[key] for name, key in self._found.items() if given[key] is not None}

    def _check_user(self, number: int, cells: dict[str, Any]) -> None:
        self._source.is_shared |= "user" in cells
        if "user" not in cells:
            self._first_nameless = self._first_nameless or number
        if self._source.needs_users and self._source.is_shared and self._first_nameless:
            raise InputError(
                f"{self._source.name}, feature {self._first_nameless}: it does not say whose it "
                "is. Give it a user, or remove it."
            )

    def _add(self, number: int, place: list[Any], *cells: object) -> None:
        if not isinstance(place, list) or len(place) == 1:
            raise ValueError(f"{place!r} is not a position like [lon, lat]")
        lon, lat = (nan if value is None else float(value) for value in place[:2] or (nan, nan))
        self._cells.append((lon, lat, *cells))
        self._numbers.append(number)
        self._last = number
        if len(self._cells) == PIECE_ROWS:
            self.flush()


def _gather(geometry: dict[str, Any], lines: list[Any], points: list[Any]) -> None:
    kind = str(geometry.get("type")).lower()
    if kind in ("linestring", "multilinestring", "point", "multipoint"):
        parts = geometry["coordinates"] if kind.startswith("multi") else [geometry["coordinates"]]
        (points if kind.endswith("point") else lines).extend(parts)
    for inner in geometry.get("geometries", ()):
        _gather(inner, lines, points)


def _listed_times(given: dict[str, Any], count: int) -> Iterator[Any]:
    lists = [(given.get("coordinateProperties") or {}).get("times"), *map(given.get, _TIME_LISTS)]
    listed = next((each for each in lists if isinstance(each, list)), [])
    flat = [time for part in listed for time in (part if isinstance(part, list) else [part])]
    if flat and len(flat) != count:
        raise ValueError(f"it has {count} positions but {len(flat)} times")
    return iter(flat)


def _time_of(place: list[Any], times: Iterator[Any]) -> str | None:
    measure = place[3] if len(place) > 3 and isinstance(place[3], int | float) else 0
    return _text(next(times, measure if measure >= _LEAST_EPOCH_S else None))


def _text(value: object) -> str | None:
    """As text, a value is read the same whatever other features hold."""
    return None if value is None or isinstance(value, list | dict) else str(value)
