"""How time and memory grow with ten times the devices or the trips, through the command line."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from figures import record

PEOPLE, TRIPS = 1000, 5


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:.0f} s, {self.cpu_s:.0f} s of CPU and {self.peak_mb:,.0f} MB"


def trodden(*words):
    start = time.perf_counter()
    command = [sys.executable, "-m", "trodden_cli", *map(str, words)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def costs(people, trips, settings=""):
    """Of generating people in the usual town, and of training on them privately."""
    with tempfile.TemporaryDirectory() as name:
        town, config = Path(name) / "town", Path(name) / "config.toml"
        config.write_text(settings)
        inputs = "--map", town / "town.osm.pbf", "--tracks", town / "tracks.parquet"
        return (
            trodden("generate", "--out", town, "--people", people, "--trips", trips),
            trodden("simulate", *inputs, "--config", config, "--out", Path(name) / "run"),
        )


def main():
    # A device computes once and the server does little, so that fixed costs hide no growth.
    settings = "rounds = 2\ncohort = 3\nstreets = false"
    costs(3, TRIPS, settings)  # Compiles the kernels.
    _, usual = costs(PEOPLE, TRIPS, settings)
    for name, people, trips in ("devices", 10 * PEOPLE, TRIPS), ("trips", PEOPLE, 10 * TRIPS):
        _, larger = costs(people, trips, settings)
        method = (
            f"A private `trodden simulate` on the generated town, with each device in one of two "
            f"rounds. {people:,} people with {trips} trips took {larger}; {PEOPLE:,} with {TRIPS} "
            f"took {usual}. Both include starting up; 10 is in proportion."
        )
        record(f"time_at_ten_times_{name}", larger.cpu_s / usual.cpu_s, f"CPU time. {method}")
        record(f"memory_at_ten_times_{name}", larger.peak_mb / usual.peak_mb, f"Peak. {method}")


if __name__ == "__main__":
    main()
