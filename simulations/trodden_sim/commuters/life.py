"""A simulated person's days as a GPS log, beside the truth that the log does not tell."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.ndimage import uniform_filter1d

from trodden.arrays import Floats
from trodden.maps import Map
from trodden.roads.sphere import displace, lengths, to_degrees
from trodden.routing.alternatives import perturb
from trodden.routing.router import Router
from trodden.settings import Settings
from trodden_sim.commuters.buses import best_ride, lay_lines
from trodden_sim.commuters.days import (
    ELSEWHERE,
    GOALS,
    Outing,
    Visit,
    doorsteps,
    place_goals,
    plan_day,
)
from trodden_sim.commuters.receiver import Seen, record_stay, record_trip
from trodden_sim.commuters.travel import TimedPath, course_of, ends_of, with_wrong_turn
from trodden_sim.synthetic.travellers import FIRST_DAY, Travellers

_TASTE_SPREAD = 0.25
_LONGEST_WALK_M, _WALKING_SPEED = 950.0, 1.3
_PARKING_M, _PARKING_SPREAD_M, _DOOR_M = (0.0, 200.0), 12.0, 10.0
_IN_AND_OUT_OF_CAR_S = 10.0, 50.0
_SHORTEST_STAY_S, _SMOOTHED_S = 1500.0, 5


class Commuter(Settings):
    """A simulated person. `error_share` of their trips have a wrong turn or a missed stop."""

    days: int = Field(60, ge=1, le=3660)
    error_share: float = Field(0.08, ge=0, le=1)
    whim: float = Field(0.05, ge=0, le=1)  # How much each street's cost varies from day to day
    gps_noise_m: float = Field(8.0, ge=0, le=500)
    interval_s: int = Field(5, ge=1, le=300)
    gap_share: float = Field(0.15, ge=0, le=1)
    seed: int = Field(0, ge=0)


@dataclass(frozen=True)
class Life:
    """`fixes` has time, lat, lon and accuracy, and the rest is the truth.

    `truth` has a row for each fix: its trip (-1 in a stay), mode, lat and lon. `trips` has depart,
    arrive, origin, goal, by (its main mode), goal_lat, goal_lon, error (or "") and error_time.
    """

    fixes: pd.DataFrame
    truth: pd.DataFrame
    trips: pd.DataFrame


def simulate_life(roads: Map, footways: Map, commuter: Commuter = Commuter()) -> Life:
    """On one area's maps for mode car and mode foot. The first day is a Monday."""
    person = _Person(roads, footways, commuter)
    for day in range(commuter.days):
        person.live(day)
    log, trips = pd.concat(person.log, ignore_index=True), pd.DataFrame(person.trips)
    for table, times in ((log, ["time"]), (trips, ["depart", "arrive", "error_time"])):
        for name in times:
            table[name] = person.midnight + pd.to_timedelta(table[name], unit="s")
    truth = log[["trip", "mode"]].assign(lat=log["true_lat"], lon=log["true_lon"])
    return Life(log[["time", "lat", "lon", "accuracy"]], truth, trips)


class _Part(NamedTuple):
    mode: str
    course: TimedPath
    wrong_from: int | None = None  # The point at which a mistake is made


class _Person:
    def __init__(self, roads: Map, footways: Map, commuter: Commuter) -> None:
        self._commuter, self._rng = commuter, np.random.default_rng(commuter.seed)
        self._maps, rng = {"car": roads, "foot": footways}, self._rng
        self._tastes = {
            mode: perturb(each.roads, Travellers().true_costs(each), _TASTE_SPREAD, rng)
            for mode, each in self._maps.items()
        }
        self._paces = {"car": rng.uniform(0.8, 1.0), "foot": rng.uniform(0.85, 1.15)}
        self._drives = rng.uniform(0.35, 0.65)
        self._spots = doorsteps(roads, footways, rng)
        self._goals = place_goals(self._spots)
        self._parking = {goal: self._parking_near(place) for goal, place in self._goals.items()}
        far = [goal for goal, (_, _, most_m) in GOALS.items() if most_m > _LONGEST_WALK_M]
        ends = itertools.combinations([self._goals[goal] for goal in ("home", *far)], 2)
        self._lines = lay_lines(roads, ends, rng)
        hours_east = round(float(to_degrees(self._goals["home"])[1]) / 15)
        self.midnight = FIRST_DAY.normalize() - pd.Timedelta(hours=hours_east)
        self.log: list[pd.DataFrame] = []
        self.trips: list[dict[str, Any]] = []
        self._routers: dict[str, Router] = {}
        self._at, self._clock_s = "home", 0
        self._car_point = self._parking["home"]

    def live(self, day: int) -> None:
        rng = self._rng
        self._routers = {
            mode: each.router(perturb(each.roads, self._tastes[mode], self._commuter.whim, rng))
            for mode, each in self._maps.items()
        }
        for outing in plan_day(day % 7, rng):
            self._stay(3600 * (24 * day + outing.hour) - self._clock_s)
            self._go_out(outing)

    def _go_out(self, outing: Outing) -> None:
        if any(visit.goal == ELSEWHERE for visit in outing.visits):
            self._goals[ELSEWHERE] = self._spots[self._rng.choice(len(self._spots))]
            self._parking[ELSEWHERE] = self._parking_near(self._goals[ELSEWHERE])
        visits = [*outing.visits, Visit("home", 0.0)]
        points = [self._goals[goal] for goal in ("home", *(visit.goal for visit in visits))]
        needs_car = any(
            lengths(one - other) > _LONGEST_WALK_M and not best_ride(self._lines, one, other)
            for one, other in itertools.pairwise(points)
        )
        is_far = bool(lengths(points - points[0]).max() > _LONGEST_WALK_M)
        drives = is_far and (needs_car or self._rng.random() < self._drives)
        for visit in visits:
            if visit.goal != self._at:
                self._travel(visit.goal, drives and "lunch" not in (visit.goal, self._at))
            if visit.goal != "home":
                self._stay(3600 * visit.hours)

    def _parking_near(self, place: Floats) -> Floats:
        misfit_m = np.abs(lengths(self._spots - place) - self._rng.uniform(*_PARKING_M))
        return np.asarray(self._spots[misfit_m.argmin()])

    def _near(self, place: Floats, deviation_m: float) -> Floats:
        return np.asarray(displace(place[None], self._rng.normal(0, deviation_m, (1, 2)))[0])

    def _stay(self, seconds: float) -> None:
        seconds, place = round(max(seconds, _SHORTEST_STAY_S)), self._goals[self._at]
        seen = record_stay(place, seconds, self._rng)
        self._note(
            seen, -1, np.full(len(seen.second), "stay"), np.tile(place, (len(seen.second), 1))
        )
        self._clock_s += seconds

    def _travel(self, goal: str, drives: bool) -> None:
        rng, commuter = self._rng, self._commuter
        origin, end = (self._near(self._goals[each], _DOOR_M) for each in (self._at, goal))
        parts = self._parts(origin, goal, end, drives, errs=rng.random() < commuter.error_share)
        parts = [_standing(origin, 0.0), *parts, _standing(end, 0.0)]
        point, time_s, mode, error_s = _knots(parts)
        second = np.arange(int(time_s[-1]) + 1)
        truth = np.stack([np.interp(second, time_s, axis) for axis in point.T], axis=1)
        truth = uniform_filter1d(truth, _SMOOTHED_S, axis=0, mode="nearest")
        seen = record_trip(
            truth, commuter.gps_noise_m, commuter.interval_s, commuter.gap_share, rng
        )
        self._note(
            seen, len(self.trips), mode[time_s.searchsorted(seen.second)], truth[seen.second]
        )
        erring = [part.mode for part in parts if part.wrong_from is not None]
        lat, lon = to_degrees(self._goals[goal])
        self.trips.append(
            {
                "depart": self._clock_s,
                "arrive": self._clock_s + len(second),
                "origin": self._at,
                "goal": goal,
                "by": max((part.mode for part in parts), key="foot".__ne__),
                "goal_lat": float(lat),
                "goal_lon": float(lon),
                "error": "" if not erring else "missed_stop" if erring == ["bus"] else "wrong_turn",
                "error_time": self._clock_s + error_s,
            }
        )
        self._at, self._clock_s = goal, self._clock_s + len(second)

    def _parts(
        self, origin: Floats, goal: str, end: Floats, drives: bool, *, errs: bool
    ) -> list[_Part]:
        rng, here, there = self._rng, self._goals[self._at], self._goals[goal]
        if drives:
            car, self._car_point = (
                self._car_point,
                self._near(self._parking[goal], _PARKING_SPREAD_M),
            )
            drive = self._part("car", car, self._car_point, errs)
            drive.course.halt_s[[0, -1]] = rng.uniform(*_IN_AND_OUT_OF_CAR_S, 2)
            on, off = drive.course.point[[0, -1]]
            return [self._part("foot", origin, on), drive, self._part("foot", off, end)]
        ride = (
            best_ride(self._lines, here, there) if lengths(here - there) > _LONGEST_WALK_M else None
        )
        if not ride:
            return [self._part("foot", origin, end, errs)]
        stops, wrong_from = ride.line.stops, None
        if errs and ride.off + 1 < len(stops):
            wrong_from = int(stops[ride.off] - stops[ride.on])
            ride = ride._replace(off=min(ride.off + int(rng.integers(1, 3)), len(stops) - 1))
        on, off = ride.line.stop_point[[ride.on, ride.off]]
        return [
            self._part("foot", origin, on),
            _standing(on, rng.uniform(0, ride.line.headway_s)),
            _Part("bus", ride.course(self._maps["car"].roads, rng), wrong_from),
            self._part("foot", off, end),
        ]

    def _part(self, mode: str, origin: Floats, end: Floats, errs: bool = False) -> _Part:
        roads, router = self._maps[mode].roads, self._routers[mode]
        ends = ends_of(roads, origin, end)
        route = router.between(*ends)
        if not route.found[0]:
            return _standing(origin, 0.0)
        mistake = with_wrong_turn(roads, router, route, ends, self._rng) if errs else None
        course = course_of(roads, mistake[0] if mistake else route, self._paces[mode], self._rng)
        return _Part(mode, course, mistake and int(course.step.searchsorted(mistake[1])) - 1)

    def _note(self, seen: Seen, trip: int, mode: Any, truth: Floats) -> None:
        (lat, lon), (true_lat, true_lon) = to_degrees(seen.point), to_degrees(truth)
        columns = {"time": self._clock_s + seen.second, "lat": lat.round(6), "lon": lon.round(6)}
        columns |= {
            "accuracy": seen.accuracy_m.round(1),
            "true_lat": true_lat,
            "true_lon": true_lon,
        }
        self.log.append(pd.DataFrame(columns).assign(trip=trip, mode=mode))


def _standing(point: Floats, seconds: float) -> _Part:
    return _Part(
        "foot", TimedPath(point[None], np.zeros(1), np.array([seconds]), np.zeros(1, np.int64))
    )


def _knots(parts: list[_Part]) -> tuple[Floats, Floats, Any, float]:
    """Each point as it is reached and as it is left, with the mode until then; and any mistake."""
    courses = zip(*(part.course for part in parts), strict=True)
    point, moving_s, halt_s, _ = TimedPath._make(map(np.concatenate, courses))
    sizes = [len(part.course.point) for part in parts]
    first = np.cumsum(sizes) - sizes
    # What lies between two parts is walked in a straight line.
    moving_s[first[1:]] = lengths(point[first[1:]] - point[first[1:] - 1]) / _WALKING_SPEED
    time_s = np.cumsum(np.c_[moving_s, halt_s].ravel())
    mode = np.repeat([part.mode for part in parts], 2 * np.array(sizes))
    mode[2 * first] = "foot"
    wrong = [
        begin + p.wrong_from
        for begin, p in zip(first, parts, strict=True)
        if p.wrong_from is not None
    ]
    return point.repeat(2, axis=0), time_s, mode, time_s[2 * wrong[0] + 1] if wrong else np.nan
