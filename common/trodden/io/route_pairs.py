"""A table of origins and destinations to route between."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.io.route_files import Found
from trodden.io.tables.cells import Table
from trodden.io.tables.files import read_table
from trodden.io.tables.times import read_times
from trodden.irl.conditions import condition_numbers
from trodden.planner import Planner
from trodden.routing.router import PAIRS_PER_THREAD, usable_cores

_ENDS = {"from": ("from", "origin", "start"), "to": ("to", "destination", "dest", "end")}
_TIMES = ["time", "timestamp", "datetime", "departure", "departuretime", "starttime"]
AXES = {"lat": ("lat", "latitude"), "lon": ("lon", "lng", "long", "longitude")}
_PLACES = {
    f"{end}_{axis}": [first + second for first in ends for second in axes]
    for end, ends in _ENDS.items()
    for axis, axes in AXES.items()
}


class Pairs(NamedTuple):
    """Places are rows of latitude, longitude."""

    ids: Sequence[int | str]
    origins: Floats
    destinations: Floats
    context: Ints
    time_s: Floats
    has_own_times: bool

    def routes(self, planner: Planner, alternatives: int) -> Found:
        """They are found some at a time, so that memory does not grow with their shapes."""
        size = PAIRS_PER_THREAD * usable_cores()
        for first in range(0, len(self.ids), size):
            rows = slice(first, first + size)
            ends = self.origins[rows], self.destinations[rows]
            found = planner.with_alternatives(
                *ends, alternatives, self.context[rows], self.time_s[rows]
            )
            yield from zip(self.ids[rows], found, strict=True)


def read_pairs(
    path: Path, planner: Planner, time: datetime | None = None, condition: str | None = None
) -> Pairs:
    """Without an `id` column, pairs are numbered from 0.

    A row that gives no time, or no condition, takes the one given here.
    """
    contexts = planner.contexts
    names = {"id": ["id"], **_PLACES}
    names |= {"time": _TIMES} if planner.timezone else {}
    names |= {"condition": ["condition", "weather"]} if contexts.conditions else {}
    table = read_table(path, names, required=list(_PLACES))
    places, ids = read_places(table, [*_PLACES]), read_ids(table)
    time_s: Floats = np.full(len(places), np.nan)
    if "time" in table:
        time_s = read_times(table, "time", planner.timezone)
    conditions = condition_numbers(table, contexts) if "condition" in table else np.zeros(1, int)
    context = contexts.number(time_s, conditions, contexts.of(time, condition))
    has_own_times = not np.isnan(time_s).all()
    time_s = np.where(np.isnan(time_s), planner.time_s(time), time_s)
    return Pairs(ids, places[:, :2], places[:, 2:], context, time_s, has_own_times)


def read_places(table: Table, columns: Sequence[str]) -> Floats:
    """Degrees, from columns whose names end in lat or lon."""
    found = []
    for column in columns:
        found.append(table.degrees(column, "NS" if column.endswith("lat") else "EW"))
        limit = 90 if column.endswith("lat") else 180
        table.refuse(~(np.abs(found[-1]) <= limit), column, f"is not from -{limit} to {limit}")
    return np.stack(found, axis=1)


def read_ids(table: Table) -> Sequence[int | str]:
    """Ids stay text unless they all read back the same as numbers, in JavaScript too."""
    if "id" not in table:
        return list(range(table.size))
    text = table.labels("id")
    is_whole = text.str.fullmatch(r"0|[1-9][0-9]{0,14}").all()
    return [int(name) for name in text] if is_whole else text.tolist()
