import gc
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import uuid
from functools import cache
from pathlib import Path

# Before NumPy and the commands are imported, which read these. Idle BLAS threads spin.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
_DATA = tempfile.TemporaryDirectory(prefix="trodden-tests-")
os.environ["XDG_DATA_HOME"] = _DATA.name

import pytest
import typer.main
from filelock import FileLock
from hypothesis import HealthCheck, settings

import trodden  # noqa: F401  (turns off Flower's telemetry before any test imports Flower)

# Tests that are run in the background would pass on their deafness to Ctrl-C to what they start.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Whole files are handed to the workers in this order, and the rest follow. Those that often wait
# for other processes alternate with those that compute, so that no core is idle.
_LONG_FILES = [
    "deployment/test_faults.py",
    "cli/test_commands.py",
    "deployment/test_node.py",
    "simulations/test_learning.py",
    "simulations/test_ray.py",
    "simulations/test_audit.py",
    "deployment/test_lookahead.py",
    "research/test_examples.py",
    "deployment/test_manual.py",
    "client/routines/test_days.py",
    "deployment/test_check_in.py",
    "simulations/test_details.py",
    "simulations/test_resuming.py",
    "travel_times/test_learning_times.py",
    "simulations/test_findings.py",
    "server/service/test_over_http.py",
    "server/service/test_operating.py",
    "pages/test_in_chromium.py",
    "research/test_own_parts.py",
]
# Typer would build the parsers of all the commands again for each one that is run.
_get_command = cache(typer.main.get_command)
# A test process holds millions of objects of numba, torch and pandas, which are slow to go over.
gc.set_threshold(100_000)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests of deployments spend much of their time waiting."""
    return os.process_cpu_count() + 1


def pytest_collection_modifyitems(items):
    """Long files go first, or the run would end with one of them and with an idle core."""
    places = {Path(__file__).parent / name: place for place, name in enumerate(_LONG_FILES)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Gives a folder that a function has filled, in whichever worker asked for it first."""
    base = tmp_path_factory.getbasetemp()
    base = base if worker_id == "master" else base.parent

    def made(name, fill):
        with FileLock(base / f"{name}.lock"):
            if not (done := base / f"{name}.done").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                (base / name).mkdir()
                fill(base / name)
                done.touch()
        return base / name

    return made


@pytest.fixture(scope="session", autouse=True)
def _shared_caches(once, worker_id):
    """The main kernels are compiled once, and not by each process that starts meanwhile."""
    os.environ["TRODDEN_CACHE"] = str(once("cache", lambda folder: None))
    if worker_id != "master":
        demo = [
            sys.executable,
            "-m",
            "trodden_cli",
            "demo",
            "--blocks=6",
            "--people=3",
            "--out=run",
        ]
        once("kernels", lambda folder: subprocess.run(demo, cwd=folder, check=True))


@pytest.fixture(autouse=True)
def _own_account(monkeypatch):
    monkeypatch.setenv("TRODDEN_DATA", f"{_DATA.name}/{uuid.uuid4()}")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data in ../shared/data is not here")
    return folder


@pytest.fixture(scope="session")
def town_file(tmp_path_factory):
    from trodden_sim import write_town

    return write_town(tmp_path_factory.mktemp("town") / "town.osm.pbf", blocks=16)


@pytest.fixture(scope="session")
def town(town_file):
    from trodden.maps import open_map

    return open_map(town_file)


@pytest.fixture
def in_process(monkeypatch, capfd):
    """Runs `trodden` in this process, checks how it exits, and gives what it printed."""
    from trodden_cli.main import main

    monkeypatch.setattr(typer.main, "get_command", _get_command)

    def run(words, exits=0):
        monkeypatch.setattr(sys, "argv", ["trodden", *shlex.split(words)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capfd.readouterr()
        assert ending.value.code == exits, printed.err
        return printed

    return run


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Makes the working folder one that holds what released commits wrote."""
    monkeypatch.chdir(tmp_path)
    for file in (Path(__file__).parent / "stored").glob("*.tar.xz"):
        with tarfile.open(file) as archive:
            archive.extractall(filter="tar")
