"""The documented functions raise `InputError` for what a user can get wrong."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.chosen_runs import run_on
from trodden.config import load_config
from trodden.errors import InputError
from trodden.maps import open_map
from trodden.roads.layers import Layers
from trodden.run import Run
from trodden_client.exclusions import Place
from trodden_client.home import DeviceHome, DeviceSettings
from trodden_client.personal.tastes.person import Tastes
from trodden_server.exports import export
from trodden_sim import (
    Config,
    Result,
    Travellers,
    evaluate,
    simulate,
    simulate_tracks,
    write_region,
    write_town,
)

PLACE = 45.002, -29.998
CALLS = {
    "epsilon": lambda run: Config(epsilon=0),
    "colour": lambda run: Config(colour=1),
    "by its name": lambda run: Config(1),
    "people": lambda run: Travellers(people=0),
    "times trips": lambda run: Travellers(people=10**6, trips=10**4),
    "way_columns": lambda run: Layers(way_columns=3),
    "trust": lambda run: DeviceSettings(trust="none"),
    "lat": lambda run: Place(lat=99, lon=0),
    "no.toml": lambda run: load_config("no.toml"),
    "result.run": lambda run: evaluate(Result(run, None), "tracks.csv"),
    "not Result": lambda run: export(Result(run, None), "osrm", "out"),
    "`run`": lambda run: Tastes(None, "home"),
    "`tracks`": lambda run: evaluate(run, [PLACE]),
    "not dict": lambda run: simulate(run.map, {"lat": [1], "lon": [2]}),
    "`config`": lambda run: simulate(run.map, "tracks.csv", {"epsilon": 1}),
    "`out`": lambda run: simulate(run.map, "tracks.csv", out=3),
    "`source`": lambda run: simulate(None, "tracks.csv"),
    "`layers`": lambda run: open_map("town.osm.pbf", "car", "hills.tif"),
    "`folder`": lambda run: Run.open(None),
    "not int": lambda run: DeviceHome(3),
    "`compiled`": lambda run: simulate_tracks("town.osm.pbf"),
    "`blocks`": lambda run: write_town("town.osm.pbf", "12"),
    "blocks in all": lambda run: write_region("region.osm.pbf", 10_000, 60),
    "fixes along": lambda run: simulate_tracks(
        run.map, Travellers(people=10**5, trips=20, interval_s=1)
    ),
    "two numbers": lambda run: run.planner.route("here", PLACE),
    "`time`": lambda run: run.planner.route(PLACE, PLACE, time="noon"),
    "one context": lambda run: run.planner.routes([PLACE], [PLACE], 7),
    "alternatives": lambda run: run.planner.with_alternatives([PLACE], [PLACE], "2"),
}


@pytest.mark.parametrize("cause", CALLS)
def test_the_error_names_the_cause(town, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        CALLS[cause](run_on(town))
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_the_routes_of_many_pairs(
    town, tmp_path, monkeypatch, in_process
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("trodden.io.route_pairs.usable_cores", lambda: 1)
    monkeypatch.setattr("trodden.io.route_pairs.PAIRS_PER_THREAD", 100)
    run_on(town).save("run")
    places = np.random.default_rng(0).uniform([45, -30] * 2, [45.02, -29.97] * 2, (3000, 4))
    peaks = []
    for count in (100, 500, 3000):
        pd.DataFrame(
            places[:count], columns=["from_lat", "from_lon", "to_lat", "to_lon"]
        ).to_parquet("p.parquet")
        tracemalloc.start()
        assert (
            f"of {count:,} pairs" in in_process("route run --pairs p.parquet --out r.geojson").out
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < Path("r.geojson").stat().st_size / 2
