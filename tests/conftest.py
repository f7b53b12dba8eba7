import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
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


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests of deployments spend much of their time waiting."""
    return os.process_cpu_count() + 1


@pytest.fixture(scope="session", autouse=True)
def _own_map_cache(tmp_path_factory):
    os.environ["TRODDEN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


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

    def run(words, exits=0):
        monkeypatch.setattr(sys, "argv", ["trodden", *shlex.split(words)])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capfd.readouterr()
        assert ending.value.code == exits, printed.err
        return printed

    return run
