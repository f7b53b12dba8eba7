"""Routines of simulated people: learned from 30 days, and tested on the next 30."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.figures import DATA, record
from benchmarks.quality.personal import goal_rivals
from trodden.maps import open_map
from trodden.roads.sphere import lengths, to_space
from trodden_client.personal.routines import Follower, Ground
from trodden_sim import Config, TooFewPeopleWarning, Travellers, simulate, write_town
from trodden_sim.commuters import TOWN_BLOCKS, Commuter, simulate_life
from trodden_sim.commuters.trial import SHARES, first_test_trip, fixes_of, learn_from, try_routines
from trodden_sim.synthetic.travellers import simulate_people

PEOPLE_ON_EACH_MAP, TRAINING_DAYS, UNSEEN_S, TIMED_TRIPS = 3, 30, 60, 20
KEEN_ALARM = 8
METHOD = (
    f"{PEOPLE_ON_EACH_MAP} simulated people on each of a generated town, Porto, San Francisco and "
    "Malta; a fix every 5 s; trained on 30 days and tested on the next 30; road costs learned at "
    "epsilon 1 from other simulated people"
)
warnings.simplefilter("ignore", TooFewPeopleWarning)


def learned_ground(maps):
    people = Travellers(people=400, trips=4)
    runs = (
        simulate(each, simulate_people(each, people), Config(streets=False, rounds=6, seed=0)).run
        for each in maps
    )
    return Ground(*(run.planner for run in runs))


def stream(routines, ground, life, first_test):
    """Fixes a second through `update`, and errors after a minute without signal in mid-trip."""
    follower, fixes, errors, count, spent_s = (
        Follower(routines, ground),
        fixes_of(life.fixes),
        [],
        0,
        0,
    )
    truth = to_space(life.truth["lat"].to_numpy(), life.truth["lon"].to_numpy())
    for trip in range(first_test, first_test + TIMED_TRIPS):
        rows = np.flatnonzero(life.truth["trip"] == trip)
        seen, later = np.split(rows, [len(rows) // 2])
        began = time.process_time()
        for row in seen.tolist():
            follower.update(
                fixes.time_s[row], fixes.lat[row], fixes.lon[row], fixes.accuracy_m[row]
            )
        count, spent_s = count + len(seen), spent_s + time.process_time() - began
        for row in later[fixes.time_s[later] == fixes.time_s[seen[-1]] + UNSEEN_S]:
            belief = follower.predict(fixes.time_s[row])
            last, before = (to_space(fixes.lat[at], fixes.lon[at]) for at in seen[[-1, -4]])
            ahead = (last - before) * UNSEEN_S / np.diff(fixes.time_s[seen[[-4, -1]]])
            guesses = np.array([to_space(belief.lat, belief.lon), last, last + ahead])
            errors.append(lengths(guesses - truth[row]))
    return count / spent_s, errors


def one_person(ground, life):
    first_test, began = first_test_trip(life, TRAINING_DAYS), time.process_time()
    routines = learn_from(ground, life)
    learning_s = time.process_time() - began
    _, fixes, trips = try_routines(routines, ground, life)
    keen = try_routines(routines, ground, life, alarm_at=KEEN_ALARM).trips
    for name in ("most_frequent", "second_order"):
        trips[name] = getattr(goal_rivals, name)(life.trips, first_test) == trips["goal"]
    for share, guesses in goal_rivals.flat(ground, life, first_test).items():
        trips[f"flat_{share}"] = guesses == trips["goal"]
    trips = trips.assign(keen_flagged=keen["is_flagged"], keen_alarm=keen["has_alarm"])
    speed, errors = stream(routines, ground, life, first_test)
    print(
        f"  half-way {trips['right_at_50'].mean():.2f}, modes {fixes['is_mode_right'].mean():.2f}, "
        f"{speed:.0f} fixes/s, learning {learning_s:.0f} s",
        flush=True,
    )
    return trips, fixes, speed, errors, learning_s


def main(folder):
    files = [write_town(folder / "town.osm.pbf", TOWN_BLOCKS, seed=1)]
    files += [DATA / city / "roads.osm.pbf" for city in ("porto", "san-francisco")]
    results = []
    for file in [*files, DATA / "maps" / "malta.osm.pbf"]:
        print(file.parent.name, file.name)
        maps = open_map(file), open_map(file, "foot")
        ground = learned_ground(maps)
        for _ in range(PEOPLE_ON_EACH_MAP):
            results.append(one_person(ground, simulate_life(*maps, Commuter(seed=len(results)))))
    each_trips, fixes, speeds, errors, learning_s = zip(*results, strict=True)
    trips, fixes = pd.concat(each_trips), pd.concat(fixes)
    halfway = [each["right_at_50"].mean() for each in each_trips]
    by_share = {
        name: "/".join(f"{trips[f'{column}_{share}'].mean():.2f}" for share in SHARES)
        for name, column in (("ours", "right_at"), ("flat", "flat"))
    }
    record(
        "goal_accuracy_halfway",
        trips["right_at_50"].mean(),
        f"{METHOD}. {len(trips)} trips; by person {min(halfway):.2f} to {max(halfway):.2f}. At "
        f"0/25/50/75% of a trip's time: ours {by_share['ours']}, flat model {by_share['flat']}, "
        f"second-order Markov {trips['second_order'].mean():.2f}, most frequent goal "
        f"{trips['most_frequent'].mean():.2f}",
    )
    by_mode = fixes.groupby("mode")["is_mode_right"].mean().round(2).to_dict()
    ours, standing, straight = np.concatenate(errors).mean(axis=0)
    record(
        "mode_accuracy",
        fixes["is_mode_right"].mean(),
        f"{METHOD}. {len(fixes)} fixes of trips, as each came; {by_mode}. Mean error of position "
        f"{fixes['error_m'].mean():.1f} m, and of the fixes {fixes['fix_error_m'].mean():.1f} m. "
        f"After {UNSEEN_S} s without signal {ours:.0f} m, against {standing:.0f} for the last fix "
        f"and {straight:.0f} for constant velocity",
    )
    wrong, ordinary = trips[trips["error"] != ""], trips[trips["is_ordinary"]]
    by_kind = wrong.groupby("error")["is_flagged"].agg(["sum", "size"]).to_dict("index")
    named = wrong[wrong["is_flagged"]]
    record(
        "mistakes_flagged",
        wrong["is_flagged"].mean(),
        f"{METHOD}. Within two minutes: {by_kind}; named rightly "
        f"{(named['alarm'] == named['error']).mean():.2f}; an alarm at any time of the trip "
        f"{wrong['has_alarm'].mean():.2f}; within two minutes at a factor of {KEEN_ALARM} "
        f"{wrong['keen_flagged'].mean():.2f}",
    )
    record(
        "false_alarms",
        ordinary["has_alarm"].mean(),
        f"{METHOD}. The share of {len(ordinary)} ordinary trips with any alarm; "
        f"at a factor of {KEEN_ALARM} {ordinary['keen_alarm'].mean():.3f}",
    )
    record(
        "following_fixes_per_second",
        min(speeds),
        f"{METHOD}. `Follower.update` with both filters, by CPU time, for the slowest person; the "
        f"median is {np.median(speeds):.0f}. Learning takes {np.median(learning_s):.0f} s",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
