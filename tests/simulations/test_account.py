"""The total that simulations spend on the same people, and the map's box."""

import json
from pathlib import Path

import pytest
from dp_accounting import ZCDpEvent
from dp_accounting.rdp import RdpAccountant

from support.overpass_server import overpass_server
from trodden.errors import InputError
from trodden_sim import Config, Travellers, simulate, simulate_tracks, write_town
from trodden_sim.account import account_file

pytestmark = pytest.mark.filterwarnings("ignore::trodden_sim.TooFewPeopleWarning")
QUICK = Config(rounds=1)


@pytest.fixture(scope="module")
def tracks(town):
    return simulate_tracks(town, Travellers(people=20, trips=4))


def test_a_second_run_states_the_total_and_so_does_the_report_of_the_first(
    town_file, tracks, tmp_path, monkeypatch, in_process
):
    monkeypatch.chdir(tmp_path)
    tracks.to_csv("a.csv")
    Path("c.toml").write_text("rounds = 1")
    command = f"simulate --map {town_file} --tracks a.csv --config c.toml --out"
    first = in_process(f"{command} one")
    assert "would add to this run's" in first.err
    assert "has no other run" in first.out
    assert "2 private runs, which together spend epsilon 1.45" in in_process(f"{command} two").out
    report = json.loads(in_process("budget report one --json").out)
    oracle = RdpAccountant().compose(ZCDpEvent(report["rho"]), 2)
    assert report["total"]["epsilon"] == pytest.approx(oracle.get_epsilon(1e-6), rel=0.01)
    assert "epsilon 1.45" in report["summary"]
    in_process("budget report two --out two/privacy.html")
    assert not any("1.45" in file.read_text() for file in Path("two").glob("[pr]*.html"))
    assert account_file().stat().st_mode & 0o077 == 0


def test_people_are_known_by_their_tracks_in_any_form_and_perhaps_by_their_names(town, tracks):
    def runs(table, config=QUICK):
        total = simulate(town, table, config).total
        return total and (
            total.by_tracks.runs,
            total.by_names.runs,
            total.by_tracks.runs_not_private,
        )

    assert runs(tracks) == (1, 1, 0)
    others = simulate_tracks(town, Travellers(people=8, trips=4, seed=1))
    assert runs(others) == (1, 2, 0)
    renamed = tracks.assign(
        user="van " + tracks["user"].astype(str), time=tracks["time"].astype(str)
    )
    assert runs(renamed[(tracks["trip"] % 2 == 0) & (tracks["user"] < 4)][::-1]) == (2, 2, 0)
    assert runs(tracks, Config(rounds=1, privacy=False)) is None
    assert runs(renamed[tracks["user"] >= 4]) == (2, 2, 1)


def test_no_box_is_suggested_for_several_people(in_process, shared):
    for name in ("box_with", "box_without"):
        command = f"tracks {shared}/cases/tracks/{name}.csv"
        assert json.loads(in_process(f"{command} --json").out)["fetch_command"] is None
        assert "from something public" in in_process(command).out


def test_the_box_of_files_that_passed_for_one_person_serves_no_private_run(
    tracks, tmp_path, monkeypatch, in_process
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    Path("logs").mkdir()
    for user, own in tracks.groupby("user"):
        own.drop(columns="user").to_csv(f"logs/{user}.csv")
    fetch = json.loads(in_process("tracks logs --json").out)["fetch_command"].removeprefix(
        "trodden"
    )
    with overpass_server(write_town("world.osm", 16).read_text()) as server:
        in_process(f"{fetch} --server {server.url}")
        in_process(
            f"map fetch --bbox 44.9,-30.2,45.2,-29.9 --out city.osm.pbf --server {server.url}"
        )
    config = Config(rounds=1, person_per="file")
    with pytest.raises(InputError, match="found from these tracks"):
        simulate("map.osm.pbf", "logs", config)
    assert simulate("city.osm.pbf", "logs", config).run.privacy.private
