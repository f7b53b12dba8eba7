import pytest

from trodden_client.irl.deployed import warm_up
from trodden_client.irl.router_cache import RouterCache


@pytest.fixture(scope="session", autouse=True)
def _compiled_kernels(town):
    """Compiled here once, and not by every device and server that a test starts together."""
    warm_up(RouterCache(town))
