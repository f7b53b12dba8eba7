"""Import, train privately and route on large maps, through the commands.

The maps are the Beijing region, and a generated region at a tenth of its size and in full. Name
some of `beijing`, `tenth` and `full` to run only those.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.commands import trodden
from benchmarks.figures import DATA, record
from trodden.run import Run
from trodden_sim import Travellers, write_region
from trodden_sim.synthetic.trial import judge

TOWNS = {"tenth": 240, "full": 2400}
PEOPLE, TRIPS, TRIP_KM, INTERVAL_S = 500, 4, 200, 60


def first_trip(tracks):
    """The places of the first simulated trip's ends."""
    trip = pd.read_parquet(tracks, filters=[("trip", "==", 0)])
    return [f"{fix.lat},{fix.lon}" for fix in (trip.iloc[0], trip.iloc[-1])]


def through_the_commands(map_file, folder):
    people, run = folder / "people", folder / "run"
    tracks = people / "tracks.parquet"
    crowd = "--people", PEOPLE, "--trips", TRIPS, "--trip-km", TRIP_KM, "--interval", INTERVAL_S
    uses = {
        "import": trodden("map", "info", map_file),
        "tracks": trodden("generate", "--map", map_file, "--out", people, *crowd),
        "train": trodden("simulate", "--map", map_file, "--tracks", tracks, "--out", run),
    }
    start, end = first_trip(tracks)
    return uses | {"route": trodden("route", run, "--from", start, "--to", end)}


def measure(name, folder):
    """Gives the edges, and what each command used."""
    os.environ["TRODDEN_CACHE"] = str(folder / "cache")
    map_file = DATA / "maps" / "beijing-region.osm.pbf"
    if name in TOWNS:
        map_file = write_region(folder / "region.osm.pbf", TOWNS[name])
    uses = through_the_commands(map_file, folder)
    run = Run.open(folder / "run")
    assert run.privacy.private
    edges, links = len(run.map.hierarchy.rank), len(run.map.hierarchy.link_head)
    stored = (folder / "run" / "map.npz").stat().st_size
    about = f"{map_file.name}, {edges:,} edges and {links:,} links in {stored / 1e6:,.0f} MB"
    each = ", ".join(f"{job} {use.cpu_s:.1f} s, {use.peak_gb:.2f} GB" for job, use in uses.items())
    peak_gb = max(use.peak_gb for use in uses.values())
    record(f"{name}_map_peak_gb", peak_gb, f"On {about}. CPU time and peak memory: {each}.")
    hidden = json.loads((folder / "people" / "travellers.json").read_text())
    trial = judge(run, Travellers(**hidden))
    record(
        f"{name}_map_gap_closed",
        trial.gap_closed,
        f"{PEOPLE:,} simulated people with {TRIPS} trips each on {about}, at epsilon 1. Mirror "
        f"score on other simulated people: {trial.starting_score:.3f} at the start, "
        f"{trial.learned_score:.3f} learned, {trial.true_score:.3f} under the true costs.",
    )
    return edges, uses


def record_growth(tenth, full):
    growth = {
        (job, unit): getattr(full[1][job], unit) / getattr(use, unit) * tenth[0] / full[0]
        for job, use in tenth[1].items()
        for unit in ("cpu_s", "peak_gb")
    }
    each = ", ".join(f"{job} {unit} {value:.2f}" for (job, unit), value in growth.items())
    record(
        "large_map_growth",
        max(growth.values()),
        f"Use per edge on {full[0]:,} edges over that on {tenth[0]:,}; the worst of: {each}.",
    )


if __name__ == "__main__":
    found = {}
    for name in sys.argv[1:] or ("beijing", *TOWNS):
        with tempfile.TemporaryDirectory() as scratch:
            found[name] = measure(name, Path(scratch))
    if found.keys() >= TOWNS.keys():
        record_growth(found["tenth"], found["full"])
