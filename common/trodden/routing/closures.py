"""What the map's rules close, or keep for access only, at a time of departure.

A *regime* has the `Level` of each rule, as bytes.
"""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.roads.network import Roads, place_on
from trodden.roads.restrictions import Level
from trodden.timezones import LATEST_S

if TYPE_CHECKING:
    from opening_hours import OpeningHours

_DAY_S = 86_400
_WINTER, _SUMMER = "Nov-Apr", "May-Oct"
_NO, _YES, _MAYBE = range(3)


class Bars(NamedTuple):
    """The turns that enter an access-only area, and those that are closed."""

    entries: Ints = np.empty(0, np.int64)
    closed: Ints = np.empty(0, np.int64)


def edge_levels(roads: Roads, regime: bytes) -> Ints:
    levels, given = np.zeros(len(roads.edges.segment), np.uint8), roads.restrictions
    levels[given.edge] = np.frombuffer(regime, np.uint8)[given.edge_rule]
    levels[roads.closed] = Level.CLOSED
    return levels


def bars_of(roads: Roads, regime: bytes | None = None) -> Bars:
    """Without a regime, whatever is open at some time is open."""
    regime = bytes(min(rule.levels) for rule in roads.rules) if regime is None else regime
    if not (any(regime) or len(roads.closed)):
        return Bars()
    turns, given, of_edge = roads.turns, roads.restrictions, edge_levels(roads, regime)
    before, level = of_edge[turns.from_edge], of_edge[turns.to_edge]
    np.maximum.at(level, given.turn, np.frombuffer(regime, np.uint8)[given.turn_rule])
    return Bars(
        np.flatnonzero((level == Level.ACCESS_ONLY) & (before == Level.OPEN)),
        np.flatnonzero((level == Level.CLOSED) | (before == Level.CLOSED)),
    )


def has_closures(roads: Roads, regime: bytes) -> bool:
    return Level.CLOSED in regime or len(roads.closed) > 0


def roads_under(roads: Roads, regime: bytes) -> Roads:
    """With no start or end on what is closed, or is cut off by that.

    On a street that a closure makes a dead end, either direction will do, though one is cut off.
    """
    if not has_closures(roads, regime):
        return roads
    from trodden.roads.reach import reach_of_main_networks

    edges, closed = roads.edges, bars_of(roads, regime).closed
    open_turns = (np.delete(each, closed) for each in (roads.turns.from_edge, roads.turns.to_edge))
    leads_on, can_pass = reach_of_main_networks(len(edges.segment), *open_turns)
    shut = np.flatnonzero(edge_levels(roads, regime) == Level.CLOSED)
    leads_on[shut] = can_pass[shut] = False

    def either_way(holds: Bools) -> Bools:
        of_edge: Bools = (np.bincount(edges.segment, holds) > 0)[edges.segment]
        of_edge[shut] = False
        return of_edge

    edges = edges._replace(
        can_leave=edges.can_leave & either_way(leads_on),
        can_arrive=edges.can_arrive & either_way(can_pass),
        can_pass=edges.can_pass & can_pass,
    )
    return replace(roads, edges=edges, closed=shut)


class Regimes:
    """The regime at any time. A condition that cannot be read counts against the traveller."""

    def __init__(self, roads: Roads, timezone: str | None) -> None:
        self._rules, self._zone = roads.rules, ZoneInfo(timezone or "UTC")
        self._place = place_on(roads)
        conditions = (each for rule in roads.rules for each in rule.conditions)
        self._terms = [*dict.fromkeys(term for each in conditions for term in each.split(" AND "))]
        self._day, self._under = lru_cache(4096)(self._of_day), lru_cache(4096)(self._regime)

    @cached_property
    def safe(self) -> bytes:
        """For an unknown time: the strictest that each rule can still be."""
        now = datetime.now(self._zone)

        def is_over(term: str) -> bool:
            hours = self._read(term) if re.search(r"\b20\d\d\b", term) else []
            ahead = (each.intervals(now, now + timedelta(366)) for each in hours)
            return bool(hours) and all(str(part[2]) == "closed" for each in ahead for part in each)

        return self._under(bytes(_NO if is_over(term) else _MAYBE for term in self._terms))

    def at(self, time_s: float) -> bytes:
        """`time_s` is since 1970, or NaN."""
        if not (self._terms and 0 <= time_s < LATEST_S):
            return self.safe
        since_s, regimes = self._day(int(time_s // _DAY_S))
        return regimes[since_s.searchsorted(time_s, "right") - 1]

    def grouped(self, time_s: Floats) -> tuple[list[bytes], Ints]:
        """The different regimes at some times, and the place of each time's among them."""
        if len(time_s) == 1 or not self._terms:
            return [self.at(float(time_s.max(initial=-1)))], np.zeros(len(time_s), np.int64)
        minutes, which = np.unique(time_s // 60, return_inverse=True)
        places: dict[bytes, int] = {}
        found = [places.setdefault(self.at(60 * each), len(places)) for each in minutes.tolist()]
        return [*places], np.array(found, np.int64)[which]

    def _of_day(self, day: int) -> tuple[Floats, list[bytes]]:
        """When the regime may change in a day of UTC, and what to."""
        begin, end = (datetime.fromtimestamp(each * _DAY_S, self._zone) for each in (day, day + 1))
        spells = [
            (term, since.timestamp(), until.timestamp(), str(state) == "open")
            for term, parts in enumerate(self._hours)
            for hours in parts
            for since, until, state, _ in hours.intervals(begin, end)
            if str(state) != "closed"
        ]
        since_s = np.unique([begin.timestamp(), *(s for spell in spells for s in spell[1:3])])
        holds = np.zeros((len(since_s), len(self._terms)), np.uint8)
        holds[:, [not parts for parts in self._hours]] = _MAYBE
        for term, from_s, to_s, is_sure in spells:
            holds[(since_s >= from_s) & (since_s < to_s), term] = _YES if is_sure else _MAYBE
        return since_s, [self._under(row.tobytes()) for row in holds]

    def _regime(self, holds: bytes) -> bytes:
        of_term = dict(zip(self._terms, holds, strict=True))

        def of_condition(condition: str) -> bool | None:
            each = {of_term[term] for term in condition.split(" AND ")}
            return False if _NO in each else None if _MAYBE in each else True

        return bytes(rule.strictest([*map(of_condition, rule.conditions)]) for rule in self._rules)

    @cached_property
    def _hours(self) -> list[list[OpeningHours]]:
        return [*map(self._read, self._terms)]

    def _read(self, term: str) -> list[OpeningHours]:
        """The term holds when any of these does. There are none if it cannot be read."""
        from opening_hours import OpeningHours, validate

        winter, summer = (_WINTER, _SUMMER) if self._place[0] > 0 else (_SUMMER, _WINTER)
        term = {"winter": winter, "summer": summer}.get(term.lower(), term)
        # In opening hours a later part replaces an earlier, but on a sign they add up.
        parts = [term] if re.search("(?i)off|closed", term) else term.split(";")
        # The library knows no school holidays, and takes a comment to hold always.
        if re.search(r'\bSH\b|"', term) or not all(map(validate, parts)):
            return []
        return [
            OpeningHours(part, self._zone, coords=self._place, max_interval_days=400)
            for part in parts
        ]
