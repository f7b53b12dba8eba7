"""How fast roads really are, and when they are slow, as figures and sentences."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats
from trodden.findings import BUSIEST_STREETS, Findings
from trodden.irl.preferences import Groups
from trodden.run import Run
from trodden.travel_times.learned import TravelTimes, by_kind_of_day

LEAST_SHARE_OF_TRAFFIC = 0.01
_LEAST_SLOWDOWN, _LEAST_CHANGE_BY_HOUR = 0.1, 0.03


class Speed(NamedTuple):
    """With the delays at its junctions. `slowdown` is a logarithm, against the usual road's."""

    name: str
    kmh: float
    free_flow_kmh: float
    share_of_traffic: float
    slowdown: float
    margin: float  # Of the slowdown


class Day(NamedTuple):
    """Each hour's log factor on durations."""

    kind: str
    change: Floats
    margin: Floats
    is_travelled: Bools

    def in_words(self) -> str:
        is_clear = self.is_travelled & (
            np.abs(self.change) > self.margin.clip(_LEAST_CHANGE_BY_HOUR)
        )
        parts = [
            f"up to {np.abs(np.expm1(self.change[has])).max():.0%} {word} {_spans(has)}"
            for sign, word in ((1, "longer"), (-1, "shorter"))
            if (has := is_clear & (sign * self.change > 0)).any()
        ]
        when = "On weekdays" if self.kind == "weekday" else "At weekends"
        if not parts:
            return f"{when} no hour stands out from the margin."
        return f"{when} trips are {', and '.join(parts)}."


class Speeds:
    """Of a run that has learned travel times."""

    def __init__(self, run: Run, times: TravelTimes) -> None:
        self._times, self._findings, self._gauge = times, Findings(run), run.planner.gauge
        length_m = run.map.roads.edges.length_m.clip(1e-3)
        learned_s = self._gauge.with_delays_s(run.planner.times)
        # In hours a kilometre, since it is paces that average over a distance.
        self.paces = np.array([learned_s, run.map.roads.edges.time_s]) / (3.6 * length_m)
        on_ways = self._gauge.weight_m * self._gauge.classes.members.sum(axis=1)
        self.kmh, self.free_flow_kmh = (1 / np.average(self.paces, 1, on_ways)).tolist()

    def in_words(self) -> str:
        margin = self.kmh * self._findings.time_margin("roads")
        return (
            f"Traffic averages {kmh(self.kmh)} (\N{PLUS-MINUS SIGN}{margin:.1f}) with its waits at "
            f"junctions, where the profile guesses {kmh(self.free_flow_kmh)} at free flow."
        )

    def by_class(self) -> list[Speed]:
        """The busiest first."""
        found = self._of(self._gauge.classes, "class", BUSIEST_STREETS)
        return [each for each in found if each.share_of_traffic >= LEAST_SHARE_OF_TRAFFIC]

    def by_street(self) -> list[Speed]:
        """The busiest first."""
        return self._of(self._gauge.streets, "street", BUSIEST_STREETS)

    def slow_streets(self) -> list[Speed]:
        """Those that lose clearly more of their free-flow speed than others do, by time lost."""
        slow = [s for s in self.by_street() if s.slowdown > max(s.margin, _LEAST_SLOWDOWN)]
        return sorted(slow, key=lambda street: -street.slowdown * street.share_of_traffic)

    def whole_margin(self, speed: Speed) -> float:
        """In km/h."""
        return speed.kmh * math.hypot(speed.margin, self._findings.time_margin("roads"))

    def days(self) -> list[Day]:
        """The kinds of day that are known to have had trips."""
        travelled = np.repeat(self._times.travelled, 6).reshape(2, 24)
        kinds = zip(by_kind_of_day(np.array(self._times.hours)).items(), travelled, strict=True)
        return [
            Day(
                kind,
                change,
                np.array([self._findings.time_margin(f"{kind}.{at}") for at in range(24)]),
                has,
            )
            for (kind, change), has in kinds
            if has.any()
        ]

    def _of(self, groups: Groups, kind: str, most: int) -> list[Speed]:
        gauge, usual = self._gauge, self.free_flow_kmh / self.kmh
        which = gauge.busiest(groups, most)
        learned, free = (1 / gauge.mean(groups, pace)[which] for pace in self.paces)
        names = [groups.names[at] for at in which]
        margins = (self._findings.time_margin(f"{kind}.{name}") for name in names)
        columns = learned, free, gauge.shares(groups)[1, which], np.log(free / learned / usual)
        rows = zip(names, *(each.tolist() for each in columns), margins, strict=True)
        return sorted(map(Speed._make, rows), key=lambda each: -each.share_of_traffic)


def kmh(speed: float) -> str:
    return f"{speed:.{int(speed < 9.95)}f} km/h"


def _spans(has: Bools) -> str:
    """Runs of hours, of which one may go past midnight."""
    first = int(has.argmin())
    hours: Iterable[int] = (np.arange(24) + first) % 24
    runs = ([*run] for holds, run in itertools.groupby(hours, has.__getitem__) if holds)
    spans = sorted(f"from {run[0]:02}:00 to {run[-1] + 1:02}:00" for run in runs)
    return "all day" if has.all() else " and ".join(spans)
