"""Cut a log into journeys at the places where the person stayed, and group places."""

import datetime
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.roads.profile import load_profile
from trodden.roads.sphere import lengths, to_space
from trodden.timezones import LATEST_S
from trodden_client.exclusions import Exclusions
from trodden_client.tracks.fixes import Fixes, Mode
from trodden_client.tracks.order import in_travel_order
from trodden_client.tracks.trail import Trail, follow

SHORTEST_STAY_S = 600.0
# A stay up to this long that is reached on foot and left in a vehicle was a wait for it.
_LONGEST_WAIT_S = 1800.0
_FASTEST_WALK, _PACE_OVER_FIXES = 2.5, 3
# Movement that goes no further is a fix drifting indoors.
_SHORTEST_JOURNEY_M = 200.0
_SAME_STAY_M = 250.0
# A stay takes in the last and the first steps of its journeys, which this gives back.
_MARGIN_S = 120.0
_LEAP_M, _LEAP_SPEED, _MOST_LEAPS = 500.0, 30.0, 0.02  # The last is a share of all steps


class Journey(NamedTuple):
    """From one stay to the next, by any modes."""

    rows: slice  # Of the timeline
    origin: Floats
    end: Floats
    stay_s: float  # At its end; 0 where the log does not show a stay


def timeline(fixes: Fixes, exclusions: Exclusions = Exclusions()) -> Fixes:
    """The usable fixes of all files in one order of time. `track` changes only at an exclusion."""
    fixes = in_travel_order(fixes.in_zone(None), Counter())
    fixes = fixes.take(fixes.time_s < LATEST_S)
    fixes = fixes.take(np.unique(fixes.time_s, return_index=True)[1])
    unlabelled = np.full_like(fixes.mode, Mode.UNKNOWN)
    return exclusions.apply(fixes._replace(track=np.zeros_like(fixes.track), mode=unlabelled))


def one_day(log: Fixes, day: datetime.date | None) -> Fixes:
    """Of a `timeline`: a day in local time, or else its last."""
    if not len(log.lat):
        raise InputError("No fix has both a time and a place.")
    first, last = (
        datetime.datetime.fromtimestamp(time_s, datetime.UTC).astimezone().date()
        for time_s in log.time_s[[0, -1]].tolist()
    )
    if first <= (day := day or last) <= last:
        bounds = (day + datetime.timedelta(days) for days in (0, 1))
        midnights_s = [
            datetime.datetime.combine(each, datetime.time()).timestamp() for each in bounds
        ]
        if len((found := log.take(slice(*log.time_s.searchsorted(midnights_s)))).lat):
            return found
    raise InputError(f"There is no fix on {day}. The log goes from {first} to {last}.")


def check_is_one_traveller(log: Fixes) -> None:
    """A `timeline` of two recorders in two places keeps leaping there and back."""
    points = to_space(log.lat, log.lon)
    step_m, past_m = lengths(points[1:-1] - points[:-2]), lengths(points[2:] - points[:-2])
    is_leap = step_m > np.maximum(_LEAP_M, _LEAP_SPEED * np.diff(log.time_s[:-1]))
    if np.count_nonzero(is_leap & (past_m < step_m / 4)) > _MOST_LEAPS * len(step_m):
        raise InputError("The fixes keep leaping, as from two recorders in two places. Give one.")


def find_journeys(log: Fixes) -> list[Journey]:
    """Of a `timeline`."""
    profile = load_profile("car").model_copy(update={"longest_pause_s": SHORTEST_STAY_S})
    trail = follow(log, np.zeros(len(log.lat), np.int32), profile, Counter())
    points, spans = to_space(log.lat, log.lon), _spans(log, trail)
    journeys = []
    for number, (begin, end) in enumerate(spans):
        before = spans[number - 1][1] if number else 0
        after = spans[number + 1][0] if number + 1 < len(spans) else len(points) - 1
        has_stayed = after > end and log.track[after] == log.track[end]
        track = np.searchsorted(log.track, log.track[begin] + np.arange(2))
        wider = log.time_s[begin] - _MARGIN_S, log.time_s[end] + _MARGIN_S
        rows = np.searchsorted(log.time_s, wider).clip(*track).tolist()
        journeys.append(
            Journey(
                slice(*rows),
                _resting_place(points, log.time_s, slice(before, begin + 1), begin),
                _resting_place(points, log.time_s, slice(end, after + 1), end),
                float(log.time_s[after] - log.time_s[end]) * has_stayed,
            )
        )
    return journeys


def _spans(log: Fixes, trail: Trail) -> list[tuple[int, int]]:
    """The first and last row of each journey: runs of movement, joined across mere waits."""
    row, spans, last = np.searchsorted(log.time_s, trail.time_s), list[tuple[int, int]](), slice(0)
    for run in map(slice, trail.first[:-1], trail.first[1:], strict=True):
        if lengths(trail.point[run] - trail.point[run.start]).max() < _SHORTEST_JOURNEY_M:
            continue
        begin, end = int(row[run.start]), int(row[run.stop - 1])
        if spans and log.track[begin] == log.track[spans[-1][1]]:
            paused_s = log.time_s[begin] - log.time_s[spans[-1][1]]
            arrival, departure = (
                _speeds(trail, last)[-_PACE_OVER_FIXES:],
                _speeds(trail, run)[:_PACE_OVER_FIXES],
            )
            boards = np.median(arrival) < _FASTEST_WALK < np.median(departure)
            if paused_s < (_LONGEST_WAIT_S if boards else SHORTEST_STAY_S):
                begin = spans.pop()[0]
        spans.append((begin, end))
        last = run
    return spans


def _speeds(trail: Trail, run: slice) -> Floats:
    return np.asarray(lengths(np.diff(trail.point[run], axis=0)) / np.diff(trail.time_s[run]))


def _resting_place(points: Floats, time_s: Floats, rows: slice, near: int) -> Floats:
    """The median over time of the fixes near one. A fix stands for half the silence around it."""
    silence_s = np.diff(time_s[rows])
    weight = np.r_[0, silence_s] + np.r_[silence_s, 0] + 1e-3
    is_near = lengths(points[rows] - points[near]) <= _SAME_STAY_M
    return np.asarray(
        np.quantile(
            points[rows][is_near], 0.5, axis=0, weights=weight[is_near], method="inverted_cdf"
        )
    )


def group(points: Floats, radius_m: float) -> list[Ints]:
    """Gather points around the densest spots, the largest group first."""
    if not len(points):
        return []
    crowd = KDTree(points).query_ball_point(points, radius_m, return_length=True)
    is_free, groups = np.ones(len(points), np.bool_), []
    for seed in np.argsort(-crowd, kind="stable"):
        if is_free[seed]:
            centre = np.median(
                points[is_free & (lengths(points - points[seed]) <= radius_m)], axis=0
            )
            is_taken = is_free & (lengths(points - centre) <= radius_m)
            is_taken[seed] = True
            groups.append(np.flatnonzero(is_taken))
            is_free &= ~is_taken
    return sorted(groups, key=lambda members: -len(members))


def runs_of(flags: Ints) -> list[slice]:
    """The runs of equal values."""
    bounds = np.r_[0, np.flatnonzero(np.diff(flags)) + 1, len(flags)].tolist()
    return [slice(*pair) for pair in pairwise(bounds)]
