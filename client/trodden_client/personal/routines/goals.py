"""Which goal comes next, from the last one and the time.

It is a mixture of several views of the past journeys, from the narrowest (from this goal, on this
day of the week, at about this time) to the widest (any goal is as likely). EM weighs the views by
how well each predicts a journey from all the others.
"""

import numpy as np

from trodden.arrays import Floats, Ints
from trodden_client.personal.routines.model import Routines

UNKNOWN = -1
_DAY_S = 86_400
_NEAR_IN_TIME_S = 4500.0
# Of the latest journeys, so many are remembered and so many weigh the views.
_MOST_JOURNEYS, _MOST_TRIALS = 5000, 400
_ITERATIONS = 30
# No goal is ruled out, so that a filter can still find it.
_LEAST_UNIFORM = 0.01


class NextGoal:
    """Days and hours are those of the sun, so no time zone is needed."""

    def __init__(self, routines: Routines) -> None:
        self._goals = len(routines.goals)
        self._ahead_of_utc_s = routines.places[0].lon / 360 * _DAY_S if self._goals else 0.0
        origin, goal, self._time_s = np.reshape(routines.journeys[-_MOST_JOURNEYS:], (-1, 3)).T
        self._origin, self._goal = origin.astype(np.int64), goal.astype(np.int64)
        self._mixture = self._fitted()

    def chances(self, origin: int, time_s: float) -> Floats:
        """Of each goal, for a journey that begins now. The origin may be `UNKNOWN`."""
        views = self._views(origin, time_s, np.ones(len(self._goal)))
        odds = self._mixture @ views
        return np.asarray(odds / max(odds.sum(), 1e-300))

    def _views(self, origin: int, time_s: float, counts: Floats) -> Floats:
        """Shape (views, goals). A view with few journeys in it says little, and sums to less."""
        apart_s = (self._time_s - time_s + _DAY_S / 2) % _DAY_S - _DAY_S / 2
        at_hour = counts * np.exp(-0.5 * (apart_s / _NEAR_IN_TIME_S) ** 2)
        day, today = self._weekday(self._time_s), self._weekday(np.array(time_s))
        on_day, on_such_a_day = at_hour * (day == today), at_hour * ((day > 4) == (today > 4))
        from_here = self._origin == origin
        views = on_day * from_here, on_such_a_day * from_here, counts * from_here
        odds = np.array(
            [
                np.bincount(self._goal, view, self._goals)
                for view in (*views, on_day, on_such_a_day, counts)
            ]
            + [np.ones(self._goals)]
        )
        odds[:, np.arange(self._goals) == origin] = 0.0
        return np.asarray(odds / (odds.sum(axis=1, keepdims=True) + 0.5))

    def _weekday(self, time_s: Floats) -> Ints:
        """Monday is 0, and a day ends at 3 in the morning. 1970 began on a Thursday."""
        days = (time_s + self._ahead_of_utc_s - _DAY_S / 8) // _DAY_S
        return np.asarray((days + 3) % 7, np.int64)

    def _fitted(self) -> Floats:
        everyone = np.arange(len(self._goal))
        views = len(self._views(UNKNOWN, 0.0, everyone * 0.0))
        said = np.reshape(
            [
                self._views(self._origin[one], self._time_s[one], 1.0 * (everyone != one))[
                    :, self._goal[one]
                ]
                for one in everyone[-_MOST_TRIALS:]
            ],
            (-1, views),
        )
        mixture = np.full(views, 1 / views)
        for _ in range(_ITERATIONS):
            credit = said * mixture / np.maximum(said @ mixture, 1e-300)[:, None]
            mixture = (credit.sum(axis=0) + 1) / (credit.sum() + views)
        mixture[-1] += _LEAST_UNIFORM
        return mixture
