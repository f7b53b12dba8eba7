"""Simulations on real Ray clusters. `test_ray.py` runs this with no network but loopback."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from support.processes import children_of, is_running, wait_for
from trodden.federated.messages import Stage
from trodden.maps import open_map
from trodden_sim import Config, OnRay, Simulation, Travellers
from trodden_sim.runtime.ray_cluster import quiet_home
from trodden_sim.runtime.ray_grid import RayGrid
from trodden_sim.synthetic.travellers import simulate_people


def family(pid):
    return [each for child in children_of(pid) for each in (child, *family(child))]


def workers_under(pid):
    def title(child):
        return Path(f"/proc/{child}/cmdline").read_text() if is_running(child) else ""

    return [child for child in family(pid) if title(child).startswith("ray::_Worker")]


@contextmanager
def cluster_of_two():
    """Its address, and the process of each node."""
    with quiet_home() as quiet, patch.dict(os.environ, quiet):
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        size = {"num_cpus": 1, "object_store_memory": 10**8, "include_dashboard": False}
        nodes = [cluster.add_node(**size) for _ in range(2)]
        try:
            yield cluster.address, [node.all_processes["raylet"][0].process.pid for node in nodes]
        finally:
            cluster.shutdown()


def before_each_exchange(act):
    """`act` is given the messages, and a way to send them that gives their replies."""
    send = RayGrid.send_and_receive
    RayGrid.send_and_receive = lambda grid, messages, timeout: (
        messages and act(messages, lambda these: list(send(grid, these)))
    )


def is_of_second_round(messages, stage):
    about = messages[0].metadata
    return (about.group_id, about.message_type) == ("1", stage.message_type)


def two_nodes(town, people):
    """A worker is killed in the middle of a secure sum, after its devices have dealt their keys."""
    config = Config(rounds=3, streets=False, cohort=20, dropout=0.03, mask=True, seed=1)
    training, killed = Simulation(town, people, config), []
    with cluster_of_two() as (address, (head, other)):

        def kill_once(messages, send):
            if is_of_second_round(messages, Stage.MASK):
                assert len(workers_under(head)) == 1
                killed.extend(workers_under(other))
                os.kill(killed[0], signal.SIGKILL)
            return send(messages)

        before_each_exchange(kill_once)
        spread = training.train(engine=OnRay(address)).run
    whole = training.train().run
    assert len(killed) == 1
    assert whole.rounds[1].devices
    assert (spread.model, spread.rounds) == (whole.model, whole.rounds)
    assert spread.privacy == whole.privacy


def local(town, people):
    """In a private run too, a new worker has the same keys and noise, and the same ledgers."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    openings, checked = [], []

    def probe(messages, send):
        if messages[0].metadata.message_type == Stage.ADVERTISE.message_type:
            openings.append(messages[0])
        if is_of_second_round(messages, Stage.MASK):
            (worker,) = workers_under(os.getpid())
            assert not can_join_without_token()
            os.kill(worker, signal.SIGKILL)
        replies = send(messages)
        if is_of_second_round(messages, Stage.UNMASK):
            checked.extend("answered before" in each.error.reason for each in send(openings))
        return replies

    before_each_exchange(probe)
    config = Config(rounds=2, streets=False, mask=True)
    run = Simulation(town, people, config).train(engine=OnRay()).run
    assert checked == [True, True]
    assert run.privacy.private
    assert [each.devices for each in run.rounds] == [len(people)] * 2
    wait_for(lambda: not any(map(is_running, family(os.getpid()))), 30)


def can_join_without_token():
    """As another user of the machine would ask this process's own cluster."""
    import ray

    program = "import ray, sys; ray._raylet.GcsClient(sys.argv[1]).internal_kv_get(b'a', timeout=9)"
    others = {name: value for name, value in os.environ.items() if "RAY_AUTH" not in name}
    command = [sys.executable, "-c", program, ray.get_runtime_context().gcs_address]
    quick = {"RAY_py_gcs_connect_timeout_s": "1", "RAY_nums_py_gcs_reconnect_retry": "0"}
    done = subprocess.run(command, env=others | quick, capture_output=True, text=True, check=False)
    assert not done.returncode or "uthenticat" in done.stderr, done.stderr
    return not done.returncode


def attempts_to_leave():
    """In a namespace with only loopback, the kernel counts each one as a packet with no route."""
    names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    of_six = dict(map(str.split, Path("/proc/net/snmp6").read_text().splitlines()))
    return int(counts[names.index("OutNoRoutes")]) + int(of_six["Ip6OutNoRoutes"])


if __name__ == "__main__":
    compiled = open_map(sys.argv[2])
    scene = {"two_nodes": two_nodes, "local": local}[sys.argv[1]]
    scene(compiled, simulate_people(compiled, Travellers(people=30, trips=2)))
    assert attempts_to_leave() == 0
