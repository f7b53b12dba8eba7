"""`trodden serve` against `osrm-routed`, over HTTP, and under a crowd of mixed requests."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.figures import DATA, ROOT, record
from benchmarks.peers.routers import Osrm
from trodden.maps import open_map

CITY = DATA / "san-francisco"
REQUESTS, REPEATS, CONNECTIONS = 2000, 3, 8
OPTIONS = {
    "plain": "",
    "full line": "?overview=full&geometries=geojson",
    "steps": "?steps=true&overview=false",
    "alternatives": "?alternatives=true",
}


def cpu_s(pid):
    """Over all threads, so that the client's own time and any waiting do not count."""
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def main():
    sys.path.append(str(ROOT / "tests"))
    from support.chosen_runs import run_on
    from support.route_service import get, route_path, send_all, serving, under_load

    ends = pd.read_csv(CITY / "pairs.csv")[["from_lon", "from_lat", "to_lon", "to_lat"]]
    pairs = ends.to_numpy().reshape(-1, 2, 2)[:REQUESTS]
    with tempfile.TemporaryDirectory() as folder:
        run_on(open_map(CITY / "roads.osm.pbf"), {}).save(run := Path(folder) / "run")
        with serving(run) as ours, Osrm(CITY / "roads.osm.pbf", algorithm="ch").serving() as peer:
            servers, spent_us = [(ours.url, ours.process.pid), peer], {}
            for name, options in OPTIONS.items():
                requests = [get(route_path(pair, options)) for pair in pairs]
                spent_us[name] = np.full(2, np.inf)
                for _ in range(REPEATS):
                    for side, (url, pid) in enumerate(servers):
                        began_s = cpu_s(pid)
                        replies = send_all(url, requests, CONNECTIONS)
                        each_us = (cpu_s(pid) - began_s) / len(requests) * 1e6
                        spent_us[name][side] = min(spent_us[name][side], each_us)
                        assert np.mean([json.loads(b)["code"] == "Ok" for _, b in replies]) > 0.99
            began = time.perf_counter()
            statuses, growth_mb = under_load(ours, pairs.reshape(-1, 2))
            seconds = time.perf_counter() - began
    for name, (our_us, peer_us) in spent_us.items():
        record(
            "service_vs_osrm" + f"_{name.replace(' ', '_')}" * bool(OPTIONS[name]),
            peer_us / our_us,
            f"The server's CPU time for a request ({name}): {our_us:.0f} us against {peer_us:.0f} "
            f"us for osrm-routed on its contraction hierarchy. {len(pairs):,} San Francisco pairs "
            f"from {CONNECTIONS} connections, best of {REPEATS} alternating runs.",
        )
    record(
        "service_growth_mb",
        sum(growth_mb),
        f"Resident memory added by 10,000 mixed requests from 32 connections, after 2,500 to warm "
        f"up, in {seconds:.0f} s. By quarter: {growth_mb}. Statuses: {dict(statuses)}.",
    )


if __name__ == "__main__":
    main()
