"""Random routes on every real map, in every road mode, judged from the raw OSM by other code."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime

import numpy as np

from benchmarks.figures import DATA, ROOT, record
from trodden.irl.cost_model import LogLinearCostModel
from trodden.maps import open_map
from trodden.planner import Planner
from trodden.roads.sphere import to_degrees

sys.path.append(str(ROOT / "tests"))
from support.road_law import NAMES, RawMap
from support.route_nodes import nodes_of_routes

PAIRS = 2000
TIMES = [*map(datetime.fromisoformat, ("2027-01-12T08", "2027-01-15T23", "2027-01-17T13"))]


def offences(path, raw, mode, rng):
    compiled, found = open_map(path, mode), Counter()
    roads = compiled.roads
    for time in TIMES:
        weights = rng.normal(0, 1, len(roads.profile.weight_names))
        planner = Planner(compiled, LogLinearCostModel(roads).costs(weights))
        ends = (np.stack(to_degrees(rng.choice(roads.segments.point, PAIRS)), 1) for _ in range(2))
        routes = nodes_of_routes(planner, *ends, time)
        found += raw.judge(mode, time)(routes) + Counter(routes=len(routes))
    print(f"{path.relative_to(DATA)}, {mode}: {dict(found)}", flush=True)
    return found


def offences_on(path):
    raw, rng = RawMap(path), np.random.default_rng(0)
    return sum((offences(path, raw, mode, rng) for mode in NAMES), Counter())


if __name__ == "__main__":
    paths = [DATA / each for each in sys.argv[1:]] or sorted(DATA.glob("*/*.osm.*"))
    with ProcessPoolExecutor(2) as pool:
        total = sum(pool.map(offences_on, paths), Counter())
    routes = total.pop("routes")
    record(
        "illegal_routes",
        total.total(),
        f"Offences in {routes:,} routes: those found for {PAIRS:,} random pairs on each of "
        f"{len(paths)} maps, in {len(NAMES)} modes and at {len(TIMES)} times of the week, under "
        f"random weights. By kind: {dict(total)}.",
    )
