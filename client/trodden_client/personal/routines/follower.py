"""Follow a person fix by fix: where they are, how they travel, where to, and whether they err.

Two filters run side by side, one with the routines and one without. See `alarms`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trodden.arrays import Floats
from trodden.errors import InputError
from trodden.planner import points_of
from trodden.roads.sphere import lengths, to_lon_lat, to_space
from trodden_client.personal.routines.ahead import NOTHING_AHEAD, Ahead, RouteAhead
from trodden_client.personal.routines.alarms import Alarm, Situation, Watch
from trodden_client.personal.routines.goals import UNKNOWN, NextGoal
from trodden_client.personal.routines.ground import Ground
from trodden_client.personal.routines.journeys import timeline
from trodden_client.personal.routines.model import Routines
from trodden_client.personal.routines.particles import positions
from trodden_client.personal.routines.states import FIRST_STAY, LOST, Habits
from trodden_client.personal.routines.tracker import LONGEST_STEP_S, Fix, Tracker, prepare
from trodden_client.tracks.fixes import Fixes
from trodden_client.tracks.order import LARGEST_RADIUS_M

# After a longer silence the filters begin anew. During a stay they lose nothing by doing so sooner.
LONGEST_SILENCE_S, _QUIET_STAY_S, _STILL_THERE_M = 900.0, 45.0, 200.0
_GOALS_LAST_S = 600.0
_FIXES_AT_ONCE, _SHORTEST_GAP_S, _TO_THE_DOOR_S = 1000, 25.0, 90.0


@dataclass(frozen=True)
class Belief:
    """What is believed at one time. A goal is a position in `Routines.goals`."""

    time_s: float
    lat: float
    lon: float
    radius_m: float  # The root mean square of the position's error
    has_fix: bool
    mode: str  # "foot", "bus", the vehicle's mode, "stay" at a goal, or "unknown" off the map
    goal: int | None  # The likeliest
    goal_chances: Floats  # They leave over the chance of going anywhere else
    bayes_factor: float
    alarm: Alarm | None
    ahead: Ahead


class Follower:
    """Give it one person's fixes in order of time."""

    def __init__(self, routines: Routines, ground: Ground) -> None:
        self._habits = habits = Habits(routines, ground)
        self._next_goal = NextGoal(routines)
        self._told_goal: int | None = None
        aimless, rng = Habits(Routines(motion=routines.motion), ground), np.random.default_rng(0)
        self._routine = Tracker(
            habits, habits.rates(np.ones((habits.goals + 1, habits.goals))), rng
        )
        self._aimless = Tracker(aimless, aimless.rates(np.zeros((1, 0))), rng)
        self._ahead = RouteAhead(habits)
        self._modes = ["foot", "bus", ground.vehicle, "stay", "unknown"]
        self._mode = habits.states.means.copy()
        self._mode[FIRST_STAY : FIRST_STAY + habits.goals] = self._modes.index("stay")
        self._mode[LOST] = self._modes.index("unknown")
        self._belief: Belief | None = None
        self._staying_at: Floats | None = None
        self._last_fix_s = self._goals_from_s = -math.inf
        self._origin, self._watch = UNKNOWN, Watch()

    def expect(self, goal: int | None) -> None:
        """Be told the next goal, before setting off. Heading for another is then a mistake too."""
        if goal is not None and not 0 <= goal < self._habits.goals:
            raise InputError(f"There are only {self._habits.goals} goals.")
        self._told_goal, self._goals_from_s = goal, -math.inf

    def update(
        self, time_s: float, lat: float, lon: float, accuracy_m: float | None = None
    ) -> Belief:
        """Take in a fix, whose time is in seconds since 1970."""
        self._check_time(time_s)
        points, accuracy = points_of([(lat, lon)]), np.array([accuracy_m], np.float64)
        if self._belief and (accuracy[0] > LARGEST_RADIUS_M or lat == lon == 0):
            return self.predict(time_s)
        (fix,) = prepare(self._habits.ground, points, accuracy.clip(max=LARGEST_RADIUS_M))
        return self._take(time_s, fix)

    def replay(self, fixes: Fixes, *, through_gaps: bool = False) -> Iterator[Belief]:
        """A belief for each usable fix of a log, as `update` would give it.

        `through_gaps` adds one every 10 s where the fixes stop on the way.
        """
        log = timeline(fixes)
        next_s = np.append(log.time_s[1:], np.inf)
        for first in range(0, len(log.lat), _FIXES_AT_ONCE):
            some = log.take(rows := slice(first, first + _FIXES_AT_ONCE))
            points, accuracy_m = to_space(some.lat, some.lon), some.accuracy_m.astype(np.float64)
            self._check_time(float(some.time_s[0]))
            ready = prepare(self._habits.ground, points, accuracy_m)
            for time_s, until_s, fix in zip(some.time_s.tolist(), next_s[rows], ready, strict=True):
                yield self._take(time_s, fix)
                if through_gaps and until_s - time_s > _SHORTEST_GAP_S and self._staying_at is None:
                    # A long silence is mostly that of a building, which a short while will reach.
                    is_long = until_s - time_s > LONGEST_SILENCE_S
                    last_s = time_s + _TO_THE_DOOR_S if is_long else until_s - LONGEST_STEP_S / 2
                    unseen_s = np.arange(time_s + LONGEST_STEP_S, last_s, LONGEST_STEP_S)
                    yield from map(self.predict, unseen_s.tolist())

    def _take(self, time_s: float, fix: Fix) -> Belief:
        self._expect_goals(time_s)
        silence_s, stay = time_s - self._last_fix_s, self._staying_at
        is_still_there = stay is not None and lengths(fix.seen.point - stay) < _STILL_THERE_M
        if silence_s > (_QUIET_STAY_S if is_still_there else LONGEST_SILENCE_S):
            self._routine.start(time_s, fix)
            self._aimless.start(time_s, fix)
            self._watch.clear()
        else:
            log_ratio = self._aimless.go_on(time_s, fix) - self._routine.go_on(time_s, fix)
            self._watch.weigh(log_ratio, silence_s)
        self._last_fix_s = time_s
        belief = self._believe(time_s)
        self._staying_at = fix.seen.point if belief.mode == "stay" else None
        return belief

    def predict(self, time_s: float) -> Belief:
        """Carry on without a fix, for up to `LONGEST_SILENCE_S` after the last one."""
        self._check_time(time_s)
        if self._belief is None:
            raise InputError("Nothing can be predicted before the first fix.")
        until_s = min(time_s, self._last_fix_s + LONGEST_SILENCE_S)
        if until_s > self._belief.time_s:
            self._expect_goals(until_s)
            self._routine.go_on(until_s)
            self._aimless.go_on(until_s)
        return self._believe(time_s)

    def _check_time(self, time_s: float) -> None:
        if not math.isfinite(time_s) or (self._belief and time_s < self._belief.time_s):
            raise InputError(f"The time {time_s} is not a number, or is before the last one.")

    def _expect_goals(self, time_s: float) -> None:
        if time_s - self._goals_from_s > _GOALS_LAST_S:
            self._goals_from_s, goals = time_s, range(self._habits.goals)
            chances = np.array(
                [self._next_goal.chances(origin, time_s) for origin in (*goals, self._origin)]
            )
            if self._told_goal is not None:
                chances[:] = np.array(goals) == self._told_goal
            self._routine.rates = self._habits.rates(chances)

    def _believe(self, time_s: float) -> Belief:
        habits, particles = self._habits, self._routine.particles
        weight, state = particles["weight"], particles["state"]
        mode = self._modes[np.bincount(self._mode[state], weight).argmax()]
        goal_of = habits.states.goal[state]
        chances = np.bincount(goal_of + 1, weight, habits.goals + 1)[1:].astype(np.float64)
        goal = int(chances.argmax()) if chances.any() else None
        best = particles[(weight * (goal_of == (UNKNOWN if goal is None else goal))).argmax()]
        points = positions(habits.ground.graph, particles)
        mean = weight @ points
        lon, lat = to_lon_lat(mean[None])[0].tolist()
        if mode == "stay" and goal is not None:
            self._arrive(goal)
        is_known_way = bool(weight @ habits.are_on_known_ways(particles) > 0.5)
        now = Situation(mode, mean, habits.states.centre[best["state"]], is_known_way)
        self._belief = Belief(
            time_s=time_s,
            lat=lat,
            lon=lon,
            radius_m=math.sqrt(weight @ (lengths(points - mean) ** 2 + particles["variance"])),
            has_fix=time_s == self._last_fix_s,
            mode=mode,
            goal=goal,
            goal_chances=chances,
            alarm=self._watch.alarm(now),
            bayes_factor=self._watch.bayes_factor,
            ahead=NOTHING_AHEAD if goal is None or mode == "stay" else self._ahead.of(best),
        )
        return self._belief

    def _arrive(self, goal: int) -> None:
        if goal != self._origin:
            self._origin = goal
            self.expect(None if goal == self._told_goal else self._told_goal)
