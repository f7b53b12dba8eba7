"""The error of durations on the test cabs' trips, given only their ends and departures."""

import json
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks.figures import DATA, record
from benchmarks.peers.routers import Osrm, Valhalla, version
from benchmarks.quality.route_quality import RUNS, train
from benchmarks.quality.scoring import like_test_trips, sample_trips
from benchmarks.quality.travel_times.durations import ends_of, median_error, trips_of
from trodden.maps import open_map

MOST_TRIPS = 50_000


def ours(city, test):
    with tempfile.TemporaryDirectory() as folder:
        scores = train(city, Path(folder), ["--epsilon", "1"])
        features = json.loads((Path(folder) / "routes.geojson").read_text())["features"]
    found = pd.DataFrame(each["properties"] for each in features).set_index("id").loc[test.index]
    is_held = test["duration_s"].between(found["duration_low_s"], found["duration_high_s"])
    return scores | {"error": median_error(test, found["duration_s"]), "range": is_held.mean()}


def rivals(city, test):
    """Each one's name, durations and method."""
    osm = city / "roads.osm.pbf"
    tracks = like_test_trips(open_map(osm).roads, pd.read_parquet(city / "train.parquet"))
    known, osrm = trips_of(sample_trips(tracks, MOST_TRIPS, np.random.default_rng(0))), Osrm(osm)
    known, test = (each.assign(osrm_s=osrm.durations_s(*ends_of(each))) for each in (known, test))
    known = known[known["osrm_s"] > 0]
    excess = np.log(known["duration_s"] / known["osrm_s"])
    fitted = f"fitted to {len(known):,} training trips with no privacy"

    def inputs(trips):
        day, time_s = np.divmod(trips["time_s"], 86_400)
        return trips.drop(columns=["duration_s", "time_s"]).assign(hour=time_s / 3600, day=day % 7)

    trees = HistGradientBoostingRegressor(
        loss="absolute_error",
        learning_rate=0.05,
        max_iter=2000,
        early_stopping=True,
        random_state=0,
    ).fit(inputs(known), excess)
    yield "osrm", test["osrm_s"], f"OSRM {version('osrm-bindings')}, car profile."
    valhalla_s = Valhalla(osm).durations_s(*ends_of(test))
    yield "valhalla", valhalla_s, f"Valhalla {version('pyvalhalla')}, auto costing."
    factor = np.exp(excess.median())
    yield "osrm_scaled", factor * test["osrm_s"], f"OSRM times {factor:.2f}, {fitted}."
    method = f"Gradient boosting on the ends, the hour, the day and OSRM's duration, {fitted}."
    yield "boosting", test["osrm_s"] * np.exp(trees.predict(inputs(test))), method


def measure(city):
    test, key = trips_of(pd.read_parquet(city / "test.parquet")), city.name.replace("-", "_")
    runs = [ours(city, test) for _ in range(RUNS)]
    values = {name: [round(float(run[name]), 4) for run in runs] for name in runs[0]}
    how = f"`trodden simulate --epsilon 1` and `route --pairs`, on {len(test):,} test trips"
    words = {"error": "The median absolute error", "range": "The share inside the range"}
    for figure, meaning in words.items():
        record(
            f"eta_{figure}_{key}",
            median(values[figure]),
            f"{meaning}. Median of {values[figure]}: {how}. Their covers were {values['cover']}, "
            f"and they took {[*map(round, values['seconds'])]} s.",
        )
    for name, guessed_s, method in rivals(city, test):
        record(f"eta_error_{key}_{name}", median_error(test, guessed_s), method)


if __name__ == "__main__":
    measure(DATA / "porto")
    measure(DATA / "san-francisco")
