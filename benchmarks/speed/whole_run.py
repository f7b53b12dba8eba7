"""A whole private San Francisco run through the command: on one core, on two, and against OSRM."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import trodden
from benchmarks.figures import DATA, record
from benchmarks.peers.matching import MATCHING_RADIUS_M
from benchmarks.peers.routers import Osrm
from trodden.config import Config
from trodden.maps import open_map
from trodden_client.irl.alternatives import chosen_trips
from trodden_server.irl.outer_loop import TRIPS_FOR_FEATURES
from trodden_sim.population import read_trips

CITY = DATA / "san-francisco"
PAIR = ["--from", "37.776,-122.417", "--to", "37.795,-122.394"]
MATCHED, STARTS = 1000, 7


def cpu_of(work):
    """The CPU time of the processes that some work runs."""
    before = os.times()
    work()
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def trips_used():
    """How many different trips the rounds of a run at epsilon 1 look at."""
    config, roads = Config(), open_map(CITY / "roads.osm.pbf").roads
    wanted = [config.method.trips_per_person] * config.rounds
    wanted[: config.feature_rounds] = [TRIPS_FOR_FEATURES] * config.feature_rounds
    return sum(
        len({trip for loop, n in enumerate(wanted) for trip in chosen_trips(trips.size, n, loop)})
        for trips in read_trips(CITY / "train.parquet", roads, config)
    )


def matching():
    """OSRM's CPU time for one trip, less that of starting up, and its share of steps matched."""
    fixes = pd.read_parquet(CITY / "train.parquet")
    drawn = np.random.default_rng(0).choice(fixes["trip"].unique(), MATCHED, replace=False)
    fixes = fixes[fixes["trip"].isin(drawn)]
    fixes["time"] = (fixes["time"] - fixes["time"].min()).dt.total_seconds()
    osrm, found = Osrm(CITY / "roads.osm.pbf"), []
    trips = fixes.assign(radius_m=MATCHING_RADIUS_M).groupby("trip")
    traces = [rows[["lon", "lat", "time", "radius_m"]].to_numpy() for _, rows in trips]
    cpu_s = cpu_of(lambda: found.extend(osrm.match(traces))) - cpu_of(lambda: osrm.match([]))
    steps = sum(len(legs) for pieces in found for legs in pieces)
    return cpu_s / MATCHED, steps / (len(fixes) - MATCHED)


def main():
    used, (each_s, share) = trips_used(), matching()
    inputs = ["--map", CITY / "roads.osm.pbf", "--tracks", CITY / "train.parquet"]
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        (two_s, cpu_s, *_), (one_s, *_) = (
            trodden("simulate", *inputs, "--out", run, cores=cores) for cores in (2, 1)
        )
        for name, words in (("help", ["--help"]), ("route", ["route", run, *PAIR])):
            record(
                f"{name}_seconds",
                np.median([trodden(*words, cores=2).wall_s for _ in range(STARTS)]),
                f"Wall time of `trodden {words[0]}` as a new process, the median of {STARTS}.",
            )
    record(
        "two_cores_vs_one",
        one_s / two_s,
        f"Wall time of `trodden simulate` on San Francisco at epsilon 1, start-up and report "
        f"included: {one_s:.0f} s on one core and {two_s:.0f} s on two.",
    )
    record(
        "training_vs_osrm_match",
        used * each_s / cpu_s,
        f"That run took {cpu_s:.0f} s of CPU on two cores and used {used:,} different trips. OSRM "
        f"matched {share:.0%} of the steps of {MATCHED:,} random ones, at the rivals' radius of "
        f"{MATCHING_RADIUS_M:g} m. That makes {used * each_s:.0f} s for the trips used.",
    )


if __name__ == "__main__":
    main()
