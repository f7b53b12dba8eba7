"""The app of `flwr run`, on an in-process grid that stands in for Flower's Ray runtime."""

import itertools
import pickle
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from flwr.app import Context, RecordDict
from flwr.supercore.object_ref import load_app
from numba import cloudpickle

from trodden.config import load_config
from trodden.errors import InputError
from trodden.run import Run
from trodden_sim import TooFewPeopleWarning, Travellers, flower_app, simulate, simulate_tracks
from trodden_sim.runtime.grid import LocalGrid

FOLDER = Path(__file__).parents[2] / "simulations" / "flower-app"
APP = tomllib.loads((FOLDER / "pyproject.toml").read_text())["tool"]["flwr"]["app"]
PEOPLE = 6
RUN_IDS = itertools.count(1)

pytestmark = pytest.mark.filterwarnings("ignore::trodden_sim.TooFewPeopleWarning")


class RuntimeGrid(LocalGrid):
    """Like Flower's: large unordered node ids, and a pickled copy of the app for each message."""

    def __init__(self, nodes, run_config):
        app = cloudpickle.dumps(load_app(APP["components"]["clientapp"], ImportError))
        self.ids = [2**63 - 977 * partition for partition in range(nodes)]
        self.run_id, self.run_config = next(RUN_IDS), APP["config"] | run_config
        super().__init__(lambda message, context: pickle.loads(app)(message, context), self.ids)

    def context(self, node_id=1):
        node_config = {}
        if node_id in self.ids:
            node_config = {"partition-id": self.ids.index(node_id), "num-partitions": len(self.ids)}
        return Context(self.run_id, node_id, node_config, RecordDict(), self.run_config)


@pytest.fixture(scope="module")
def tracks(town, tmp_path_factory):
    path = tmp_path_factory.mktemp("tracks") / "tracks.parquet"
    simulate_tracks(town, Travellers(people=PEOPLE, trips=2)).to_parquet(path)
    return path


@pytest.fixture
def train(town_file, tracks, tmp_path, monkeypatch):
    monkeypatch.setattr(flower_app, "_SETTLE_S", 0)

    def train(settings="", *, nodes=PEOPLE, grid_type=RuntimeGrid, **changes):
        file, out = tmp_path / "settings.toml", tmp_path / "run"
        file.write_text(f"rounds = 2\n{settings}")
        paths = {"map": town_file, "tracks": tracks, "out": out, "config": file}
        grid = grid_type(nodes, {name: str(path) for name, path in paths.items()} | changes)
        load_app(APP["components"]["serverapp"], ImportError)(grid, grid.context())
        return Run.open(out)

    return train


def test_the_bundle_takes_no_file_that_lies_in_the_app_folder(tmp_path, monkeypatch):
    folder = shutil.copytree(FOLDER, tmp_path / FOLDER.name)
    (folder / "tracks").mkdir()
    for name in ("tracks.json", "tracks.gpx", "tracks/ann.jsonl", "tracks/pyproject.toml"):
        (folder / name).write_text("45.0,-30.0")
    monkeypatch.setenv("FLWR_HOME", str(tmp_path / "home"))
    subprocess.run([Path(sys.executable).with_name("flwr"), "build"], cwd=folder, check=True)
    (bundle,) = folder.glob("*.fab")
    with zipfile.ZipFile(bundle) as archive:
        assert sorted(archive.namelist()) == [".info/CONTENT", "pyproject.toml"]
        assert tomllib.loads(archive.read("pyproject.toml").decode())["tool"]["flwr"]["app"] == APP


def test_a_seeded_run_is_the_one_that_simulate_gives(train, town, tracks, tmp_path):
    run = train("seed = 5\nepsilon = 0.5", epsilon=8)
    expected = simulate(town, tracks, load_config(tmp_path / "settings.toml", epsilon=8)).run
    assert any(run.model.weights.values())
    assert (run.model, run.rounds, run.privacy) == (
        expected.model,
        expected.rounds,
        expected.privacy,
    )


def test_a_run_is_private_and_marked_as_simulated(train):
    with pytest.warns(TooFewPeopleWarning, match="6 people are too few"):
        privacy = train().privacy
    assert (privacy.private, privacy.simulated, privacy.mechanism.masked) == (True, True, False)
    assert privacy.epsilon == pytest.approx(1, abs=0.01)


def test_epsilon_comes_from_the_file_unless_the_run_config_gives_it(train):
    assert train("epsilon = 3").privacy.epsilon == pytest.approx(3, abs=0.03)
    assert train("privacy = false", epsilon=2).privacy.epsilon == pytest.approx(2, abs=0.02)


def test_a_worker_reads_the_tracks_once_a_run_and_begins_with_empty_ledgers(train, monkeypatch):
    reads, read_fixes = [], flower_app.read_fixes
    monkeypatch.setattr(
        flower_app, "read_fixes", lambda *given: reads.append(given) or read_fixes(*given)
    )
    for _ in range(2):
        reads.clear()
        assert [each.devices for each in train().rounds] == [PEOPLE, PEOPLE]
        assert len(reads) == 2  # The server's and the worker's


def test_the_server_waits_for_nodes_that_are_still_being_registered(train):
    class SlowGrid(RuntimeGrid):
        registered = itertools.count()

        def get_node_ids(self):
            return self.ids[: next(self.registered)]

    assert train(grid_type=SlowGrid).privacy.devices == PEOPLE


def test_nothing_is_saved_when_every_node_fails(train, tmp_path):
    class GridWithoutPartitions(RuntimeGrid):
        def context(self, node_id=1):
            return super().context()

    with pytest.raises(InputError, match="The nodes failed, so no run is saved"):
        train(grid_type=GridWithoutPartitions)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("given", "cure"),
    [
        ({"nodes": PEOPLE - 1}, "num-supernodes=6"),
        ({"nodes": PEOPLE + 1}, "num-supernodes=6"),
        ({"map": APP["config"]["map"]}, "lacks map. Give --run-config"),
        ({"tracks": APP["config"]["tracks"]}, "lacks tracks. Give --run-config"),
        ({"out": APP["config"]["out"]}, "lacks out. Give --run-config"),
        ({"out": "run"}, "gives out as run.*absolute"),
        ({"epsilon": "much"}, "epsilon: .*valid number"),
        ({"settings": "mask = true"}, "mask cannot work.*trodden simulate"),
        ({"settings": "dropout = 0.1"}, "dropout cannot work.*trodden simulate"),
        ({"settings": "holdout = 0.2"}, "holdout cannot work.*trodden simulate"),
        ({"settings": "seed = 0\ncohort = 3"}, "set cohort = 6"),
    ],
)
def test_a_run_that_cannot_work_is_refused_with_its_cure(train, given, cure):
    with pytest.raises(InputError, match=cure):
        train(**given)
