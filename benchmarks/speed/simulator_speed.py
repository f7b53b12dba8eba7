"""Trivial updates a second: our simulator against Apple's pfl and Flower's Ray simulation."""

import json
import os
import subprocess
import sys
import time

import numpy as np

from benchmarks.figures import ROOT, record
from benchmarks.peers import simulator_peers
from benchmarks.peers.simulator_peers import LENGTH, own_vectors
from trodden.config import Config
from trodden.privacy.schedule import plan_schedule
from trodden_sim.runtime.federation import Federation
from trodden_sim.runtime.ray_cluster import quiet_home

PYTHON = ROOT / "build" / "simulators" / "bin" / "python"
OURS = (
    "Ours runs the shipped ClientApp and private rounds in one process, without masks: each device "
    "checks the plan, charges its ledger, clips, and adds exact discrete Gaussian noise"
)


class Fixed:
    name = "fixed"

    def __init__(self, vector):
        self._vector = vector

    def check(self, parameters):
        return LENGTH

    def update(self, parameters):
        return self._vector


def our_rounds(devices, rounds):
    """The wall and CPU seconds of each round after the first. Every device is in every round."""
    config = Config(cohort=devices, rounds=1 + rounds)
    tasks = [Fixed(vector) for vector in own_vectors(devices)]
    federation = Federation(tasks, config, plan_schedule(config, devices, LENGTH))
    grid, marks = federation.grid(), []
    for _ in range(config.rounds):
        assert federation.rounds.run_round(grid, bytes(8 * LENGTH)).devices == devices
        marks.append((time.perf_counter(), time.process_time()))
    assert all(len(ledger.charges()) == config.rounds for ledger in federation.ledgers.values())
    return np.diff(marks, axis=0)


def their_rounds(peer, devices, rounds):
    if not PYTHON.exists():
        sys.exit("The other simulators are not installed. Run `make build/simulators/ready`.")
    script = simulator_peers.__file__
    with quiet_home() as quiet:
        # Ray's workers would not heed -I, so our PYTHONPATH is taken out instead.
        variables = os.environ | quiet | {"PYTHONPATH": "", "RAY_ADDRESS": "local"}
        command = [PYTHON, script, peer, str(devices), str(rounds)]
        done = subprocess.run(command, env=variables, text=True, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{peer} failed:\n{done.stderr[-3000:]}")
    return np.array(json.loads(done.stdout.splitlines()[-1]))


def compare(peer, devices, rounds, their_work):
    """By wall time or CPU time, whichever is kinder to the peer."""
    # Enough of our short rounds that one garbage collection does not decide the figure.
    ours = devices / our_rounds(devices, max(5, 20_000 // devices)).mean(axis=0)
    theirs = devices / their_rounds(peer, devices, rounds).mean(axis=0)
    record(
        f"simulator_vs_{peer}",
        min(ours / theirs),
        f"Updates of {LENGTH} floats a second from {devices:,} devices, after a round to warm up: "
        f"{ours[0]:,.0f} against {theirs[0]:,.0f} by wall time, and {ours[1]:,.0f} against "
        f"{theirs[1]:,.0f} by CPU time; the lesser ratio. {OURS}. {their_work}.",
    )


if __name__ == "__main__":
    compare(
        "pfl",
        10_000,
        3,
        "pfl runs its SimulatedBackend on PyTorch in one process: each user's fixed vector is "
        "clipped and gets Gaussian noise, with no training, messages or ledger",
    )
    compare(
        "flower",
        1000,
        1,
        "Flower runs its Ray backend with an actor for each core: each node sends a fixed vector, "
        "with no clipping, noise or ledger",
    )
