"""Other ways to route real taxis, scored on the same test cabs as `route_quality`.

None of them has any privacy. The learners choose their settings on training cabs alone.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.figures import DATA, SHARED, record
from benchmarks.peers.heat_map import fit_heat_map
from benchmarks.peers.matching import MATCHING_RADIUS_M, match_tracks
from benchmarks.peers.max_entropy import fit_max_entropy
from benchmarks.peers.path_size_logit import PERTURBATIONS, fit_path_size_logit
from benchmarks.peers.routers import Osrm, Valhalla, version
from benchmarks.quality.scoring import Judge, like_test_trips, sample_trips
from trodden.maps import open_map
from trodden.planner import Planner

MOST_TRIPS = 20_000
# The taxis report no accuracy. On training cabs, 10 m and 15 m take longer and learn no more.
TUNING_SHARE_OF_CABS = 0.25
TUNING_ROUTES, TUNING_TRIPS = 3000, 1500

# Each learner, what it is, and the settings that it may choose from.
LEARNERS = {
    "heat_map": (
        fit_heat_map,
        "The starting profile with each edge made cheaper by its count of trips",
        {"power": [0.1, 0.2, 0.3, 0.5, 0.8, 1.2], "floor": [0.01, 0.1, 0.3, 1, 3]},
    ),
    "path_size_logit": (
        fit_path_size_logit,
        (
            "Path-size logit on our edge and turn features, by maximum likelihood over a fixed "
            f"choice set from {PERTURBATIONS} perturbations of the starting profile"
        ),
        {"spread": [0.3, 0.5], "least_overlap": [0, 0.5, 0.8], "ridge": [1, 30]},
    ),
    "max_entropy": (
        fit_max_entropy,
        "Maximum-entropy IRL (recursive logit over all paths) on our edge and turn features",
        {"temperature_s": [7, 11, 15], "most_detour": [1.15, 1.5]},
    ),
}


def report(city, rival, lines, method):
    """Score a line for each of the city's pairs, in their order."""
    features = [
        {"properties": {"id": trip}, "geometry": {"coordinates": line.tolist()}}
        for trip, line in zip(pd.read_csv(city / "pairs.csv")["id"], lines, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        routes = Path(folder) / "routes.geojson"
        routes.write_text(json.dumps({"features": features}))
        scorer = [sys.executable, SHARED / "score.py", city / "test.parquet", routes]
        scores = json.loads(subprocess.check_output(scorer))
    for figure in ("cover", "match90"):
        record(
            f"{city.name.replace('-', '_')}_{rival}_{figure}",
            scores[figure],
            f"{method} Scored on the test cabs by score.py; {scores['routed']} of "
            f"{scores['trips']} trips were routed.",
        )


def learn(city, compiled, osrm):
    """Each learner's name, costs and method."""
    rng = np.random.default_rng(0)
    everything = pd.read_parquet(city / "train.parquet")
    tracks = sample_trips(like_test_trips(compiled.roads, everything), MOST_TRIPS, rng)
    observed, trip = match_tracks(osrm, compiled.roads, tracks, MATCHING_RADIUS_M)

    cabs = rng.permutation(tracks["user"].unique())
    held_out = tracks[tracks["user"].isin(cabs[: round(TUNING_SHARE_OF_CABS * len(cabs))])]
    judge = Judge(compiled, sample_trips(held_out, TUNING_TRIPS, rng))
    of_other_cabs = np.flatnonzero(~np.isin(trip, held_out["trip"]))
    for_tuning = observed.take(rng.permutation(of_other_cabs)[:TUNING_ROUTES])

    for name, (fit, description, grid) in LEARNERS.items():
        settings = judge.best_settings(fit, for_tuning, grid)
        method = (
            f"{description}; no privacy. Learned from {tracks['trip'].nunique()} of the "
            f"{everything['trip'].nunique()} training trips, filtered like the test trips and "
            f"map-matched by OSRM. Routes are the cheapest under the learned costs. The settings "
            f"{settings} were the best of {grid} on held-out training cabs."
        )
        yield name, fit(compiled, observed, **settings), method


def measure(city):
    osm, pairs = city / "roads.osm.pbf", pd.read_csv(city / "pairs.csv")
    ends = [pairs[[f"{end}_lat", f"{end}_lon"]].to_numpy() for end in ("from", "to")]
    osrm, compiled = Osrm(osm), open_map(osm)
    method = f"OSRM {version('osrm-bindings')} with its car profile, MLD."
    report(city, "osrm", osrm.routes(*ends), method)
    method = f"Valhalla {version('pyvalhalla')} with its auto costing and default options."
    report(city, "valhalla", Valhalla(osm).routes(*ends), method)
    for name, costs, method in learn(city, compiled, osrm):
        routes = Planner(compiled, costs).routes(*ends)
        report(city, name, [route.lon_lat for route in routes], method)


if __name__ == "__main__":
    measure(DATA / "san-francisco")
    measure(DATA / "porto")
