import pytest

from trodden_client.atlas import Atlas
from trodden_client.own_tracks import warm_up


@pytest.fixture(scope="session", autouse=True)
def _compiled_kernels(town):
    """Compiled here once, and not by every device and server that a test starts together."""
    warm_up(Atlas(town))
