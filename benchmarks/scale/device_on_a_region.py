"""A deployed device's worker on the generated region, within its default limits."""

import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.figures import record
from benchmarks.scale.large_maps import INTERVAL_S, TOWNS, TRIP_KM, TRIPS
from trodden.config import Config
from trodden.maps import open_map
from trodden_client.home import DeviceHome, DeviceSettings
from trodden_client.irl.gradient import RouteGradient
from trodden_client.irl.router_cache import RouterCache
from trodden_client.transport.worker_task import Worker
from trodden_server.deployment.home import ServerHome
from trodden_server.deployment.map_manifest import describe_map, store_map
from trodden_server.deployment.settings import ServerSettings
from trodden_server.irl.outer_loop import Crowd, OuterLoop
from trodden_sim import Travellers, simulate_tracks, write_region
from trodden_sim.population import read_trips

PEOPLE, ROUNDS = 5, 6


def broadcasts(compiled, **settings):
    """Of some rounds, the last ones with street terms. They suit any map of the profile."""
    learning = OuterLoop(compiled, Config(**settings), Crowd(1000, 1000, 0.01))
    for _ in range(ROUNDS):
        yield learning.parameters()
        learning.step(None)


def use(worker):
    """The worker's CPU seconds so far, and its peak MB since the last call."""
    process = Path(f"/proc/{worker._process[0].pid}")
    ticks = (process / "stat").read_text().split()[13:15]
    peak_kb = int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
    (process / "clear_refs").write_text("5")
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), peak_kb * 1024 / 1e6


def measure(folder, map_file):
    compiled = open_map(map_file)
    settings = ServerSettings(address="127.0.0.1:9", listen="127.0.0.1", map=map_file)
    invitation = ServerHome.create(folder / "server", settings).invitation_file
    (tracks := folder / "tracks").mkdir()
    home = DeviceHome.create(folder / "device", invitation, DeviceSettings(tracks=tracks))
    offer, worker = store_map(home.maps, *describe_map(map_file, "car")), Worker(home)
    small = open_map(write_region(folder / "small.osm.pbf", 9))
    rounds, plain = list(broadcasts(small)), next(broadcasts(small, perturbations=0))

    travellers = Travellers(people=PEOPLE, trips=TRIPS, trip_km=TRIP_KM, interval_s=INTERVAL_S)
    fixes, starts = simulate_tracks(compiled, travellers), []
    for _ in range(2):
        worker.stop()
        worker.start(offer, lambda: True)
        starts.append(use(worker))
    router_cache, readings, updates, cosines = RouterCache(compiled), [], [], []
    people = read_trips(fixes, compiled.roads, Config())
    for (_, own), trips in zip(fixes.groupby("user"), people, strict=True):
        own.to_parquet(tracks / "own.parquet")
        before_s = use(worker)[0]
        cosines.append(
            worker.compute("road_costs", plain) @ RouteGradient(router_cache, trips).update(plain)
        )
        readings.append(np.subtract(use(worker), (before_s, 0)))
    for parameters in rounds:
        before_s = use(worker)[0]
        assert np.linalg.norm(worker.compute("road_costs", parameters)) > 0.99
        updates.append(np.subtract(use(worker), (before_s, 0)))
    worker.stop()

    about = (
        f"{TRIPS} simulated trips of about {TRIP_KM} km on {len(compiled.hierarchy.rank):,} edges"
    )
    for name, (cpu_s, peak_mb), job in (
        ("first_start", starts[0], "Reading and indexing the map, until it is ready"),
        ("restart", starts[1], "Starting again, until it is ready"),
        ("corridor", np.max(readings, 0), f"Compiling a corridor, the worst of {PEOPLE} people"),
        ("round", np.max(updates, 0), f"A round, the worst of {ROUNDS}"),
    ):
        record(f"region_device_{name}_s", cpu_s, f"{job}: the worker's CPU time for {about}.")
        record(f"region_device_{name}_mb", peak_mb, f"{job}: its peak memory.")
    record(
        "region_device_agreement",
        min(cosines),
        f"The cosine between a device's update on its corridor and on the whole map, without "
        f"perturbations, for {about}. The worst of {np.round(cosines, 4).tolist()}.",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRODDEN_CACHE"] = scratch
        measure(Path(scratch), write_region(Path(scratch) / "region.osm.pbf", TOWNS["full"]))
