"""Turn the rows of a table into each user's fixes.

What one user's rows give never depends on another user's rows, though those can cause an error.
"""

import json
import re
from array import array

import numpy as np
import pandas as pd

from trodden.arrays import Floats, Ints, offsets, ranges
from trodden.errors import InputError
from trodden.io.tables import Table
from trodden.io.tables.times import Times
from trodden_client.tracks.fixes import METRES_PER_HDOP, Fixes, make_fixes
from trodden_client.tracks.formats.activities import mode_of
from trodden_client.tracks.formats.collector import Collector, outdoors
from trodden_client.tracks.formats.fit import DEGREES_PER_SEMICIRCLE
from trodden_client.tracks.formats.source import Users


def _axis(*names: str) -> list[str]:
    endings = "", "deg", "degrees", "dd", "e7", "semicircles"
    starts = "", "gps", "position", "location"
    return [start + name + ending for start in starts for ending in endings for name in names]


COLUMNS = {
    "lat": _axis("lat", "latitude"),
    "lon": _axis("lon", "lng", "long", "longitude"),
    "ns": ["ns"],
    "ew": ["ew"],
    "polyline": ["polyline"],
    "time": [
        *("timestamp", "datetime", "time", "recordedat", "timestampms", "timestamputc"),
        *("datetimeutc", "timeutc", "utctime", "gpstime", "devicetime", "fixtime"),
        *("locationtimestamp", "unixtime", "epoch", "utc", "ts", "tst"),
    ],
    "date": ["date", "utcdate", "dateutc"],
    "user": ["user", "userid", "username", "person", "personid", "driverid", "taxiid"],
    "trip": ["trip", "tripid", "track", "trackid", "trajectoryid", "trajid", "trackfid"],
    "accuracy": ["accuracy", "accuracym", "horizontalaccuracy", "gpsaccuracy", "hacc"],
    "hdop": ["hdop"],
    "mode": ["mode", "travelmode", "transportmode", "activitytype", "activity", "sport"],
}
# A column that readers of geometry add: the number of a row's line, or -1 for a lone point.
LINE = "line"
# The spacing in the Porto taxi data, whose layout a polyline column follows.
POLYLINE_STEP_S = 15.0
# Far enough past 180 that a logger's 999 for "no fix" is only a bad fix.
_MOST_DEGREES = 1000


class Rows:
    """Takes one table in pieces."""

    def __init__(self, name: str, *, needs_users: bool) -> None:
        self.count = 0
        self._needs_users = needs_users
        self._found, self._times = Collector(name), Times()
        self._users: dict[str | None, int] = {}
        self._trips: dict[str | None, int] = {}
        self._owner = array("i")
        self._starts_s = array("d")
        self._sizes = array("q")
        self._placed = self._off_globe = 0
        self._unit_fault: InputError | None = None

    def add(self, table: Table) -> None:
        """The next piece."""
        table = _with_whole_times(table)
        owner = self._owners(table)
        time_s, is_local = self._times.read(table, "time", owner)
        track = _numbered(table, "trip", self._trips)
        if LINE in table:
            track = np.where(table.numbers(LINE) >= 0, -1 - table.numbers(LINE), track)
        names: dict[str | None, int] = {}
        code = _numbered(table, "mode", names)
        mode = np.array([mode_of(name or "") for name in names])[code]
        accuracy_m = _accuracy_m(table)
        if "lat" in table and "lon" in table:
            lat, lon = self._degrees(table)
        else:
            sizes, lat, lon = _polylines(table)
            self._starts_s.frombytes(time_s.tobytes())
            self._sizes.frombytes(sizes.tobytes())
            time_s = POLYLINE_STEP_S * ranges(np.zeros_like(sizes), sizes)
            track = self.count + np.arange(len(sizes))
            owner, track = owner.repeat(sizes), track.repeat(sizes)
            mode, accuracy_m = mode.repeat(sizes), accuracy_m.repeat(sizes)
            is_local = is_local.repeat(sizes)
        self.count += len(table.frame)
        self._owner.frombytes(owner.astype(np.intc).tobytes())
        facts = {"accuracy_m": accuracy_m, "mode": mode, "is_local": is_local, "track": track}
        self._found.extend(make_fixes(lat, lon, time_s=time_s, **facts))

    def users(self) -> Users:
        """Every named user, even one with no fix, and under None any fixes that name no user."""
        if self._unit_fault and 2 * self._off_globe > self._placed:
            raise self._unit_fault
        fixes, owner = self._found.fixes(), np.frombuffer(self._owner, np.intc)
        if self._sizes:
            starts_s = np.frombuffer(self._starts_s)
            self._times.settle(starts_s)
            fixes.time_s[:] += starts_s.repeat(self._sizes)
        else:
            self._times.settle(fixes.time_s)
        if len(self._users) > 1:
            order = np.argsort(owner, kind="stable")
            for column in fixes:
                column[:] = column[order]
        first = offsets(np.bincount(owner, minlength=len(self._users)))
        users = {
            name: _with_own_tracks(outdoors(fixes.take(slice(first[code], first[code + 1]))))
            for name, code in self._users.items()
        }
        return {name: own for name, own in users.items() if name or len(own.lat)}

    def _owners(self, table: Table) -> Ints:
        owner = _numbered(table, "user", self._users)
        if "user" in table:
            if self._needs_users:
                is_nameless = owner == self._users.get(None, -1)
                table.refuse(is_nameless, "user", "does not say whose fix this is")
            if "Total" in self._users:
                is_total = (owner == self._users["Total"]) & table.is_empty("time")
                table.refuse(is_total, "user", "looks like a row of totals")
        return owner

    def _degrees(self, table: Table) -> tuple[Floats, Floats]:
        title = table.titles.get("lat", "")
        lat, lon = _signed(table, "lat", "ns", "S"), _signed(table, "lon", "ew", "W")
        is_large = np.fmax(np.abs(lat), np.abs(lon)) > _MOST_DEGREES
        if "e7" in title.lower():
            return np.where(is_large, lat / 1e7, lat), np.where(is_large, lon / 1e7, lon)
        # FIT's own name for the field, which converters keep whether or not they change the unit.
        if re.search(r"semicircle|position.?lat\b", title.lower()):
            scale = np.where(is_large, DEGREES_PER_SEMICIRCLE, 1)
            return lat * scale, lon * scale
        self._placed += int((np.abs(lat) > 0).sum())
        self._off_globe += int(is_large.sum())
        if is_large.any() and not self._unit_fault:
            problem = (
                "is not in degrees, and its unit is ambiguous; if it is E7 or semicircles, name "
                "the columns lat_e7 and lon_e7, or lat_semicircles and lon_semicircles"
            )
            row = int(is_large.argmax())
            axis = "lat" if abs(lat[row]) > _MOST_DEGREES else "lon"
            self._unit_fault = table.fault(row, axis, problem)
        return lat, lon


def _with_whole_times(table: Table) -> Table:
    """Put a date and a time of day together, row by row."""
    if "time" not in table:
        return table.with_frame(table.frame.assign(time=table.frame.get("date", np.nan)))
    if "date" not in table:
        return table
    time, date = table.text("time"), table.text("date").str.removesuffix(" 00:00:00")
    whole = time.mask(time.str.match(r"\d{1,2}:|\d{1,6}$"), date + " " + time)
    return table.with_frame(table.frame.assign(time=whole))


def _numbered(table: Table, column: str, numbers: dict[str | None, int]) -> Ints:
    """Number a column's labels, adding new ones to `numbers`. An empty one is None."""
    if column not in table:
        return np.full(len(table.frame), numbers.setdefault(None, len(numbers)))
    # Whole numbers are told apart first, so that only the distinct ones are spelled out.
    cells = table.frame[column]
    is_whole = isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iu"
    row_code, labels = pd.factorize(cells if is_whole else table.text(column))
    distinct = table.with_frame(pd.DataFrame({column: labels}))
    names = distinct.labels(column).mask(distinct.is_empty(column), "")
    return np.array([numbers.setdefault(name or None, len(numbers)) for name in names])[row_code]


def _signed(table: Table, axis: str, side: str, negative: str) -> Floats:
    """Some loggers give the hemisphere in a column of its own."""
    values = table.numbers(axis)
    if side not in table:
        return values
    return np.where(table.text(side).str.upper() == negative, -np.abs(values), values)


def _accuracy_m(table: Table) -> Floats:
    accuracy_m = np.full(len(table.frame), np.nan)
    for column, scale in ("hdop", METRES_PER_HDOP), ("accuracy", 1.0):
        if column in table:
            with np.errstate(over="ignore"):
                given = table.numbers(column) * scale
            accuracy_m = np.where(np.isnan(given), accuracy_m, given)
    return accuracy_m


def _polylines(table: Table) -> tuple[Ints, Floats, Floats]:
    """The length of each row's list of [lon, lat] pairs, then all latitudes and longitudes."""
    lines = []
    for row, cell in enumerate(table.frame["polyline"]):
        try:
            if isinstance(cell, str):
                cell = json.loads(cell.strip() or "[]")
            pairs = [] if pd.isna(cell) is True else [(lon, lat) for lon, lat, *_ in cell]
            lines.append(np.array(pairs, np.float64).reshape(len(pairs), 2))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise table.fault(row, "polyline", "is not a list like [[lon, lat], ...]") from error
    lon, lat = np.concatenate(lines).T
    return np.array([len(line) for line in lines], np.int64), lat, lon


def _with_own_tracks(fixes: Fixes) -> Fixes:
    """Number tracks from 0 as this user's rows meet them, whatever numbers other rows took."""
    fixes.track[:] = pd.factorize(fixes.track, size_hint=1)[0]
    return fixes
