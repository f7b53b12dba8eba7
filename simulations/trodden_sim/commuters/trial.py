"""Learn a simulated person's routines from their first days, and follow the days after."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pandas as pd

from trodden.arrays import Bools, Floats
from trodden.roads.sphere import lengths, to_space
from trodden_client.personal.routines import Follower, Ground, Routines, learn_routines
from trodden_client.personal.routines.alarms import ALARM_AT
from trodden_client.tracks.fixes import Fixes, make_fixes
from trodden_sim.commuters.days import ELSEWHERE
from trodden_sim.commuters.life import Life

SHARES = 0, 25, 50, 75
FLAGGED_WITHIN = pd.Timedelta(minutes=2)
_RIGHT_GOAL_M = 100.0


class RoutinesTrial(NamedTuple):
    """The test days, beside their truth.

    `fixes` are those of trips, with `is_mode_right`, `error_m` and the raw `fix_error_m`. `trips`
    have `right_at_N` for each of `SHARES` of their time, `is_ordinary`, `has_alarm`, and for a
    mistake `is_flagged` in time and the `alarm` that was given.
    """

    routines: Routines
    fixes: pd.DataFrame
    trips: pd.DataFrame


def fixes_of(table: pd.DataFrame) -> Fixes:
    """Of rows of `Life.fixes`."""
    time_s = (table["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return make_fixes(table["lat"], table["lon"], time_s=time_s, accuracy_m=table["accuracy"])


def first_test_trip(life: Life, training_days: int) -> int:
    """The first trip of the day after the training days."""
    until = life.trips["depart"].iloc[0] + pd.Timedelta(days=training_days, hours=-5)
    return int((life.trips["depart"] < until).sum())


def learn_from(ground: Ground, life: Life, training_days: int = 30) -> Routines:
    """The learner sees only the fixes."""
    return learn_routines(ground, fixes_of(life.fixes[~_is_test(life, training_days)]))


def try_routines(
    routines: Routines,
    ground: Ground,
    life: Life,
    training_days: int = 30,
    alarm_at: float = ALARM_AT,
) -> RoutinesTrial:
    """The follower sees only the later fixes."""
    trips = life.trips.iloc[first_test_trip(life, training_days) :].copy()
    is_test = _is_test(life, training_days)
    tested, truth = life.fixes[is_test], life.truth[is_test]
    beliefs = Follower(routines, ground, alarm_at).replay(fixes_of(tested))
    columns = ["lat", "lon", "mode", "goal", "next_goal", "alarm", "bayes_factor"]
    said = pd.DataFrame(map(attrgetter(*columns), beliefs), tested.index, columns)
    fixes = truth[["trip", "mode"]].assign(
        time=tested["time"],
        said_mode=said["mode"],
        bayes_factor=said["bayes_factor"],
        is_mode_right=said["mode"].replace("stay", "foot") == truth["mode"],
        error_m=lengths(_points(said) - _points(truth)),
        fix_error_m=lengths(_points(tested) - _points(truth)),
        goal=said["goal"].fillna(-1).astype(int),
        next_goal=said["next_goal"].fillna(-1).astype(int),
        alarm=said["alarm"].fillna(""),
    )[truth["trip"] >= 0]
    return RoutinesTrial(routines, fixes, _judged(trips, fixes, routines.centres()))


def _is_test(life: Life, training_days: int) -> Bools:
    depart = life.trips["depart"].iloc[first_test_trip(life, training_days)]
    return np.asarray(life.fixes["time"] >= depart - pd.Timedelta(hours=1))


def _points(table: pd.DataFrame, prefix: str = "") -> Floats:
    return to_space(table[f"{prefix}lat"].to_numpy(), table[f"{prefix}lon"].to_numpy())


def _judged(trips: pd.DataFrame, fixes: pd.DataFrame, centres: Floats) -> pd.DataFrame:
    of_trip, true_goal = trips.loc[fixes["trip"]].set_axis(fixes.index), _points(trips, "goal_")
    elapsed = (fixes["time"] - of_trip["depart"]) / (of_trip["arrive"] - of_trip["depart"])
    # While they still seem to be at the origin, the guess is the goal that should come next.
    has_left = fixes["said_mode"].ne("stay").groupby(fixes["trip"]).cummax()
    guess = fixes["goal"].where(has_left, fixes["next_goal"])
    for share in SHARES:
        goal = guess[100 * elapsed <= share].groupby(fixes["trip"]).last()
        goal = goal.reindex(trips.index, fill_value=-1)
        away_m = lengths(centres[goal] - true_goal)
        trips[f"right_at_{share}"] = (goal >= 0) & (away_m <= _RIGHT_GOAL_M)
    since = fixes["time"] - of_trip["error_time"]
    alarms = fixes["alarm"] != ""
    # An alarm that was already sounding does not count as a catch.
    is_new = alarms & ~alarms.shift(fill_value=False)
    caught = fixes[is_new & since.between(pd.Timedelta(0), FLAGGED_WITHIN)].groupby("trip")
    is_new_place = np.any(trips[["origin", "goal"]] == ELSEWHERE, axis=1)
    return trips.assign(
        is_ordinary=(trips["error"] == "") & ~is_new_place,
        has_alarm=alarms.groupby(fixes["trip"]).any(),
        is_flagged=trips.index.isin(caught.size().index),
        alarm=caught["alarm"].first(),
    )
