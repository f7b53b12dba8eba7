"""`trodden serve` against `osrm-routed` over HTTP: routes, tables and nearest roads."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.figures import DATA, ROOT, record
from benchmarks.peers.routers import Osrm
from trodden.maps import open_map

sys.path.append(str(ROOT / "tests"))
from support.chosen_runs import timed_run_on
from support.route_service import get, route_path, send_all, serving

CITIES = "san-francisco", "porto"
REQUESTS, REPEATS, CONNECTIONS = 2000, 5, 8
ROUTES = {
    "": "",
    "_full_line": "?overview=full&geometries=geojson",
    "_steps": "?steps=true&overview=false",
    "_alternatives": "?alternatives=true",
}
TABLES = "", "?annotations=duration,distance"


def cpu_s(pid):
    """Over all threads, so that the client's own time and any waiting do not count."""
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def trips_of(city):
    ends = pd.read_csv(DATA / city / "pairs.csv")[["from_lon", "from_lat", "to_lon", "to_lat"]]
    return ends.to_numpy().reshape(-1, 2, 2)


def loads(trips):
    """For each figure and case: its paths, and how many connections send them."""
    rng, ends = np.random.default_rng(0), trips.reshape(-1, 2)

    def places(count):
        """The ends of trips, moved by some tens of metres so that no two are the same."""
        return rng.choice(ends, count) + rng.uniform(-5e-4, 5e-4, (count, 2))

    for name, options in ROUTES.items():
        paths = [route_path(trip, options) for trip in np.resize(trips, (REQUESTS, 2, 2))]
        yield f"service_vs_osrm{name}", "a route", paths, CONNECTIONS
    paths = [route_path(places(1), service="nearest") for _ in range(REQUESTS)]
    yield "nearest_vs_osrm", "a point", paths, CONNECTIONS
    for side, count in ((10, 200), (100, 20), (1000, 1)):
        for options in TABLES:
            paths = [route_path(places(side), options, "table") for _ in range(count)]
            name = "table_vs_osrm" if side > 10 else "small_table_vs_osrm"
            yield name, f"{side} a side{' with distances' * bool(options)}", paths, 1


def race(servers, paths, connections):
    """Each server's CPU time for a request, in milliseconds."""
    requests, spent_s = [*map(get, paths)], np.full(len(servers), np.inf)
    for _ in range(REPEATS):
        for side, (url, pid) in enumerate(servers):
            began_s = cpu_s(pid)
            replies = send_all(url, requests, connections)
            spent_s[side] = min(spent_s[side], cpu_s(pid) - began_s)
            assert np.mean([status == 200 for status, _ in replies]) > 0.98
            assert "code" in json.loads(replies[0][1])
    return spent_s / len(requests) * 1e3


def main():
    found = {}
    for city in CITIES:
        osm = DATA / city / "roads.osm.pbf"
        with tempfile.TemporaryDirectory() as folder:
            timed_run_on(open_map(osm), {}).save(run := Path(folder) / "run")
            with serving(run) as ours, Osrm(osm, algorithm="ch").serving() as peer:
                for name, case, paths, connections in loads(trips_of(city)):
                    times_ms = race([(ours.url, ours.process.pid), peer], paths, connections)
                    found.setdefault(name, {})[f"{city}, {case}"] = times_ms
    for name, cases in found.items():
        record(
            name,
            min(peer / ours for ours, peer in cases.values()),
            "The worst case. The server's CPU time for a request, against osrm-routed on its "
            f"contraction hierarchy and one thread. Best of {REPEATS} alternating runs. "
            + "; ".join(f"{case}: {a:.3g} ms against {b:.3g}" for case, (a, b) in cases.items()),
        )


if __name__ == "__main__":
    main()
