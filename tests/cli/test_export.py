import json
import shlex
import subprocess
import sys
from dataclasses import replace

import osmium
import pytest

from support.chosen_runs import PRIVATE, run_on
from support.engine_rules import BRouterProfile, CustomModel
from support.small_maps import build, grid, osm_elements, osm_text
from trodden.errors import InputError
from trodden.irl.contexts import Contexts
from trodden_cli.main import main
from trodden_cli.routing.export import Engine
from trodden_server.exports import ENGINES, export, geojson


@pytest.fixture(scope="module")
def run():
    contexts = Contexts(timezone="Europe/Lisbon", conditions=("rain",))
    changes = {"rain": {"edge.residential": 1.0}, "night": {"edge.residential": -1.0}}
    return run_on(build(*grid(3)), {}, contexts=contexts, context_weights=changes)


@pytest.fixture
def trodden_export(run, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    run.save("run")

    def call(options, exits=0):
        monkeypatch.setattr(sys, "argv", ["trodden", "export", "run", *shlex.split(options)])
        with pytest.raises(SystemExit, match=f"^{exits}$"):
            main()
        return capfd.readouterr()

    return call


def roads_in(folder):
    features = json.loads((folder / "roads.geojson").read_text())["features"]
    return [feature["properties"] for feature in features]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_terminal_the_json_and_the_readme_say_the_same(engine, trodden_export, tmp_path):
    printed = trodden_export(f"--to {Engine(engine).upper()} --out one").out
    result = json.loads(trodden_export(f"--to {engine} --out two --json").out)
    assert sorted(path.name for path in (tmp_path / "two").iterdir()) == sorted(result["files"])
    assert result["private"]
    assert "rain" in result["not_carried"][-1]
    for text in printed, (tmp_path / "one/README.txt").read_text():
        for part in "Private at epsilon 1.5", *result["not_carried"], *result["commands"]:
            assert part in text


@pytest.mark.parametrize("engine", ENGINES)
def test_each_file_that_can_says_when_a_run_is_not_private(engine, run, tmp_path):
    reason = "it was seeded\nassign oops <&>"
    exposed = replace(run, privacy=PRIVATE.model_copy(update={"private": False, "reason": reason}))
    result = export(exposed, engine, tmp_path)
    assert not result.private
    for name in result.files:
        if name.endswith(".pbf"):
            text = osmium.FileProcessor(tmp_path / name).header.get("generator")
        else:
            text = (tmp_path / name).read_text()
        assert name.endswith(".csv") or "NOT PRIVATE: it was seeded" in text
        if name.endswith((".lua", ".yml", ".txt")):
            assert "\nassign oops" not in text
        if reader := {"trodden.json": CustomModel, "trodden.brf": BRouterProfile}.get(name):
            reader(text)


def test_a_time_or_a_condition_chooses_the_costs(trodden_export, tmp_path):
    trodden_export("--to geojson --out plain")
    assert "condition rain" in trodden_export("--to geojson --out wet --condition Rain").out
    assert "period night" in trodden_export("--to geojson --out late --time 2027-01-04T23:30").out
    plain, wet, late = (roads_in(tmp_path / name)[0] for name in ("plain", "wet", "late"))
    assert plain["cost_s"] == plain["time_s"] == wet["time_s"]
    assert wet["cost_s"] == pytest.approx(2.718 * plain["cost_s"], rel=0.001)
    assert late["cost_s"] < 0.6 * plain["cost_s"]


def test_the_model_is_applied_to_another_map(trodden_export, tmp_path):
    (tmp_path / "new.osm").write_text(osm_text(osm_elements(*grid(4))))
    trodden_export("--to geojson --out new --map new.osm --condition rain")
    roads = roads_in(tmp_path / "new")
    assert len(roads) == 48
    assert roads[-1]["cost_s"] == pytest.approx(2.718 * roads[-1]["time_s"], rel=0.001)


@pytest.mark.parametrize("engine", ["graphhopper", "brouter"])
def test_a_map_is_written_and_the_lack_of_an_osm_file_is_reported(engine, trodden_export, tmp_path):
    (tmp_path / "new.osm").write_text(osm_text(osm_elements(*grid(4))))
    assert "was rebuilt from the run" in trodden_export(f"--to {engine} --out plain").out
    assert (
        "was rebuilt from the run"
        not in trodden_export(f"--to {engine} --out new --map new.osm").out
    )
    assert all((tmp_path / out / "trodden.osm.pbf").is_file() for out in ("plain", "new"))
    again = f"--to {engine} --out new --map new/trodden.osm.pbf --force"
    assert "overwrite an input" in trodden_export(again, exits=2).err


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        ("--out out --condition snow", "It knows: rain"),
        ("--out out --time soon", "Write it like"),
        ("--out out --elevation hills.tif", "go with --map"),
        ("--out run/model.json", "cannot be written"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(options, cure, trodden_export, tmp_path):
    assert cure in trodden_export(f"--to osrm {options}", exits=2).err
    assert not (tmp_path / "out").exists()


def test_no_file_in_the_folder_is_lost(run, tmp_path):
    (tmp_path / "turns.csv").write_text("mine")
    (tmp_path / "trodden.brf").symlink_to(tmp_path / "elsewhere")
    for engine in "osrm", "brouter":
        with pytest.raises(InputError):
            export(run, engine, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["trodden.brf", "turns.csv"]
    export(run, "geojson", tmp_path)
    assert (tmp_path / "turns.csv").read_text() == "mine"


def test_an_interrupted_export_leaves_no_part_behind(run, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(geojson, "directed_roads", interrupt)
    with pytest.raises(KeyboardInterrupt):
        export(run, "geojson", tmp_path)
    assert not list(tmp_path.iterdir())


def test_transit_goes_only_to_geojson(run, tmp_path):
    profile = run.model.profile.model_copy(update={"mode": "transit"})
    transit = replace(run, model=run.model.model_copy(update={"profile": profile}))
    for engine in ENGINES.keys() - {"geojson"}:
        with pytest.raises(InputError, match="Use geojson"):
            export(transit, engine, tmp_path)
    assert export(transit, "geojson", tmp_path).files == ["roads.geojson", "README.txt"]


def test_exporting_loads_neither_torch_nor_flower(run, tmp_path):
    run.save(tmp_path / "run")
    script = (
        "import sys; from trodden_cli.main import app\n"
        f"for name in {list(ENGINES)}:\n"
        "    app(['export', 'run', '--to', name, '--out', name], standalone_mode=False)\n"
        "sys.exit(bool({'torch', 'flwr'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "geojson/roads.geojson").exists()
