"""A trained model on simulated people: its quality, its folder, the stream and the commands."""

import json
import stat

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from support.quick_lookahead import PEOPLE, one_person, short_pretraining, trained_model
from trodden.config import Config
from trodden.errors import InputError
from trodden.lookahead.model import LookaheadModel
from trodden_client.personal.lookahead import tables
from trodden_client.personal.lookahead.stream import LookaheadStream
from trodden_server.lookahead import job
from trodden_sim import Travellers, simulate_tracks
from trodden_sim.lookahead import LookaheadSimulation, evaluate_lookahead
from trodden_sim.synthetic.travellers import simulate_people

EARTH = Geod(ellps="WGS84")


@pytest.fixture
def model(town_file):
    return trained_model(town_file)


@pytest.fixture
def trodden(model, town, tmp_path, monkeypatch, in_process):
    """Runs a command in this process, beside the folder `model` and the file `mine.csv`."""
    monkeypatch.chdir(tmp_path)
    model.save("model")
    simulate_tracks(town, Travellers(people=1, trips=6, gap_share=1)).to_csv("mine.csv")

    def run(words, exits=0):
        printed = in_process(words, exits)
        return printed.out if not exits else " ".join(printed.err.split())

    return run


def test_rounds_improve_on_the_map_alone_and_on_every_simple_guess(model, town):
    table = simulate_tracks(town, PEOPLE.model_copy(update={"seed": 1}))
    found = evaluate_lookahead(model, table)
    assert found.minute.error_m["model"] < 0.95 * found.minute.error_m["map_alone"]
    assert found.minute.ratio < 0.8
    assert found.gaps.ratio < 0.8
    assert 0.8 < found.minute.coverage < 0.98
    assert 0.8 < found.gaps.coverage < 0.98

    # A fix comes every 15 s, so the same figures follow from the table by shifting it.
    here, trips = table[["lon", "lat"]], table.groupby("trip")[["lon", "lat"]]
    before, later = trips.shift(1), trips.shift(-4)
    is_case = before["lat"].notna() & later["lat"].notna()
    assert found.minute.cases == is_case.sum()
    for name, guess in (("standing_still", here), ("constant_velocity", 5 * here - 4 * before)):
        error_m = EARTH.inv(*guess[is_case].to_numpy().T, *later[is_case].to_numpy().T)[2]
        assert found.minute.error_m[name] == pytest.approx(error_m.mean(), rel=0.005)


@pytest.mark.parametrize("interval_s", [1, 20, 150])
def test_the_stream_says_what_the_table_does_whatever_the_interval(model, town, interval_s):
    fixes = one_person(town, interval_s=interval_s, trips=3).take(slice(330))
    table, stream = (
        tables.predict(model, fixes, (0.5, 0, -0.5)),
        LookaheadStream(model, (0.5, 0, -0.5)),
    )
    said = pd.DataFrame([stream.step(*fix) for fix in zip(*fixes[:3], strict=True)])
    assert said[["lat", "lon"]].to_numpy() == pytest.approx(
        table[["ahead_lat", "ahead_lon"]].to_numpy(), abs=2e-6
    )
    for name in ("along_m", "across_m", "miss"):
        assert list(said[name]) == pytest.approx(list(table[name]), abs=0.06, nan_ok=True)
    assert said["is_anomaly"].mean() < 0.1
    assert len(stream._time_s) <= 250


def test_a_jump_is_flagged_and_does_not_throw_the_next_forecast_far_off(model, town):
    fixes, stream = one_person(town, trips=1, trip_km=3), LookaheadStream(model)
    for fix in zip(*fixes.take(slice(10))[:3], strict=True):
        usual = stream.step(*fix)
    assert stream.step(0.0, 0.0, fixes.time_s[9]) == usual
    wild = stream.step(fixes.lat[10] + 1, fixes.lon[10], fixes.time_s[10])
    assert (usual.is_anomaly, wild.is_anomaly) == (False, True)
    back = stream.step(fixes.lat[11], fixes.lon[11], fixes.time_s[11])
    assert not back.is_anomaly
    assert EARTH.inv(back.lon, back.lat, fixes.lon[11], fixes.lat[11])[2] < 1000
    assert stream.step(fixes.lat[0], fixes.lon[0], fixes.time_s[0]).miss is None
    with pytest.raises(InputError, match="latitude"):
        stream.step(np.nan, 0.0, 0.0)


def test_an_embedding_helps_a_person_who_is_unlike_the_others(model, town):
    fixes = one_person(town, trips=40)
    slow = fixes._replace(time_s=fixes.time_s[0] + 2 * (fixes.time_s - fixes.time_s[0]))
    error_m = evaluate_lookahead(model, {"slow": slow}).personal.error_m
    assert error_m["model"] < 0.97 * error_m["no_embedding"]


def test_a_private_run_is_the_same_when_it_is_interrupted(town, tmp_path, monkeypatch):
    people = simulate_people(town, Travellers(people=4, trips=1))
    training, out = (
        LookaheadSimulation(town, people, Config(rounds=3, seed=1, mask=True)),
        tmp_path / "m",
    )

    step = job.LookaheadLearning.step

    def step_and_stop(learning, mean):
        step(learning, mean)
        raise KeyboardInterrupt

    with short_pretraining(steps=20):
        whole = training.train().model
        with monkeypatch.context() as patched:
            patched.setattr(job.LookaheadLearning, "step", step_and_stop)
            with pytest.raises(KeyboardInterrupt):
                training.train(out=out)
    monkeypatch.delattr(job, "pretrain")
    training.train(out=out)
    resumed = LookaheadModel.open(out)
    assert (resumed.rounds, resumed.privacy) == (whole.rounds, whole.privacy)
    assert (resumed.weights == whole.weights).all()
    assert (whole.privacy.mechanism.task, whole.privacy.mechanism.masked) == ("lookahead", True)
    assert 0.999 < whole.privacy.epsilon <= 1
    assert {file.name for file in out.iterdir()} == {
        "lookahead.json",
        "privacy.json",
        "map.npz",
        "flows.npz",
    }


def test_an_embedding_is_used_until_it_is_forgotten_and_exclusions_apply(trodden, model, tmp_path):
    def predicted():
        return json.loads(trodden("lookahead predict model --tracks mine.csv --home me --json"))

    fit = "lookahead fit model --tracks mine.csv --home me --json"
    assert any(json.loads(trodden(fit))["values"])
    (kept,) = (tmp_path / "me" / "derived" / "personal").iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    known = predicted()
    trodden("client forget --home me")
    assert not kept.exists()
    stranger = predicted()
    assert stranger != known

    whole = json.loads(trodden(fit))["hidden_fixes"]
    kept.write_text(kept.read_text().replace(model.digest, "0" * 16))
    assert predicted() == stranger
    trodden("client exclude --home me --dates 2025-01-06..2025-01-08")
    assert 0 < json.loads(trodden(fit))["hidden_fixes"] < 0.8 * whole
    assert min(row["time"] for row in predicted()) > "2025-01-09"
    trodden("client exclude --home me --dates 2025-01-01..2025-02-01")
    assert "nothing to fit" in trodden(fit, exits=2)


def test_bridge_fills_each_gap_and_writes_for_the_owner_alone(trodden, tmp_path):
    trodden("lookahead fit model --tracks mine.csv --home me")
    assert "Filled in" in trodden("lookahead bridge model --tracks mine.csv --home me --out f.csv")
    assert stat.S_IMODE((tmp_path / "f.csv").stat().st_mode) == 0o600
    filled, mine = (pd.read_csv(name, parse_dates=["time"]) for name in ("f.csv", "mine.csv"))
    step_s = pd.concat([filled["time"], mine["time"]]).sort_values().diff().dt.total_seconds()
    assert len(filled) >= 6
    assert set(step_s[step_s < 3600]) == {15}
    assert "were far from" in trodden("lookahead predict model --tracks mine.csv --home me")
    assert "A straight line" in trodden("lookahead evaluate model --tracks mine.csv")
    assert "no embedding" in " ".join(trodden("budget report model").split())


def test_bad_input_is_named_and_a_model_is_never_taken_for_a_run(trodden, town_file, tmp_path):
    (tmp_path / "untimed.csv").write_text("user,lat,lon\n1,45.001,-29.99\n1,45.005,-29.99\n")
    inputs, mine = f"--map {town_file} --tracks mine.csv", "--tracks mine.csv --home me"
    trodden(f"lookahead fit model {mine}")
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "privacy.json").write_text("{}")
    for command, message in (
        (f"simulate {inputs} --out model", "model holds a look-ahead model, and is left"),
        (f"simulate {inputs} --out new --start-from model", "not road costs"),
        ("report model", "not road costs"),
        (f"lookahead train {inputs} --out run", "run holds road costs, and is left"),
        (f"lookahead predict run {mine}", "not a look-ahead model"),
        (f"lookahead predict nothing {mine}", "lookahead.json cannot be read"),
        (f"lookahead train {inputs} --out new", "--out new --no-privacy"),
        (f"lookahead train {inputs} --tracks untimed.csv --out new", "with times"),
        (f"lookahead predict model {mine} --tracks untimed.csv", "has a time"),
        (f"lookahead predict model {mine} --out model/mine.csv", "cannot be in a run"),
        (f"lookahead predict model {mine} --out mine.csv", "overwrite an input"),
        (f"lookahead predict model {mine} --home typo", "not a device's folder"),
        (f"lookahead bridge model {mine} --every nan", "every 1 to 300 s"),
    ):
        assert message in trodden(command, exits=2)

    manifest = tmp_path / "model" / "lookahead.json"
    stored = json.loads(manifest.read_text())
    for change, message in (({"format": 2}, "later Trodden"), ({"weights": [0.0]}, "is damaged")):
        manifest.write_text(json.dumps(stored | change))
        assert message in trodden(f"lookahead predict model {mine}", exits=2)
    manifest.write_text(json.dumps(stored))
    np.savez(tmp_path / "model" / "flows.npz", flows=np.ones(3, np.float32))
    assert "does not hold flows" in trodden(f"lookahead predict model {mine}", exits=2)
