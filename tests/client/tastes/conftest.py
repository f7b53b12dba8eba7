import numpy as np
import pytest

from support.chosen_runs import run_on
from trodden_client.personal.tastes.candidates import Candidates
from trodden_sim import Travellers


@pytest.fixture(scope="session")
def run(town):
    return run_on(town, Travellers().hidden(town.roads.profile))


@pytest.fixture(scope="session")
def run_folder(run, tmp_path_factory):
    run.save(folder := tmp_path_factory.mktemp("asked") / "run")
    return folder


@pytest.fixture(scope="session")
def candidates(run):
    return Candidates(run, np.random.default_rng(0))
