import os
import subprocess
import sys
from pathlib import Path

import pytest

from trodden.errors import InputError
from trodden_sim import OnRay
from trodden_sim.runtime import engines
from trodden_sim.runtime.loopback import free_address
from trodden_sim.runtime.ray_cluster import connected

HERE = Path(__file__).parent
# With processes of its own too, so that none of Ray's can outlive the test.
OFFLINE = [
    *("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]


@pytest.mark.parametrize("scene", ["two_nodes", "local"])
def test_a_run_on_ray_survives_a_killed_worker_and_contacts_no_host(town, town_file, scene):
    if sys.platform != "linux" or subprocess.run([*OFFLINE, "true"], check=False).returncode:
        pytest.skip("Ray is only started where it can be given no network but loopback")
    path = os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [*OFFLINE, sys.executable, HERE / "ray_scenes.py", scene, town_file],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    assert done.stderr.count("A Ray worker was lost") == 1


@pytest.mark.parametrize("address", ["", "auto", "head", "ray://head:10001", "head:99999", "[:1"])
def test_an_address_is_a_host_and_a_port(address):
    with pytest.raises(InputError, match="is not HOST:PORT"):
        OnRay(address)


def test_a_cluster_that_is_not_there_is_an_error_at_once():
    with pytest.raises(InputError, match="No Ray cluster answers"), connected(free_address()):
        pass


def test_without_ray_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(engines, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install '\.\[ray\]'"):
        OnRay()
