import json
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio import Affine

from support.cores import one_core
from support.processes import process
from trodden.config import Config
from trodden.errors import InputError
from trodden.run import Run
from trodden_server.report.budget_page import budget_page
from trodden_server.report.budget_statement import state_budget

ROOT = Path(__file__).resolve().parents[2]
TRAIN = "simulate --map town/town.osm.pbf --tracks town/tracks.parquet"
PAIR = "--from 45.002,-29.998 --to 45.012,-29.982"


def test_a_run_is_private_stands_alone_and_holds_no_exact_score(trained):
    folder, result = trained
    privacy = json.loads((folder / "run" / "privacy.json").read_text())
    assert privacy == result["privacy"]
    assert (privacy["private"], privacy["delta"], privacy["trust"]) == (True, 1e-6, "distributed")
    assert (privacy["devices"], len(privacy["rounds"])) == (120, 6)
    assert 3.99 < privacy["epsilon"] <= 4
    assert result["holdout"]["mirror_score"] > result["holdout"]["starting_mirror_score"]
    names = {file.name for file in (folder / "run").iterdir()}
    assert names == {
        "flows.npz",
        "run.json",
        "model.json",
        "privacy.json",
        "map.npz",
        "costs.npz",
        "report.html",
    }
    stored = "".join(file.read_text() for file in (folder / "run").glob("*.json"))
    assert "tracks.parquet" not in stored
    assert str(result["holdout"]["mirror_score"]) not in stored


def test_route_gives_one_answer_by_options_by_table_on_a_map_and_in_python(trained, trodden):
    (single,) = json.loads(process(f"route run {PAIR}", trained[0]))["features"]
    Path("pairs.csv").write_text(
        'id,from_lat,from_lon,to_lat,to_lon\n"=a ""b""",45.002,-29.998,45.012,-29.982\n'
        "far,1,1,2,2\n"
    )
    assert "1 of 2 pairs" in trodden("route run --pairs pairs.csv --out routes.geojson").out
    near, far = json.loads(Path("routes.geojson").read_text())["features"]
    assert (near["properties"]["id"], far["geometry"]) == ('=a "b"', None)
    assert "origin is over" in far["properties"]["reason"]
    (on_map,) = json.loads(trodden(f"route run --map town/town.osm.pbf {PAIR}").out)["features"]
    in_python = Run.open("run").planner.route((45.002, -29.998), (45.012, -29.982)).feature()
    assert single["geometry"] == near["geometry"]
    assert single == on_map == in_python
    (start,) = json.loads(trodden(f"route --map town/town.osm.pbf {PAIR}").out)["features"]
    assert start["properties"]["cost_s"] != single["properties"]["cost_s"]


def test_route_explains_itself_and_report_writes_the_page_again(trodden):
    printed = trodden(f"route run {PAIR} --alternatives 2")
    found = json.loads(printed.out)
    assert found["explanation"]["summary"] in printed.err
    ranks = [feature["properties"].get("alternative") for feature in found["features"]]
    assert ranks == [None, 1, 2][: printed.err.count("Alternative") + 1]
    assert trodden(f"route run {PAIR} --no-explain --format gpx").out.count("<trk>") == 1
    trodden("report run --out again.html")
    assert Path("again.html").read_text() == Path("run/report.html").read_text()
    assert re.search(
        r"A left turn</td><td>\d+ to \d+ s</td><td>[\d.]+ s", Path("again.html").read_text()
    )
    assert re.search(r"km/h ±\d", Path("again.html").read_text())


def test_evaluate_scores_tracks_in_any_format_alike(trodden):
    pd.read_parquet("town/tracks.parquet").to_csv("tracks.csv", sep=";", decimal=",", index=False)
    found = json.loads(trodden("evaluate run --tracks town/tracks.parquet --json").out)
    assert found["mirror_score"] > found["starting_mirror_score"] + 0.05
    assert json.loads(trodden("evaluate run --tracks tracks.csv --json").out) == found
    assert f"{found['mirror_score']:.3f}" in trodden("evaluate run --tracks tracks.csv").out


def test_one_person_gets_a_command_that_works_and_an_earlier_run_is_kept(trodden):
    refusal = trodden(
        f"{TRAIN} --out run --person-per all --config quick.toml --epsilon 2", exits=2
    )
    assert "1 person is too few" in refusal.err
    printed = trodden(refusal.err.splitlines()[-1].strip().removeprefix("trodden"))
    assert "NOT PRIVATE" in printed.out
    assert re.search(r"a left turn costs \d+ s", printed.out)
    assert Path("run").stat().st_mode & 0o077 == 0 < Path("run.earlier-1").stat().st_mode & 0o077
    assert [Run.open(run).privacy.private for run in ("run", "run.earlier-1")] == [False, True]
    for command in (
        f"route run {PAIR}",
        "budget report run",
        "evaluate run --tracks town/tracks.parquet",
    ):
        assert "NOT PRIVATE" in trodden(command).out


def test_too_few_people_are_told_so_before_training(trodden):
    notices = trodden(f"{TRAIN} --out other --config quick.toml --trust local").err
    assert (
        notices.index("150 people are too few")
        < notices.index("--trust distributed")
        < notices.index("Training")
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{TRAIN} --out town", "town holds files that are not a run"),
        (f"{TRAIN} --out quick.toml", "quick.toml cannot be written"),
        (f"{TRAIN} --out new --epsilon 0", "epsilon: Input should be greater"),
        (f"{TRAIN} --out new --epsilon nan", "epsilon: Input should be a finite number"),
        (f"{TRAIN} --out new --epsilon 1 --no-privacy", "not both"),
        (f"{TRAIN} --out new --mode boat", "no mode 'boat'"),
        (f"{TRAIN} --out new --config run/run.json", "run.json cannot be read as a TOML"),
        (f"{TRAIN} --out new --holdout 0.001", "leaves none on one side"),
        ("simulate --map no.pbf --tracks town --out new", "no map file no.pbf"),
        ("evaluate run --tracks run", "run/model.json is not GeoJSON"),
        (f"route town {PAIR}", "town is not a whole run"),
        (f"route {PAIR}", "Give a RUN folder, or --map"),
        ("route run --from 45,-30", "--from and --to"),
        ("route run --from here --to 1,2", "--from 'here' is not a place"),
        (f"route run {PAIR} --out run/model.json", "one of a run's own files"),
        ("budget report run --out run/privacy.json", "one of a run's own files"),
        ("budget report run --out run/report.html --force", "one of a run's own files"),
        ("report run --out run/model.json", "one of a run's own files"),
        ("evaluate run --tracks town/tracks.parquet --out run/a.html", "cannot be in a run"),
        (f"route run {PAIR} --alternatives 9", "0 to 3 alternatives"),
        (f"route run {PAIR} --format gpx --json", "GPX is not JSON"),
        ("budget plan --devices 2", "at least 3 devices"),
        ("generate --out town", "town is not empty"),
        ("generate --out new --towns 1", "2 to 10,000 towns"),
        ("generate --out new --towns 4 --map town/town.osm.pbf", "either --map or --towns"),
        ("generate --out new --prefer edge.view=1", "no feature 'edge.view'"),
    ],
)
def test_bad_input_exits_2_with_one_message(trodden, command, message):
    printed = trodden(command, exits=2)
    assert message in printed.err.splitlines()[-1]
    assert printed.out == ""
    assert not Path("new/run.json").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.rename(columns={"lat": "lon", "lon": "lat"}), "look swapped"),
        (lambda table: table.assign(lon=table["lon"] + 1), "no fix is on the map"),
    ],
)
def test_tracks_that_miss_the_map_are_explained(trodden, change, message):
    change(pd.read_parquet("town/tracks.parquet")).to_parquet("town/tracks.parquet")
    assert message in trodden(f"{TRAIN} --out new", exits=2).err
    assert message in trodden("tracks town/tracks.parquet --map town/town.osm.pbf", exits=2).err


@pytest.mark.parametrize("name", ["run.json", "model.json", "privacy.json", "map.npz", "costs.npz"])
def test_a_damaged_or_later_run_is_named(trodden, name):
    file = Path("run") / name
    if file.suffix == ".json":
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
        with pytest.raises(InputError, match="later Trodden"):
            Run.open("run")
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match=f"{name} is .*damaged"):
        Run.open("run")


def test_budget_plan_predicts_the_noise_that_the_run_used(trained, trodden):
    planned = json.loads(trodden("budget plan --devices 120 --rounds 6 --epsilon 4 --json").out)
    privacy = trained[1]["privacy"]
    assert planned["noise_per_device"] == privacy["mechanism"]["noise_scale"] / 2**16
    assert planned["rho"] == pytest.approx(privacy["rho"])
    printed = trodden("budget plan --devices 30 --rounds 2 --runs 3 --map town/town.osm.pbf").out
    assert all(part in printed for part in ("Each of 3 runs", "too few", "Forecast from simulated"))


def test_budget_report_says_the_same_in_the_terminal_in_json_and_on_the_page(trodden):
    report = json.loads(trodden("budget report run --json --out run/privacy.html").out)
    page = Path("run/privacy.html").read_text()
    assert trodden("budget report run").out.startswith(report["summary"])
    assert f"at most {np.exp(report['epsilon']):.3g} times" in report["summary"]
    assert list(report["statement"]) == [
        "Guarantee",
        "Released",
        "Mechanism",
        "Accounting",
        "Not covered",
    ]
    assert {"delta": 1e-6, "epsilon": report["epsilon"]} in report["epsilon_by_delta"]
    plots = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]
    assert [len(plot.find("polyline").get("points").split()) for plot in plots] == [7, 7]
    assert not re.search("src=|href=(?!.data:,)|url\\(|<script", page)


def test_text_from_a_run_stays_text_on_the_page(trained):
    changes = {"private": False, "reason": "<script>1</script>", "versions": {"<img>": "1"}}
    page = budget_page(
        state_budget(Run.open(trained[0] / "run").privacy.model_copy(update=changes))
    )
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<img", page)


def test_the_demo_shows_hidden_preferences_beside_learned_ones(tmp_path):
    printed = process("demo --people 100 --blocks 10 --epsilon 4", tmp_path)
    assert re.search(r"cobbles feel( +\d+% longer){3}", printed)
    assert "Private at epsilon 4" in printed
    assert list(tmp_path.iterdir()) == []


@one_core()
def test_real_taxis_are_routed_better_than_by_the_starting_profile(shared, tmp_path, trodden):
    porto = shared / "data" / "porto"

    def cover(source):
        trodden(f"route {source} --pairs {porto}/pairs.csv --out {tmp_path}/routes.geojson")
        command = [
            sys.executable,
            shared / "score.py",
            porto / "test.parquet",
            tmp_path / "routes.geojson",
        ]
        return json.loads(subprocess.check_output(command))["cover"]

    roads = f"--map {porto}/roads.osm.pbf"
    quick = "--no-privacy --config quick.toml"
    Path("quick.toml").write_text("rounds = 5\nstreets = false\n")
    trodden(f"simulate {roads} --tracks {porto}/train.parquet {quick} --out taxis")
    assert cover("taxis") > cover(roads) > 0.6


def test_the_wheel_holds_the_five_packages_and_the_profiles(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    packages = {name.split("/")[0] for name in names if "dist-info" not in name}
    assert packages == {"trodden", "trodden_client", "trodden_server", "trodden_sim", "trodden_cli"}
    assets = "roads/profiles/car.toml", "pages/map.js", "pages/style.css"
    assert {*(f"trodden/{name}" for name in assets), "trodden_server/exports/osrm.lua"} < {*names}


def test_every_setting_is_documented():
    documented = re.findall(
        r"^\| `(\w+)` \|", (ROOT / "docs/configuration.md").read_text(), re.MULTILINE
    )
    assert sorted(documented) == sorted(Config.model_fields)


@one_core()
def test_the_examples_in_the_python_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(
        "```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL
    ):
        exec(example, {})
    assert "Private at epsilon 2" in capsys.readouterr().out


def test_tracks_accounts_for_every_fix_and_draws_the_trips(trodden):
    table = pd.read_parquet("town/tracks.parquet")
    table.loc[:2, ["lat", "lon"]] = 0
    Path("logs").mkdir()
    table.to_csv("logs/all.csv", index=False)
    Path("logs/<script>.gpx").write_text('<gpx><wpt lat="45" lon="-30"/></gpx>')
    found = json.loads(trodden("tracks logs --map town/town.osm.pbf --out trips.html --json").out)
    assert (found["users"], found["fixes_read"]) == (150, len(table))
    assert found["fixes_in_trips"] + sum(found["fixes_dropped"].values()) == len(table)
    assert (found["fixes_dropped"]["null_island"], found["files"]["no_track"]) == (3, 1)
    page = Path("trips.html").read_text()
    drawn = json.loads(re.search('id="trips">(.*?)</script>', page)[1])
    assert len(drawn) == found["trips"] > 400
    assert (page.count("<script>"), "&lt;script&gt;.gpx" in page) == (1, True)
    assert Path("trips.html").stat().st_mode & 0o777 == 0o600
    assert re.search(r"At 0,0 +3", trodden("tracks logs").out)
    table.assign(mode="bike").to_csv("rides.csv")
    trips = [
        json.loads(trodden(f"tracks rides.csv --json {mode}").out)["trips"]
        for mode in ("", "--mode car")
    ]
    assert trips[0] > 400 > trips[1] == 0
    assert "waypoint" in trodden("tracks 'logs/<script>.gpx'").out


def test_the_published_forms_of_the_real_taxis_need_little_or_no_help(shared, trodden):
    porto = json.loads(trodden(f"tracks {shared}/data/porto/as-published.csv --json").out)
    table = pd.read_csv(shared / "data/porto/as-published.csv")
    assert porto["users"] == table["TAXI_ID"].nunique()
    assert porto["fixes_read"] == sum(len(json.loads(line)) for line in table["POLYLINE"])
    assert porto["trips"] > 0.8 * len(table)
    raw = f"{shared}/data/san-francisco/raw --columns lat,lon,-,time --person-per file"
    cabs = json.loads(trodden(f"tracks {raw} --json").out)
    assert (cabs["users"], cabs["users_without_trips"]) == (20, 0)


@one_core()
def test_a_bike_run_with_hills_and_own_columns_moves_to_another_map_only_with_them(trodden):
    with rasterio.open(
        "hills.tif",
        "w",
        "GTiff",
        40,
        40,
        1,
        "EPSG:4326",
        Affine(0.002, 0, -30.02, 0, -0.002, 45.05),
        "float32",
    ) as raster:
        raster.write(np.random.default_rng(0).uniform(0, 25, (40, 40)), 1)
    Path("own.csv").write_text(
        "way_id,scenery\n" + "".join(f"{way},1\n" for way in range(1, 80, 3))
    )
    town, hills, own = "--map town/town.osm.pbf", "--elevation hills.tif", "--way-columns own.csv"
    bike = f"{town} --mode bike {hills} {own}"
    trodden(f"generate --out rides {bike} --people 40 --prefer edge.own.scenery=-0.7")
    trodden(f"simulate {bike} --tracks rides/tracks.parquet --no-privacy --out bike")
    assert Run.open("bike").model.weights["edge.own.scenery"] < -0.3
    info = json.loads(trodden("map info bike --json").out)
    assert (info["mode"], info["has_elevation"]) == ("bike", True)
    assert info["edge_features"]["climb"] > 0.4
    assert "own.scenery" in trodden(f"map info town/town.osm.pbf --mode bike {own}").out
    assert trodden(f"route bike {PAIR} {bike}").out == trodden(f"route bike {PAIR}").out
    assert "--elevation" in trodden(f"route bike {PAIR} {town} {own}", exits=2).err
    assert "--way-columns" in trodden(f"route bike {PAIR} {town} {hills}", exits=2).err


@one_core()
def test_a_run_with_contexts_from_another_routes_by_each_pairs_time(trodden):
    Path("wet.csv").write_text("from,to,condition\n2025-01-06,2025-01-08,rain\n")
    Path("short.toml").write_text("rounds = 5\n")
    contexts = "--timezone Atlantic/Azores --conditions wet.csv --config short.toml"
    assert (
        "earlier runs" in trodden(f"{TRAIN} --out b --epsilon 50 {contexts} --start-from run").out
    )
    assert "Inherited" in trodden("budget report b").out
    # These people have no taste of the hour or the weather, so the run is given some.
    run, tastes = Run.open("b"), {"peak": {"turn.junction": 1.0}, "rain": {"edge.named": 0.5}}
    model = run.model.model_copy(update={"context_weights": tastes})
    replace(run, model=model, costs_by_context=model.costs_on(run.map)).save("b")
    Path("pairs.csv").write_text(
        "from_lat,from_lon,to_lat,to_lon,time\n45.002,-29.998,45.012,-29.982,2027-01-04T09:30Z\n"
    )

    def routes(options):
        return json.loads(trodden(f"route b {options}").out)["features"]

    timed = routes("--pairs pairs.csv --condition rain")
    assert timed == routes(f"{PAIR} --time 2027-01-04T08:30 --condition Rain")
    assert timed != routes(f"{PAIR} --condition rain") != routes(PAIR)
    assert "is not a time" in trodden(f"route b {PAIR} --time noon", exits=2).err
    assert "not a time zone" in trodden(f"{TRAIN} --out c --timezone Mars", exits=2).err
    printed = trodden("evaluate b --tracks town/tracks.parquet --conditions wet.csv").out
    assert all(
        word in printed for word in ("Shortest", "Fastest", "Under 2 km", "resampling people")
    )


def test_help_and_route_load_no_heavy_library(trained):
    for command, heavy in (("--help", "numpy"), (f"route run {PAIR}", "torch|flwr|pandas")):
        words = [sys.executable, "-X", "importtime", "-m", "trodden_cli", *command.split()]
        done = subprocess.run(words, cwd=trained[0], capture_output=True, text=True, check=True)
        assert "typer" in done.stderr
        assert not re.search(rf"\| +({heavy})\n", done.stderr)


def test_control_codes_in_a_name_do_not_reach_the_terminal(trodden):
    error = trodden(f"route '\x1b[31mrun' {PAIR}", exits=2).err
    assert ("[31mrun" in error, "\x1b" in error) == (True, False)


def test_only_the_run_that_compiles_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    program = (
        "import numpy, trodden.roads.sphere_kernels as sphere, trodden_cli.terminal as terminal;"
        "terminal.show_logs(); sphere.to_lon_lat(sphere.from_lon_lat(numpy.zeros((1, 2))))"
    )
    runs = (subprocess.run([sys.executable, "-c", program], capture_output=True) for _ in "12")
    assert [(run.returncode, run.stderr.count(b"Compiling")) for run in runs] == [(0, 1), (0, 0)]


def test_the_version_is_the_changelogs_newest(in_process):
    newest = re.search("^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert in_process("--version").out == f"trodden {newest}\n"


def test_tracks_finds_a_cyclists_mode_names_idle_files_and_picks_days(trodden):
    table = pd.read_parquet("town/tracks.parquet").query("user < 3").assign(mode="Radfahrt")
    Path("rides").mkdir()
    table.drop(columns="user").to_csv("rides/long.csv", index=False)
    table.drop(columns="user")[:2].to_csv("rides/short.csv", index=False)
    asked = "tracks rides --map town/town.osm.pbf --out trips.html"
    found = json.loads(trodden(f"{asked} --json").out)
    assert (found["mode"], found["files_without_trips"]) == (
        "bike",
        {"rides/short.csv": "too_short"},
    )
    assert found["trips"] > 5
    assert "Give --mode" in trodden(f"{asked} --mode car").out
    day = table["time"].min().to_pydatetime().astimezone().date()
    assert 0 < json.loads(trodden(f"{asked} --dates {day} --json").out)["trips"] < found["trips"]
    assert json.loads(trodden(f"{asked} --dates 1999-01-01 --json").out)["fixes_read"] == 0
