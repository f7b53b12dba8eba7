"""Requests to a real service while its run is swapped and its roads are closed."""

import itertools
import json
import threading
import time
from collections import Counter

import numpy as np

from support.route_service import get, route_path, send_all

NODES = "?annotations=nodes&overview=false"


def ask(service, path):
    return json.loads(send_all(service.url, [get(path)], 1)[0][1])


def wait_until(holds):
    """Gives how long it took."""
    began = time.monotonic()
    while not holds():
        assert time.monotonic() < began + 120
        time.sleep(0.01)
    return time.monotonic() - began


def close(path, ways):
    path.with_suffix(".new").write_text("way_id\n" + "".join(f"{way}\n" for way in ways))
    path.with_suffix(".new").replace(path)


def steps_of(answer):
    """Pairs of successive OSM nodes."""
    return {*itertools.pairwise(answer["routes"][0]["legs"][0]["annotation"]["nodes"])}


def ways_by_step(osm):
    """From the raw map."""
    import osmium

    return {
        ends: way.id
        for way in osmium.FileProcessor(osm, osmium.osm.WAY)
        for pair in itertools.pairwise(node.ref for node in way.nodes)
        for ends in (pair, pair[::-1])
    }


def while_changing(service, trips, way_of, swap, traffic, *, least_changes, count):
    """Sends at least `count` requests, while `swap` is called and closures come and go.

    The busiest ways stay closed throughout. Gives the statuses, how many routes used those before
    and during the changes, and the runs that were seen in force.
    """
    requests = [get(route_path(trip, NODES)) for trip in trips]

    def ways_used(replies):
        routes = (json.loads(body) for status, body in replies if status == 200)
        return [{way_of[step] for step in steps_of(route)} for route in routes]

    before = ways_used(send_all(service.url, requests, 8))
    busiest = [way for way, _ in Counter(itertools.chain(*before)).most_common(200)]
    always, others, rng = {*busiest[:30:6]}, busiest[30:], np.random.default_rng(0)
    close(traffic, always)
    # Each worker takes the change up in its own time.
    wait_until(
        lambda: not any(always & ways for ways in ways_used(send_all(service.url, requests, 8)))
    )
    runs, is_done = [], threading.Event()

    def change():
        while not is_done.is_set():
            close(traffic, [*rng.choice(others, 3), *always])
            digest = swap()
            wait_until(lambda digest=digest: ask(service, "/health")["run"] == digest)
            runs.append(digest)

    (thread := threading.Thread(target=change)).start()
    statuses, on_closed = Counter(), 0
    try:
        while thread.is_alive() and (statuses.total() < count or len(runs) < least_changes):
            replies = send_all(service.url, requests, 8)
            statuses.update(json.loads(body)["code"] for _, body in replies)
            on_closed += sum(bool(always & ways) for ways in ways_used(replies))
    finally:
        is_done.set()
        thread.join()
    return statuses, (sum(bool(always & ways) for ways in before), on_closed), runs
