import pytest

from trodden_client.atlas import Atlas
from trodden_client.own_tracks import warm_up
from trodden_sim import Config, Travellers
from trodden_sim.trial import run_trial


@pytest.fixture(scope="session", autouse=True)
def _compiled_kernels(town):
    """Compiled here once, and not by every device and server that a test starts together."""
    warm_up(Atlas(town))
    run_trial(town, Travellers(people=3, trips=2), Config(rounds=1, mask=True))
