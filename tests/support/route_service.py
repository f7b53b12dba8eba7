"""A real `trodden serve` process, and a crowd of clients for it."""

import asyncio
import json
import re
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np


class Service(NamedTuple):
    url: str
    process: subprocess.Popen
    log: Path

    def memory_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1000


@contextmanager
def serving(run_folder, *options):
    log = Path(run_folder).with_suffix(".log")
    words = ["serve", run_folder, "--port", "0", "--json", *options]
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            [sys.executable, "-m", "trodden_cli", *words], stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        try:
            printed = b"".join(process.stdout.readline() for _ in range(4))
            assert printed, log.read_text()
            yield Service(json.loads(printed)["url"], process, log)
        finally:
            process.terminate()


def get(path, headers="", method="GET", host="localhost"):
    return f"{method} {path} HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n".encode()


def route_path(lon_lat, options="", service="route"):
    return f"/{service}/v1/driving/" + ";".join(f"{x:.6f},{y:.6f}" for x, y in lon_lat) + options


def mixed_requests(places, count, seed):
    """Half are as clients send them. The rest are those mistyped, cut short or far too long."""
    rng = np.random.default_rng(seed)
    options = [
        *[""] * 8,
        "?overview=full&geometries=geojson",
        "?steps=true&annotations=true",
        "?alternatives=2",
        "?continue_straight=false&overview=false",
        "?bearings=90,45;&radiuses=100;unlimited",
        "?depart_at=2027-01-04T08:30",
    ]
    slips = ["", "nan", "1e99", "-", ";", ",", "%00", "%ff", "é", " ", "&steps=2", "999", "(", "/"]
    requests = []
    for _ in range(count):
        points = places[rng.integers(len(places), size=rng.choice([2] * 6 + [3, 6]))]
        path, luck = route_path(points, rng.choice(options)), rng.random()
        path = path.replace("route", rng.choice(["route"] * 8 + ["table", "nearest"]))
        if luck < 0.48:
            at = rng.integers(len(path))
            path = path[:at] + rng.choice(slips) + path[at + rng.choice([0, 1, 5, 500]) :]
        elif luck < 0.49:
            path = route_path(np.repeat(points, rng.choice([300, 3000]), axis=0))
        requests.append(get(path, method="PUT" if 0.49 <= luck < 0.5 else "GET"))
    return requests


def post(path, **values):
    body = json.dumps(values)
    headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    return get(path, headers, "POST") + body.encode()


async def _body(reader, head):
    if stated := re.search(rb"content-length: (\d+)", head):
        return await reader.readexactly(int(stated[1]))
    pieces = []
    while not pieces or pieces[-1]:
        pieces.append((await reader.readexactly(int(await reader.readline(), 16) + 2))[:-2])
    return b"".join(pieces)


def send_all(url, requests, connections):
    """Each request's status and body. A connection that the server closes is opened again."""
    address, waiting, replies = urlsplit(url), iter(enumerate(requests)), [None] * len(requests)

    async def client():
        writer = None
        for number, request in waiting:
            if writer is None:
                reader, writer = await asyncio.open_connection(address.hostname, address.port)
            writer.write(request)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            replies[number] = int(head[9:12]), await _body(reader, head)
            if b"connection: close" in head or b"max=0" in head:
                writer = writer.close()
        if writer:
            writer.close()

    async def crowd():
        await asyncio.gather(*(client() for _ in range(connections)))

    asyncio.run(crowd())
    return replies


def under_load(service, places):
    """The statuses of 10,000 mixed requests from 32 connections, and what each quarter added in MB.

    A leak adds to every quarter, where a new peak of buffers adds to one.
    """
    send_all(service.url, mixed_requests(places, 2500, seed=0), 32)
    statuses, memory_mb = Counter(), [service.memory_mb()]
    for seed in range(1, 5):
        replies = send_all(service.url, mixed_requests(places, 2500, seed), 32)
        statuses.update(status for status, _ in replies)
        memory_mb.append(service.memory_mb())
    return statuses, np.diff(memory_mb).round(2).tolist()
