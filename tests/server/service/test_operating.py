"""A fleet's day with `trodden serve`: workers, closures, new runs, metrics and a stop."""

import itertools
import json
import os
import signal
import socket
import threading
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.changing_service import ask, close, wait_until, ways_by_step, while_changing
from support.chosen_runs import PRIVATE, random_weights, run_on
from support.route_service import get, route_path, send_all, serving
from support.small_maps import STREET, lat_lon, osm_elements, osm_text
from trodden.maps import open_map
from trodden_server.service import RouteService, RunFiles

TRIPS = np.random.default_rng(0).uniform([-29.999, 45.001], [-29.972, 45.02], (250, 2, 2))


def metrics(service):
    text = httpx.get(service.url + "/metrics", trust_env=False, timeout=120).text
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def workers_of(service):
    pid = service.process.pid
    return [*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def test_workers_follow_the_files_lose_no_request_and_stop_cleanly(town, town_file, tmp_path):
    runs = [run_on(town, random_weights(town.roads.profile, spread)) for spread in (0.1, 0.3)]
    turns, folder, traffic = itertools.cycle(runs), tmp_path / "run", tmp_path / "traffic.csv"

    def swap():
        (run := next(turns)).save(folder)
        return run.digest

    swap()
    close(traffic, [])
    with serving(folder, "--workers", "2", "--traffic", traffic) as service:
        statuses, on_closed, seen = while_changing(
            service, TRIPS, ways_by_step(town_file), swap, traffic, least_changes=3, count=1500
        )
        assert ({*statuses}, len({*seen}), on_closed[1]) == ({"Ok"}, 2, 0)
        assert on_closed[0] > 50
        counted = metrics(service)
        routes = counted["trodden_request_seconds_count", "route"]
        assert counted["trodden_requests_total", "Ok", "route"] == routes >= statuses["Ok"] + 500
        assert routes % len(TRIPS) == 0

        closed = counted["trodden_closed_edges",]
        traffic.write_text("")
        wait_until(lambda: "The last good traffic stays in force" in service.log.read_text())
        for worker in (killed := workers_of(service)):
            os.kill(worker, signal.SIGKILL)
        wait_until(lambda: len({*workers_of(service)} - {*killed}) == 2)
        assert ask(service, "/health")["stale"] == ["traffic"]
        assert metrics(service)["trodden_closed_edges",] >= 5 <= closed

        address, workers = urlsplit(service.url), workers_of(service)
        with socket.create_connection((address.hostname, address.port)) as client:
            path = route_path(np.resize(TRIPS, (1500, 2)), service="table")
            client.sendall(get(path, "Connection: close\r\n"))
            begun = client.recv(100)
            service.process.terminate()
            body = (begun + client.makefile("rb").read()).partition(b"\r\n\r\n")[2]
        assert np.shape(json.loads(body)["durations"]) == (1500, 1500)
        assert service.process.wait(60) == 130
        assert not any(Path(f"/proc/{worker}").exists() for worker in workers)
    assert "-29.9" not in service.log.read_text()


@pytest.fixture
def on_a_thread():
    started = []

    def start(*given, **more):
        service = RouteService(*given, port=0, **more)
        started.append((service, threading.Thread(target=service.run)))
        started[-1][1].start()
        return service

    yield start
    for service, thread in started:
        service.stop()
        thread.join()


def test_a_new_map_is_taken_up_with_its_closures_but_a_run_that_is_not_private_is_not(
    tmp_path, on_a_thread, caplog
):
    def draw(north_m):
        nodes = {1: (0, 0), 2: (100, 0), 3: (900, 0), 4: (1000, 0), 5: (100, north_m)}
        nodes[6] = 900, north_m
        ways = {1: [1, 2], 2: [2, 3], 3: [2, 5, 6, 3], 4: [3, 4]}
        osm.write_text(osm_text(osm_elements(nodes, {n: (w, STREET) for n, w in ways.items()})))

    def length_m():
        path = route_path([lat_lon(east, 0)[::-1] for east in (0, 1000)])
        return round(ask(service, path)["routes"][0]["distance"])

    osm, folder, traffic = (tmp_path / name for name in ("map.osm", "run", "traffic.csv"))
    draw(100)
    run_on(open_map(osm), {}).save(folder)
    close(traffic, [2])
    service = on_a_thread(RunFiles(folder, osm), traffic=traffic)
    assert length_m() == 1200
    draw(300)
    wait_until(lambda: length_m() == 1600)

    exposed = PRIVATE.model_copy(update={"private": False, "reason": "no noise was added"})
    run_on(open_map(osm), privacy=exposed).save(folder)
    wait_until(lambda: "is now not private" in caplog.text and ask(service, "/health")["stale"])
    assert ask(service, "/health")["private"]


def test_a_table_that_nobody_reads_holds_up_no_route_and_requests_stay_in_order(town, on_a_thread):
    service = on_a_thread(run_on(town))
    address, route = ("127.0.0.1", urlsplit(service.url).port), get(route_path(TRIPS[0]))
    with socket.create_connection(address) as stalled, socket.create_connection(address) as client:
        stalled.sendall(get(route_path(np.resize(TRIPS, (5000, 2)), service="table")))
        assert stalled.recv(12) == b"HTTP/1.1 200"
        assert send_all(service.url, [route], 1)[0][0] == 200
        client.sendall(get(route_path(TRIPS[0], service="table")) + route + b"nonsense\r\n\r\n")
        replies = client.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    found = [[*json.loads(reply.partition(b"\r\n\r\n")[2])][1] for reply in replies]
    assert found == ["sources", "routes", "message"]
