"""The rule for --out, over every command that has that option."""

import json
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from support.overpass_server import overpass_server
from trodden.run import Run
from trodden_cli.main import app
from trodden_sim import write_town

PAIR = "--from 45.002,-29.998 --to 45.008,-29.988"
MAP, HOME = "--map town/town.osm.pbf", "--home device"
FILES = {
    "route": f"run {PAIR}",
    "matrix": "run --points stop.csv",
    "report": "run",
    "evaluate": "run --tracks own.csv",
    "tracks": f"own.csv {MAP}",
    "budget report": "run",
    "routines follow": f"--tracks day.csv {HOME}",
    "lookahead predict": f"lookahead --tracks ride.csv {HOME}",
    "lookahead bridge": f"lookahead --tracks ride.csv {HOME}",
    "map fetch": "--bbox 44.9,-30.1,45.1,-29.9 --server {server}",
}
FOLDERS = {
    "demo": "",
    "simulate": f"{MAP} --tracks own.csv --no-privacy",
    "generate": "",
    "export": "run --to geojson",
    "server run": "--home server --finish",
    "routines generate": "",
    "lookahead train": f"{MAP} --tracks own.csv --no-privacy",
}
pytestmark = pytest.mark.usefixtures("stored")


def everything():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def test_every_command_with_an_output_is_tested_here():
    def with_out(command, *names):
        for name, inner in getattr(command, "commands", {}).items():
            yield from with_out(inner, *names, name)
        if any("--out" in option.opts for option in command.params):
            yield " ".join(names)

    assert sorted(with_out(typer.main.get_command(app))) == sorted(FILES | FOLDERS)


@pytest.mark.parametrize("name", FILES)
def test_a_file_replaces_only_its_own_kind_or_with_force_one_that_is_not_stored(
    name, in_process, monkeypatch
):
    monkeypatch.setenv("no_proxy", "*")
    in_process(f"{'report run' if name == 'route' else f'route run {PAIR}'} --out other.osm")
    Path("mine.osm").write_text("A recorded ride")
    Path("stop.csv").write_text("lat,lon\n45.002,-29.998\n")
    Path("empty.osm").touch()
    Path("device/kept.osm").touch()
    Path("link.osm").symlink_to("exact-run/model.json")
    with overpass_server(write_town("world.osm", 6).read_text()) as server:
        command, before = f"{name} {FILES[name].format(server=server.url)} --out", everything()
        for file in ("mine.osm", "other.osm"):
            assert "give --force" in in_process(f"{command} {file}", exits=2).err
        for file in ("link.osm", "device/kept.osm", "device/ledger.sqlite", "server/operator.key"):
            in_process(f"{command} {file} --force", exits=2)
        assert everything() == before
        for words in ("new.osm", "empty.osm", "mine.osm --force"):
            in_process(f"{command} {words}")
        in_process(f"{command} new.osm", exits=2 * (name == "map fetch"))
    sizes = {Path(f"{file}.osm").stat().st_size for file in ("new", "empty", "mine")}
    assert min(sizes) > 0.9 * max(sizes) > 30


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_never_replaces_a_file(name, in_process):
    Path("mine").mkdir()
    Path("mine/README.txt").write_text("Notes")
    before = everything()
    for out in ("mine", "own.csv", *["device", "server"] * (name != "export")):
        in_process(f"{name} {FOLDERS[name]} --out {out}", exits=2)
    assert everything() == before


def test_not_even_force_replaces_an_input_or_the_devices_own_log(in_process):
    for words in (f"routines follow {HOME}", "evaluate run --tracks own.csv"):
        assert "overwrite an input" in in_process(f"{words} --out own.csv --force", exits=2).err


def test_a_killed_export_leaves_no_file(tmp_path):
    program = (
        "import os, trodden_server.exports as e, trodden_server.exports.geojson as g;"
        "roads = g.directed_roads;"
        "g.directed_roads = lambda *a: (r if n < 200 else os.kill(os.getpid(), 9)"
        " for n, r in enumerate(roads(*a)));"
        "e.export('run', 'geojson', 'out/new')"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGKILL
    )
    assert [file.name for file in Path("out").iterdir() if file.name[0] != "."] == []


def test_all_that_comes_from_a_run_without_privacy_is_for_its_owner_and_stays_out_of_runs(
    in_process,
):
    commands = "export exact-run --to osrm", "report exact-run", f"route exact-run {PAIR}"
    for number, command in enumerate(commands):
        in_process(f"{command} --out out/{number}")
        in_process(f"{command} --out exact-run/{number}")
        assert "cannot be in a run" in in_process(f"{command} --out run/{number}", exits=2).err
    modes = {stat.S_IMODE(file.stat().st_mode) for file in Path("out").rglob("*")}
    assert modes == {0o600, 0o700}
    in_process("export run --to osrm --out public")
    assert (
        Path("public/README.txt").stat().st_mode
        == Path(shutil.copyfile("own.csv", "a")).stat().st_mode
    )


@pytest.mark.parametrize(
    "command",
    [
        "tracks own.csv --cache run/cache",
        f"simulate {MAP} --tracks own.csv --no-privacy --out new --cache new/cache",
        f"simulate {MAP} --tracks own.csv --no-privacy --out run/inner",
    ],
)
def test_neither_raw_fixes_nor_another_run_get_into_a_run(in_process, command):
    before = everything()
    assert "run" in in_process(command, exits=2).err
    assert everything() == before


def test_the_page_of_trips_is_where_forget_looks(in_process):
    page = Path(json.loads(in_process(f"tracks own.csv {MAP} {HOME} --json").out)["page"])
    assert page.exists()
    in_process(f"client forget {HOME}")
    assert not page.exists()


@pytest.mark.parametrize("ending", ["gpx", "geojson"])
def test_a_planned_route_is_not_read_as_a_ride(in_process, ending):
    in_process(f"route run {PAIR} --out rides/planned.{ending}")
    found = json.loads(in_process("tracks rides --json").out)
    assert found["fixes_read"] == 0
    assert "a planned route" in found["notes"][0]


def test_routes_can_be_written_to_a_stream(in_process):
    in_process(f"route run {PAIR} --out {os.devnull}")
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize("name", ["costs.npz", "model.json", "privacy.json", "run.json", "map.npz"])
@pytest.mark.parametrize("is_released", [False, True])
def test_a_file_from_another_run_voids_the_guarantee(in_process, name, is_released):
    exact = Run.open("exact-run")
    if not is_released:
        Run.open("run").save("run")
        exact.save("exact-run")
    shutil.copy(f"{'first-format' if name == 'map.npz' else 'exact-run'}/{name}", "run")
    if is_released and name in ("map.npz", "privacy.json"):
        assert ("NOT PRIVATE" in in_process("budget report run").out) == (name == "privacy.json")
        return
    for command in ("budget report run", f"route run {PAIR}"):
        assert "Restore" in in_process(command, exits=2).err


@pytest.mark.parametrize("folder", ["first-format", "saved"])
def test_costs_of_the_same_shape_from_a_run_without_privacy_are_refused(in_process, folder):
    Run.open("first-format").save("saved")
    shutil.copy("exact-run/costs.npz", folder)
    assert "from another run" in in_process(f"budget report {folder}", exits=2).err


def test_a_run_opens_after_its_json_is_laid_out_anew():
    Run.open("run").save("again")
    for file in Path("again").glob("*.json"):
        file.write_text(json.dumps(json.loads(file.read_text()), indent=1), newline="\r\n")
    assert Run.open("again").privacy.private


def test_status_says_whether_answers_are_shared(in_process):
    assert json.loads(in_process(f"client status {HOME} --json").out)["answers_shared"] is True
    in_process(f"ask --no-share {HOME}")
    assert "not shared" in in_process(f"client status {HOME}").out


@pytest.mark.parametrize("scene", ["full", "read_only"])
def test_a_disk_that_takes_no_writes(scene, tmp_path):
    own_mounts = shlex.split("unshare --map-root-user --mount")
    if sys.platform != "linux" or subprocess.run([*own_mounts, "true"], check=False).returncode:
        pytest.skip("a small disk can only be made where unshare is allowed")
    script = Path(__file__).with_name("disk_scenes.py")
    done = subprocess.run(
        [*own_mounts, sys.executable, script, scene], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize(
    "command", ["ask run", "lookahead fit lookahead", "lookahead predict lookahead"]
)
def test_several_people_are_not_taken_for_the_owner(in_process, command):
    header, *rows = Path("own.csv").read_text().splitlines()
    Path("two.csv").write_text("\n".join([header, *rows, *(f"9{row}" for row in rows)]))
    assert "names 2 people" in in_process(f"{command} --tracks two.csv {HOME}", exits=2).err


def test_a_run_is_not_resumed_under_settings_that_now_ask_for_more_privacy(in_process):
    settings = Path("server/server.toml")
    settings.write_text(settings.read_text().replace("epsilon = 1.0", "epsilon = 0.5"))
    assert "more privacy" in in_process("server run --home server --out new", exits=2).err
