"""Run `trodden` as a process of its own, and say what it took."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float  # Resident, which counts the pages of mapped files too
    printed: bytes

    @property
    def peak_gb(self):
        return self.peak_mb * 2**20 / 1e9

    def __str__(self):
        return f"{self.wall_s:.0f} s, {self.cpu_s:.0f} s of CPU and {self.peak_mb:,.0f} MB"


def trodden(*words, cores=None):
    """On all cores, or on so many."""
    command = [sys.executable, "-m", "trodden_cli", *map(str, words)]
    allowed, began = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    cpu_s = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - began, cpu_s, usage.ru_maxrss / 1024, printed)
