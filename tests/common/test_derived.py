"""What a stored run keeps on disk, and the files of the cache."""

import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from support.chosen_runs import PRIVATE, run_on
from support.small_maps import STREET, build, grid, lat_lon, osm_elements, osm_text
from trodden import maps
from trodden import run as runs
from trodden.errors import InputError
from trodden.findings import Findings
from trodden.io import archives, checked_files, derived
from trodden.irl.contexts import Contexts
from trodden.irl.costs import Costs
from trodden.irl.preferences import Gauge
from trodden.irl.street_terms import NO_STREETS
from trodden.routing import router
from trodden.run import Run
from trodden.travel_times.areas import Areas
from trodden.travel_times.broadcast import PARTS_OF_WEEK, weight_count
from trodden.travel_times.learned import TravelTimes
from trodden_server import report

NOT_PRIVATE = PRIVATE.model_copy(update={"private": False, "reason": "seeded"})
NODES, WAYS = grid(4)
ENDS = lat_lon(20, 0), lat_lon(580, 0)
NOON, NIGHT = (datetime.fromisoformat(f"2027-01-04T{hour}:00") for hour in (12, 23))


def ways(**tags):
    """The direct way is a named street, whose middle block is closed by day."""
    direct = {way for way, (nodes, _) in WAYS.items() if not any(NODES[n][1] for n in nodes)}
    found = WAYS | {way: (WAYS[way][0], STREET | {"name": "High Street"} | tags) for way in direct}
    nodes, middle = found[shut := sorted(direct)[1]]
    return found | {shut: (nodes, middle | {"access:conditional": "no @ 07:00-19:00"})}, direct


@pytest.fixture(scope="module")
def run():
    described, direct = ways()
    roads = (compiled := build(NODES, described)).roads
    vector = np.random.default_rng(0).normal(
        0, 0.05, weight_count(len(roads.profile.weight_names), NO_STREETS)
    )
    facts = {"timezone": "UTC", "areas": Areas.over(roads), "travelled": [True] * PARTS_OF_WEEK}
    return run_on(
        compiled,
        times=TravelTimes.of(vector, roads, NO_STREETS, **facts),
        streets=dict.fromkeys(direct, (2.0, 2.0)),
        contexts=Contexts(timezone="UTC"),
        context_weights={"night": {"turn.left": 1.0}},
    )


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "FEWEST_EDGES_KEPT", 1)
    monkeypatch.setenv("TRODDEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


def answers(run, times=(None, NOON, NIGHT)):
    explainer, contexts = Findings(run).explainer(), run.model.contexts
    found = [explainer.compare(*ENDS, contexts.of(time), time=time) for time in times]
    return [(each.route.feature(), each.as_json()) for each in found]


def kept(folder):
    return sorted(folder.glob("derived*/*.npz"))


def forbid_work(monkeypatch):
    for owner, name in ((router, "customize"), (Gauge, "__init__"), (TravelTimes, "on")):
        monkeypatch.setattr(owner, name, lambda *_, name=name: pytest.fail(f"{name} ran again"))


def test_a_later_process_gives_the_same_answers_and_works_nothing_out(run, monkeypatch):
    run.save("run")
    expected = answers(run)
    assert "High Street" in expected[2][1]["reasons"][0]
    assert expected[1][1]["fastest"]["geometry"] != expected[2][1]["fastest"]["geometry"]
    assert answers(Run.open("run")) == expected
    forbid_work(monkeypatch)
    assert answers(Run.open("run")) == expected


def test_training_leaves_a_run_ready_for_its_first_route(run, monkeypatch):
    monkeypatch.setattr(report, "report_page", lambda _: "")
    report.save_with_report(run, "run")
    expected = answers(run, [None])
    forbid_work(monkeypatch)
    assert answers(Run.open("run"), [None]) == expected


def test_what_one_run_kept_serves_no_other_costs_map_or_code(run, cache, monkeypatch, tmp_path):
    run.save("run")
    before = answers(opened := Run.open("run"))
    model = run.model.model_copy(update={"streets": {}})
    changes = {"model": model, "costs_by_context": model.costs_on(run.map)}
    (other := replace(run, **changes)).save("run")
    assert answers(replace(opened, **changes)) == answers(Run.open("run")) == answers(other)
    assert answers(other) != before
    for speed in ("20", "70", "20"):
        (tmp_path / "new.osm").write_text(osm_text(osm_elements(NODES, ways(maxspeed=speed)[0])))
        assert answers(opened.on("new.osm")) == answers(run.on("new.osm")) != before
    files = kept(cache)
    monkeypatch.setattr(derived, "_code", lambda: "a later release")
    Run.open("run").planner.router(0)
    assert len(kept(cache)) > len(files)


@pytest.mark.parametrize("harm", ["swapped", "changed", "cut"])
def test_a_harmed_file_is_made_again(run, cache, harm):
    run.save("run")
    expected = answers(Run.open("run"), [NIGHT])
    sound = [file.read_bytes() for file in kept(cache)]
    harmed = {
        "swapped": sound[1:] + sound[:1],
        "changed": [data[:260] + bytes([data[260] ^ 64]) + data[261:] for data in sound],
        "cut": [data[:-9] for data in sound],
    }
    for file, data in zip(kept(cache), harmed[harm], strict=True):
        file.write_bytes(data)
    assert answers(Run.open("run"), [NIGHT]) == expected
    assert [file.read_bytes() for file in kept(cache)] == sound


def test_personal_costs_are_not_kept(run, cache):
    run.save("run")
    (opened := Run.open("run")).prepare()
    files = kept(cache)
    own = opened.planner_with(
        [Costs(1 / each.edge_s, each.turn_s) for each in run.costs_by_context]
    )
    assert own.route(*ENDS).cost_s < opened.planner.route(*ENDS).cost_s / 10
    own.route(*ENDS, time=NIGHT)
    assert kept(cache) == files


def test_a_run_that_is_not_private_keeps_all_in_its_own_folder(run, cache, tmp_path):
    replace(run, privacy=NOT_PRIVATE).save(folder := tmp_path / "run")
    (opened := Run.open(folder)).prepare()
    assert (cache.exists(), kept(folder)[0].parent.stat().st_mode & 0o777) == (False, 0o700)
    run.save("public")
    shutil.copytree(folder, copy := tmp_path / "copy")
    shutil.copytree("public", copy, dirs_exist_ok=True)
    Run.open(copy)
    run.save(folder)
    assert answers(opened) == answers(run)
    assert not [*copy.glob("derived*"), *folder.glob("derived*")]


def test_nothing_is_kept_from_a_run_that_was_written_over_while_open(run, cache, monkeypatch):
    monkeypatch.setattr(archives, "SMALLEST_MAPPED_BYTES", 1)
    run.save("run")
    run_on(run.map, {}, contexts=run.model.contexts).save("other")
    opened = Run.open("run")
    shutil.copyfile("other/costs.npz", "run/costs.npz")
    assert opened.planner.route(*ENDS).cost_s != run.planner.route(*ENDS).cost_s
    assert not kept(cache)


def test_costs_that_were_changed_in_place_are_not_kept(run):
    run.save("run")
    Run.open("run").timed_map  # noqa: B018
    (opened := Run.open("run")).costs.edge_s[::2] *= 50
    assert answers(opened) != answers(run) == answers(Run.open("run"))


def test_a_run_that_is_replaced_while_it_opens_writes_nothing_into_the_new_one(run, monkeypatch):
    replace(run, privacy=NOT_PRIVATE).save("run")
    monkeypatch.setattr(runs, "drop_strays", lambda *_: run.save("run"))
    assert answers(Run.open("run")) == answers(run)
    assert not [*Path("run").glob("derived*")]


def test_a_cache_that_cannot_be_written_stops_nothing(run, cache):
    run.save("run")
    opened = Run.open("run")
    shutil.rmtree(cache)
    cache.write_text("Not a folder")
    assert answers(opened) == answers(Run.open("run")) == answers(run)


def test_the_files_read_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(derived, "MOST_BYTES", 30_000)
    store, files = derived.Derived(tmp_path), {}
    for name, days_ago in {"old": 9, "used": 1, "older": 20, "new": 0}.items():
        store.keep(name, lambda: [np.zeros(1000)])
        (files[name],) = set(tmp_path.glob("*.npz")) - {*files.values()}
        os.utime(files[name], (time.time() - days_ago * 86_400, 0))
    assert [name for name, file in files.items() if not file.exists()] == ["older"]


def test_a_large_file_is_checked_once_and_again_after_any_write(tmp_path, monkeypatch):
    monkeypatch.setattr(checked_files, "SMALLEST_REMEMBERED_BYTES", 1)
    checks, check = [], archives._check
    monkeypatch.setattr(archives, "_check", lambda archive: checks.append(1) or check(archive))
    archives.write_arrays(path := tmp_path / "a.npz", {"floats": np.zeros(10_000)})
    for _ in range(2):
        archives.read_arrays(path, whole=False)
    assert len(checks) == 1
    monkeypatch.setattr(checked_files, "TRUSTED_S", -1)
    archives.read_arrays(path, whole=False)
    assert len(checks) == 2
    monkeypatch.setattr(checked_files, "TRUSTED_S", 1000)
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(40_000)
        file.write(b"!")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match="checksum"):
        archives.read_arrays(path, whole=False)


def test_a_map_that_several_want_at_once_is_compiled_once(tmp_path, monkeypatch):
    (path := tmp_path / "a.osm").write_text(osm_text(osm_elements(NODES, WAYS)))
    compiled, compile_map, load = [], maps.compile_map, maps.Map.load
    all_have_missed, missed = threading.Barrier(3), threading.local()

    def missing_together(file):
        try:
            return load(file)
        finally:
            if not hasattr(missed, "once"):
                missed.once = all_have_missed.wait(60)

    monkeypatch.setattr(maps.Map, "load", missing_together)
    monkeypatch.setattr(maps, "compile_map", lambda *a: compiled.append(a) or compile_map(*a))
    with ThreadPoolExecutor(3) as pool:
        opened = [*pool.map(maps.open_map, [path] * 3)]
    assert (len(compiled), {len(each.hierarchy.rank) for each in opened}) == (1, {48})
