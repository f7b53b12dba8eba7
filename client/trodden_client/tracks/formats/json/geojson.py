"""Fixes from GeoJSON (RFC 7946). A feature's properties are read as the columns of a table."""

from collections import Counter
from collections.abc import Iterator
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from trodden.errors import InputError
from trodden.io.tables.cells import Table
from trodden.io.tables.header import find_columns
from trodden.io.tables.text_rows import PIECE_ROWS
from trodden_client.tracks.formats.columns import COLUMNS, Naming
from trodden_client.tracks.formats.json.items import each_item
from trodden_client.tracks.formats.rows import Rows
from trodden_client.tracks.formats.shapes import LINE
from trodden_client.tracks.formats.source import Source, Users
from trodden_client.tracks.formats.unused import UnusedColumns

_PROPERTIES = {
    **{
        name: COLUMNS[name]
        for name in ("time", "date", "user", "device", "trip", "accuracy", "hdop", "valid")
    },
    "mode": [*COLUMNS["mode"], "type"],
}
_OFTEN_ABSENT = "date", "user", "device", "valid", "accuracy", "hdop"
# The standard has no place for times. These are where converters put a line's list of them.
_TIME_LISTS = "coordTimes", "times", "timestamps", "time", "timestamp", "datetimes"
# A fourth coordinate smaller than this is a measure of some other kind.
_LEAST_EPOCH_S = 1e8
_FEWEST_POINTS, _FEATURES_SAMPLED = 6, 2000


def read_geojson(source: Source, path: str) -> Users:
    """Lines are tracks. Points are fixes if they have a time or a trip, and else waypoints."""
    features = Features(source)
    each_item(source, path, "feature", features.take)
    return features.users()


class Features:
    """Takes a file's features one by one."""

    def __init__(self, source: Source) -> None:
        self._naming = Naming.of(source.columns, _PROPERTIES)
        self._sample: list[dict[str, Any]] = []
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
        if given.get("type") == "trip" and "duration" in given:
            return  # Overland's summary of a trip, among that trip's fixes.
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
        if len(points) == 1 and len(self._sample) < _FEATURES_SAMPLED and "sym" not in given:
            lon, lat = [*points[0], None, None][:2]
            self._sample.append({**given, "lat": lat, "lon": lon})
        for place in points:
            own_time = _time_of(place, times) or time
            if (own_time or date or "trip" in cells) and "sym" not in given:
                self._add(number, place, -1, own_time or date, date, *others)
            else:
                self.skipped["waypoints"] += 1
        if self._is_named(cells) and self._last != number:
            # A fix with no place keeps a user whose features give none.
            self._add(number, [], -1, None, None, *others)

    def users(self) -> Users:
        """After the last feature."""
        self._check_unused()
        self.flush()
        if not (users := self.rows.users()):
            raise self._source.no_track(**self.skipped, indoor=self.rows.count)
        return users

    def _check_unused(self) -> None:
        """A few points are waypoints, whatever they say."""
        if len(self._sample) < _FEWEST_POINTS:
            return
        frame = pd.DataFrame(
            [{key: _text(each[key]) for key in each} for each in self._sample], dtype="str"
        )
        names = {**self._naming.names, "lat": ["=lat"], "lon": ["=lon"]}
        header = find_columns([*frame.columns], names)
        found = (unused := UnusedColumns(self._source.name, header, self._naming)).header.found
        table = Table(
            self._source.name, frame.iloc[:, [*found.values()]].set_axis([*found], axis=1)
        )
        unused.check(table)
        trips = (
            pd.factorize(table.text("trip"))[0] if "trip" in table else np.zeros(len(frame), int)
        )
        unused.check_places(table, table.numbers("lat"), table.numbers("lon"), trips)

    def _is_named(self, cells: dict[str, Any]) -> bool:
        return "user" in cells or (self._source.needs_users and "device" in cells)

    def flush(self) -> None:
        if self._cells:
            frame = pd.DataFrame(self._cells, self._numbers, ["lon", "lat", LINE, *_PROPERTIES])
            unused = [name for name in _OFTEN_ABSENT if frame[name].isna().all()]
            frame = frame.drop(columns=unused)
            self.rows.add(Table(self._source.name, frame, "feature", self._found))
            self._numbers, self._cells = [], []

    def _named(self, given: dict[str, Any]) -> dict[str, Any]:
        if (keys := tuple(given)) != self._keys:
            header = find_columns(keys, self._naming.names)
            header.check_is_clear(self._source.name)
            found = header.found
            self._keys, self._found = keys, {name: keys[place] for name, place in found.items()}
        return {
            name: given[key] for name, key in self._found.items() if given[key] not in (None, "")
        }

    def _check_user(self, number: int, cells: dict[str, Any]) -> None:
        self._source.is_shared |= self._is_named(cells)
        if not self._is_named(cells):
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
    if isinstance(value, list) and all(isinstance(each, str) and each.isalpha() for each in value):
        return " ".join(value)  # Such as the motions that a phone sensed
    return None if value is None or isinstance(value, list | dict) else str(value)
