"""`trodden route` with its explanation on the generated region, under a run that needs no training.

Name a folder to keep the run there, and to use your own cache.
"""

import json
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.commands import trodden
from benchmarks.figures import ROOT, record
from benchmarks.scale.large_maps import TOWNS
from trodden.irl.costs import fastest_costs, starting_costs
from trodden.irl.flows import flows_of
from trodden.irl.street_terms import all_street_terms
from trodden.maps import open_map
from trodden.roads.sphere import to_degrees
from trodden.run import Run
from trodden.travel_times.areas import Areas
from trodden.travel_times.broadcast import PARTS_OF_WEEK, weight_count
from trodden.travel_times.learned import TravelTimes
from trodden_sim import write_region

sys.path.append(str(ROOT / "tests"))
from support.chosen_runs import run_on

TERMS, STARTS = 2500, 7


def chosen_run(compiled):
    """Random times and weights, and as many street terms as training gives, on the busiest ways."""
    roads, rng = compiled.roads, np.random.default_rng(0)
    flows = flows_of(roads, *map(compiled.router, (starting_costs(roads), fastest_costs(roads))))
    every = all_street_terms(roads)
    traffic = np.bincount(every.of_edges(roads)[:, 0], flows.learned, every.size + 1)
    traffic += np.bincount(every.of_turns(roads)[:, 0], flows.turns / 2, every.size + 1)
    terms = every.only(np.sort(np.argsort(-traffic[1:])[:TERMS]))
    times = TravelTimes.of(
        rng.normal(0, 0.1, weight_count(len(roads.profile.weight_names), terms)),
        roads,
        terms,
        timezone="UTC",
        areas=Areas.over(roads),
        travelled=[True] * PARTS_OF_WEEK,
    )
    run = run_on(compiled, times=times)
    model = run.model.with_terms(terms, rng.normal(0, 0.3, terms.size))
    return replace(run, model=model, costs_by_context=model.costs_on(compiled), flows=flows)


def save_run(map_file, folder):
    """Gives the edges, and places in the first town and the last."""
    run = chosen_run(open_map(map_file))
    run.save(folder)
    Run.open(folder).prepare()  # As training does
    segments = run.map.roads.segments
    in_towns = np.flatnonzero(segments.road_class == run.map.roads.names.index("residential"))
    lat, lon = to_degrees(segments.point[segments.first_point[in_towns[[0, -1]]]])
    return len(run.costs.edge_s), [f"{a:.5f},{b:.5f}" for a, b in zip(lat, lon, strict=True)]


def measure(map_file, folder):
    # A command would otherwise begin as a copy of a large process, and count its memory.
    with ProcessPoolExecutor(1) as pool:
        edges, (start, end) = pool.submit(save_run, map_file, folder).result()
    words = "route", folder, "--from", start, "--to", end
    first, *later = (trodden(*words) for _ in range(1 + STARTS))
    assert {each.printed for each in later} == {first.printed}
    found = json.loads(first.printed)
    assert found["explanation"]["reasons"]
    length_km = found["features"][0]["properties"]["distance_m"] / 1000
    usual = sorted(later)[STARTS // 2]
    record(
        "large_route_seconds",
        usual.wall_s,
        f"Wall time of `trodden {' '.join(map(str, words))}` as a new process, the median of "
        f"{STARTS}: {length_km:,.0f} km with its explanation, on {edges:,} edges, in "
        f"{usual.cpu_s:.2f} s of CPU and {usual.peak_gb:.2f} GB. The first took "
        f"{first.wall_s:.1f} s, {first.cpu_s:.1f} s of CPU and {first.peak_gb:.2f} GB.",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if not sys.argv[1:]:
            os.environ["TRODDEN_CACHE"] = scratch
        region = write_region(Path(scratch) / "region.osm.pbf", TOWNS["full"])
        measure(region, Path(sys.argv[1]) if sys.argv[1:] else Path(scratch) / "run")
