"""`trodden serve` in San Francisco: bad requests, the largest table, swaps and closures."""

import itertools
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.figures import DATA, ROOT, record
from benchmarks.speed.service_vs_osrm import trips_of
from trodden.maps import open_map

sys.path.append(str(ROOT / "tests"))
from support.changing_service import (
    NODES,
    ask,
    close,
    steps_of,
    wait_until,
    ways_by_step,
    while_changing,
)
from support.chosen_runs import random_weights, timed_run_on
from support.route_service import get, route_path, send_all, serving, under_load

OSM = DATA / "san-francisco" / "roads.osm.pbf"


def seconds(service, path):
    """Until the whole reply has come, with its status and size."""
    began = time.perf_counter()
    ((status, body),) = send_all(service.url, [get(path)], 1)
    return time.perf_counter() - began, status, len(body)


def largest_table(service, trips):
    places = trips.reshape(-1, 2)
    path = route_path(places[:5000], "?annotations=duration,distance", "table")
    with ThreadPoolExecutor(1) as pool:
        table, waits_s = pool.submit(seconds, service, path), []
        for trip in itertools.takewhile(lambda _: not table.done(), itertools.cycle(trips)):
            waits_s.append(seconds(service, route_path(trip))[0])
            time.sleep(0.01)
    table_s, status, size = table.result()
    refusal_s, refusal, _ = seconds(service, route_path(places[:5001], service="table"))
    assert (status, refusal) == (200, 400)
    peak_kb = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())
    middle_ms, most_ms = 1e3 * np.quantile(waits_s, [0.5, 0.99])
    record(
        "largest_table_mb",
        int(peak_kb[1]) / 1000,
        f"The server's peak memory with durations and distances for 5,000 points a side: "
        f"{size / 1e6:.0f} MB in {table_s:.1f} s. Meanwhile {len(waits_s)} routes took "
        f"{middle_ms:.1f} ms at the median, and 99% under {most_ms:.0f} ms. One more point is "
        f"refused in {1e3 * refusal_s:.0f} ms.",
    )


def closures(service, trips, way_of, traffic):
    delays_s = []
    for trip in trips[:10]:
        path = route_path(trip, NODES)
        way = way_of[min(steps_of(ask(service, path)))]
        close(traffic, [way])
        delays_s.append(
            wait_until(lambda p=path, w=way: w not in map(way_of.get, steps_of(ask(service, p))))
        )
    close(traffic, [])
    record(
        "closure_in_force_s",
        max(delays_s),
        f"From writing the file until a route avoids the way, the worst of {len(delays_s)}.",
    )


def main():
    compiled, trips, way_of = open_map(OSM), trips_of("san-francisco"), ways_by_step(OSM)
    runs = [timed_run_on(compiled, random_weights(compiled.roads.profile, s)) for s in (0.1, 0.3)]
    with tempfile.TemporaryDirectory() as place:
        turns, folder, traffic = itertools.cycle(runs), Path(place, "run"), Path(place, "now.csv")

        def swap():
            (run := next(turns)).save(folder)
            return run.digest

        swap()
        close(traffic, [])
        with serving(folder, "--traffic", traffic) as service:
            largest_table(service, trips)
            closures(service, trips, way_of, traffic)
            statuses, growth_mb = under_load(service, trips.reshape(-1, 2))
        record(
            "service_growth_mb",
            sum(growth_mb),
            "Resident memory added by 10,000 mixed requests from 32 connections, after 2,500 to "
            f"warm up. By quarter: {growth_mb}. Statuses: {dict(statuses)}.",
        )
        with serving(folder, "--traffic", traffic, "--workers", "2") as service:
            codes, (before, during), seen = while_changing(
                service, trips[:1000], way_of, swap, traffic, least_changes=10, count=10_000
            )
    record(
        "faults_during_swaps",
        codes.total() - codes["Ok"] + during,
        f"Errors, and routes on a closed way, among {codes.total():,} requests to two workers "
        f"during {len(seen)} swaps of the run and as many changes of the closures: {dict(codes)}. "
        f"Before they were closed, {before} of 1,000 routes used those ways.",
    )


if __name__ == "__main__":
    main()
