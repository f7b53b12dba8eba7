"""`trodden ask` without its page, `trodden route --personal`, and the files behind them."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from support.chosen_runs import run_on
from support.small_maps import STREET, build, lat_lon
from trodden.errors import InputError
from trodden_cli.routing.route import SituationChoice
from trodden_client.exclusions import Exclusions, Place
from trodden_client.own_folder import OwnFolder
from trodden_client.personal.tastes.answers import SITUATIONS, AnswerFile, Answers, Ask
from trodden_client.personal.tastes.interview import Question
from trodden_client.personal.tastes.person import Tastes
from trodden_sim import Travellers, simulate_tracks

PAIR = "--from {},{} --to {},{}".format(*lat_lon(-50, 0), *lat_lon(1050, 0))


@pytest.fixture
def trodden(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)
    return in_process


@pytest.fixture
def tastes(run, candidates, tmp_path):
    """Someone in the town who shuns cobbles, unless they are late."""
    tastes, pairs = Tastes(run, tmp_path / "home"), range(len(candidates.pairs))
    extra_m = [np.subtract(*candidates.extents(pair, "edge.cobbles")) for pair in pairs]
    # In these pairs most people would take the cobbles.
    is_telling = [
        np.subtract(*candidates.routes_of(pair).cost_s(run.costs)) * extra_m[pair] < 0
        for pair in pairs
    ]
    for pair in np.argsort(np.abs(extra_m) * is_telling)[-14:].tolist():
        smooth, cobbled = "ba" if extra_m[pair] > 0 else "ab"
        topic = candidates.topic(pair)
        for situation, answer in (("usual", smooth), ("late", cobbled)):
            tastes.answer(Question(pair, topic, Ask("choice", situation), ("a", "b")), answer)
            topic = tastes.answers().topics[-1]
    return tastes


@pytest.fixture
def other_run(tmp_path):
    """On another map: a cobbled street of 1,000 m, and a way round of 1,200 m."""
    nodes = {1: (-100, 0), 2: (0, 0), 3: (1000, 0), 4: (1100, 0), 5: (0, 100), 6: (1000, 100)}
    ways = {1: ([1, 2], STREET), 2: ([3, 4], STREET), 3: ([2, 5, 6, 3], STREET)}
    cobbled = {4: ([2, 3], STREET | {"surface": "sett"})}
    run_on(build(nodes, ways | cobbled), {}).save(tmp_path / "run")


@pytest.mark.usefixtures("tastes", "other_run")
def test_answers_change_the_route_under_another_run_and_say_why(trodden, tmp_path):
    def routed(more=""):
        found = json.loads(trodden(f"route run {PAIR} --json {more}").out)
        return round(found["features"][0]["properties"]["distance_m"], -2), found

    length_m, found = routed("--personal --home home")
    assert (routed()[0], length_m) == (1100, 1300)
    assert routed("--personal --home home --situation LATE")[0] == 1100
    explanation = found["explanation"]
    assert explanation["summary"].endswith("by most people's route.")
    assert re.fullmatch(
        r"1.0 km less on cobbles, which feel \d+% longer to you", explanation["reasons"][0]
    )
    assert round(explanation["population"]["properties"]["distance_m"], -2) == 1100
    assert "no privacy guarantee" in found["privacy"]
    assert tuple(SituationChoice) == SITUATIONS

    trodden(f"route run {PAIR} --personal --home home --out mine.gpx")
    assert (tmp_path / "mine.gpx").stat().st_mode & 0o777 == 0o600
    assert "in a run" in trodden(f"route run {PAIR} --personal --home home --out run/a", 2).err
    assert not (tmp_path / "run" / "a").exists()


def test_what_was_learned_is_said_and_can_be_undone_shared_and_forgotten(
    trodden, tastes, run_folder
):
    def shown(more="--show"):
        return json.loads(trodden(f"ask {run_folder} --home home --json {more}").out)

    said = trodden(f"ask {run_folder} --home home --show").out
    assert re.search(r"Cobbles( probably)? feel \d+% longer to you", said)
    assert "You choose differently when you are late" in said
    assert (shown()["answers"], shown()["shared"], shown("--share")["shared"]) == (28, False, True)
    consent = tastes.own.consent()
    assert (shown("--undo")["answers"], tastes.own.consent() != consent) == (27, True)
    stored = (tastes.own.answers / "car.json").read_text()
    assert not re.search(r"Street|Avenue|lat\b|lon\b", stored)
    assert {file.stat().st_mode & 0o777 for file in tastes.own.answers.iterdir()} == {0o600}
    assert trodden("ask --no-share --home home").out == "Your answers are not shared.\n"
    trodden("ask nowhere --share --home home", exits=2)
    assert not shown()["shared"]
    trodden("ask --share --home home")
    trodden("ask --no-share --show --home home", exits=2)
    assert not shown()["shared"]
    trodden("ask --share --home home")
    trodden("client forget --home home")
    assert (shown()["answers"], shown()["shared"], shown()["findings"]) == (0, False, [])


def test_own_tracks_teach_the_same_tastes_but_not_where_excluded(
    trodden, run, run_folder, tmp_path
):
    liking = Travellers().hidden(run.map.roads.profile) | {"edge.residential": -0.7}
    traveller = Travellers(people=1, trips=40, preferences=liking)
    simulate_tracks(run.map, traveller).to_csv(tmp_path / "mine.csv")
    learn = f"ask {run_folder} --home home --tracks mine.csv --json"
    found = json.loads(trodden(learn).out)
    changes = {each["trait"]: each["change"] for each in found["findings"]}
    assert (found["trips"] > 30, changes["edge.residential"] < -0.2) == (True, True)
    own = OwnFolder(tmp_path / "home")
    own.exclude(Exclusions(places=(Place(lat=45, lon=-30, radius_m=20_000),)))
    assert "no usable trip" in trodden(learn, 2).err
    assert not own.personal.exists()


def test_forgetting_while_an_answer_is_saved_keeps_nothing(tastes):
    def forget_first(answers):
        tastes.own.forget()
        return answers

    last = tastes.answers().topics[-1]
    with pytest.raises(InputError, match="Nothing was kept"):
        AnswerFile(tastes.own, "car").change(forget_first)
    with pytest.raises(InputError, match="no longer the last"):
        tastes.answer(Question(0, last, Ask("choice", "rain"), ("a",)), "a")
    assert (tastes.answers(), tastes.own.answers.exists()) == (Answers(), False)


def test_answers_about_features_that_a_profile_lacks_still_count(tastes, run):
    file = tastes.own.answers / "car.json"
    before = tastes.posterior().taste("usual")[tastes.traits.names.index("edge.cobbles")]
    file.write_text(file.read_text().replace("edge.lit", "edge.gone"))
    after = Tastes(run, tastes.own.folder).posterior().taste("usual")
    assert after[tastes.traits.names.index("edge.cobbles")] == pytest.approx(before, rel=0.4)
    assert after[tastes.traits.names.index("edge.lit")] == pytest.approx(0, abs=1e-9)


@pytest.mark.usefixtures("other_run")
@pytest.mark.parametrize(
    ("words", "stored", "message"),
    [
        ("ask --home home", None, "Give the folder of a trained RUN"),
        ("ask run --home run/home", None, "cannot be in a run"),
        ("ask run --home home --undo", None, "no answer to take back"),
        ("ask run --home nowhere --show", None, "not a device's folder"),
        ("ask run --home home --near here", None, "is not a place"),
        ("ask run --home home --tracks nothing.gpx", None, "nothing.gpx"),
        ("ask run --home home --show", "", "car.json is damaged"),
        ("ask run --home home --undo", '{"format": 2}', "later Trodden"),
        (f"route run {PAIR} --situation late", None, "go with --personal"),
        (f"route --map map.osm {PAIR} --personal", None, "needs a RUN"),
        (f"route run {PAIR} --personal --home home", None, "Run `trodden ask` first"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(trodden, tmp_path, words, stored, message):
    own = OwnFolder.open(tmp_path / "home", create=True)
    if stored is not None:
        own.keep(own.answers / "car.json", stored.encode(), own.consent())
    assert message in trodden(words, 2).err
    assert stored is None or (own.answers / "car.json").read_text() == stored


def test_the_main_job_loads_nothing_personal_and_personal_routes_load_no_torch():
    for module, unwanted in (
        ("trodden_client.transport.worker, trodden_cli.main", "trodden_client.personal"),
        (
            ", ".join(
                f"trodden_client.personal.tastes.{n}" for n in ("service", "inference.from_trips")
            ),
            "torch",
        ),
    ):
        code = f"import sys, {module}; sys.exit({unwanted!r} in sys.modules)"
        assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
