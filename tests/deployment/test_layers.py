"""Devices get a map's layers and the operator's own profile, and compile them themselves."""

from trodden.maps import open_map
from trodden.roads.layers import Layers
from trodden_sim import Config, Travellers, simulate_tracks
from trodden_sim.runtime.loopback import train_on_loopback


def test_a_device_trains_on_the_operators_profile_and_columns(tmp_path, town_file):
    profile, table = tmp_path / "cargo.toml", tmp_path / "Our ways (2).csv"
    profile.write_text('extends = "bike"\n[edge_features]\ntram = false\n')
    table.write_text("way_id,traffic\n" + "".join(f"{way},1\n" for way in range(1, 200, 3)))
    layers = Layers(way_columns=table)
    travellers = Travellers(people=1, trips=60, preferences={"edge.own.traffic": 1.5})
    fixes = simulate_tracks(open_map(town_file, profile, layers), travellers)
    config = Config(mode=str(profile), trust="local", epsilon=100, rounds=1)
    run = train_on_loopback(town_file, fixes, config, layers=layers)
    assert (run.config.mode, "edge.tram" in run.model.weights) == ("bike", False)
    weights = run.model.weights
    assert weights["edge.own.traffic"] > 0
    assert run.rounds[0].devices == 1
