"""Follow a person fix by fix: where they are, how they travel, where to, and whether they err.

Two filters run side by side, one with the routines and one without. The Bayes factor is how much
better the second has predicted the fixes, over the recent stretch that favours it most.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trodden.arrays import Floats
from trodden.errors import InputError
from trodden.planner import points_of
from trodden.roads.sphere import lengths, to_lon_lat, to_space
from trodden_client.personal.routines.ahead import NOTHING_AHEAD, Ahead, RouteAhead
from trodden_client.personal.routines.goals import UNKNOWN, NextGoal
from trodden_client.personal.routines.ground import Ground
from trodden_client.personal.routines.journeys import timeline
from trodden_client.personal.routines.model import Means, Routines
from trodden_client.personal.routines.particles import positions
from trodden_client.personal.routines.states import FIRST_STAY, LOST, Habits
from trodden_client.personal.routines.tracker import LONGEST_STEP_S, Fix, Tracker, prepare
from trodden_client.tracks.fixes import Fixes
from trodden_client.tracks.order import LARGEST_RADIUS_M

ALARM_AT = 150.0
# The factor is capped, so that an alarm ends soon after the routine is taken up again.
LARGEST_FACTOR, _ALL_CLEAR_AT = 1e5, 5.0
# After a longer silence the filters begin anew. During a stay they lose nothing by doing so sooner.
LONGEST_SILENCE_S, _QUIET_STAY_S, _STILL_THERE_M = 900.0, 45.0, 200.0
_GOALS_LAST_S = 600.0
_NEAR_STOP_M = 400.0
_FIXES_AT_ONCE, _SHORTEST_GAP_S = 1000, 25.0
_FADING = 0.005

Alarm = Literal["wrong_turn", "missed_stop"]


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
        self._origin, self._usual_state, self._log_factor = UNKNOWN, int(Means.FOOT), 0.0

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

        `through_gaps` adds one every 10 s while the signal is lost on the way.
        """
        log = timeline(fixes)
        for first in range(0, len(log.lat), _FIXES_AT_ONCE):
            some = log.take(slice(first, first + _FIXES_AT_ONCE))
            points, accuracy_m = to_space(some.lat, some.lon), some.accuracy_m.astype(np.float64)
            self._check_time(float(some.time_s[0]))
            ready = prepare(self._habits.ground, points, accuracy_m)
            for time_s, fix in zip(some.time_s.tolist(), ready, strict=True):
                is_lost = _SHORTEST_GAP_S < time_s - self._last_fix_s <= LONGEST_SILENCE_S
                if through_gaps and is_lost and self._staying_at is None:
                    between_s = np.arange(
                        self._last_fix_s, time_s - LONGEST_STEP_S / 2, LONGEST_STEP_S
                    )
                    yield from map(self.predict, between_s[1:].tolist())
                yield self._take(time_s, fix)

    def _take(self, time_s: float, fix: Fix) -> Belief:
        self._expect_goals(time_s)
        silence_s, stay = time_s - self._last_fix_s, self._staying_at
        is_still_there = stay is not None and lengths(fix.seen.point - stay) < _STILL_THERE_M
        if silence_s > (_QUIET_STAY_S if is_still_there else LONGEST_SILENCE_S):
            self._routine.start(time_s, fix)
            self._aimless.start(time_s, fix)
            self._log_factor = 0.0
        else:
            self._log_factor -= _FADING * silence_s
            self._log_factor += self._aimless.go_on(time_s, fix) - self._routine.go_on(time_s, fix)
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

    def _expect_goals(self, time_s: float, *, is_due: bool = False) -> None:
        if is_due or time_s - self._goals_from_s > _GOALS_LAST_S:
            self._goals_from_s, goals = time_s, range(self._habits.goals)
            chances = np.array(
                [self._next_goal.chances(origin, time_s) for origin in (*goals, self._origin)]
            )
            if self._told_goal is not None:
                chances[:] = np.array(goals) == self._told_goal
            self._routine.rates = self._habits.rates(chances)

    def _believe(self, time_s: float) -> Belief:
        states, particles = self._habits.states, self._routine.particles
        chances, weight = self._routine.chances(), particles["weight"]
        mode = self._modes[np.bincount(self._mode, chances).argmax()]
        goal_chances = np.bincount(states.goal + 1, chances, self._habits.goals + 1)
        goal = int(goal_chances[1:].argmax()) if goal_chances[1:].any() else None
        points = positions(self._habits.ground.graph, particles)
        best = int(weight.argmax())
        mean = weight @ points
        scatter = weight @ (lengths(points - mean) ** 2 + particles["variance"])
        lon, lat = to_lon_lat(mean[None])[0].tolist()
        ahead = NOTHING_AHEAD
        if goal is not None and mode != "stay":
            best = int((weight * (states.goal[particles["state"]] == goal)).argmax())
            ahead = self._ahead.of(particles[best])
        if mode == "stay" and goal is not None and goal != self._origin:
            self._origin, self._told_goal = (
                goal,
                None if goal == self._told_goal else self._told_goal,
            )
            self._expect_goals(time_s, is_due=True)
        alarm = self._alarm(int(particles["state"][best]), mean)
        self._belief = Belief(
            time_s=time_s,
            lat=lat,
            lon=lon,
            radius_m=math.sqrt(scatter),
            has_fix=time_s == self._last_fix_s,
            mode=mode,
            goal=goal,
            goal_chances=goal_chances[1:].astype(np.float64),
            bayes_factor=math.exp(self._log_factor),
            alarm=alarm,
            ahead=ahead,
        )
        return self._belief

    def _alarm(self, state: int, point: Floats) -> Alarm | None:
        last, states = self._belief, self._habits.states
        # The routines do not say just when a stay ends, so setting off is no mistake.
        if last is None or last.mode == "stay":
            self._log_factor = 0.0
        self._log_factor = min(max(self._log_factor, 0.0), math.log(LARGEST_FACTOR))
        factor = math.exp(self._log_factor)
        if factor < _ALL_CLEAR_AT:
            self._usual_state = state
            return None
        if last and last.alarm:
            return last.alarm
        if factor < ALARM_AT:
            return None
        was = self._usual_state
        is_near = lengths(states.centre[was] - point) < _NEAR_STOP_M
        return "missed_stop" if states.means[was] == Means.BUS and is_near else "wrong_turn"
