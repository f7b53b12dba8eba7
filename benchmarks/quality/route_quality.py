"""Train on real taxis with default settings, and score the test cabs independently."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.figures import DATA, SHARED, record

RUNS = 3
# What the names of figures end in, and the options that give them.
BUDGETS = {
    "": ["--epsilon", "1"],
    "_epsilon_4": ["--epsilon", "4"],
    "_no_privacy": ["--no-privacy"],
}
TRODDEN = [sys.executable, "-m", "trodden_cli"]


def score(city, source, folder):
    routes = folder / "routes.geojson"
    command = [*TRODDEN, "route", *source, "--pairs", city / "pairs.csv", "--out", routes]
    subprocess.run(command, check=True, capture_output=True)
    scorer = [sys.executable, SHARED / "score.py", city / "test.parquet", routes]
    return json.loads(subprocess.check_output(scorer))


def train(city, folder, privacy):
    inputs = ["--map", city / "roads.osm.pbf", "--tracks", city / "train.parquet"]
    command = [*TRODDEN, "simulate", *inputs, *privacy, "--out", folder / "run"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        usage = os.wait4(process.pid, 0)[2]
    spent = {"seconds": time.perf_counter() - began, "gb": usage.ru_maxrss / 1e6}
    return spent | score(city, [folder / "run"], folder)


def measure(name, ending):
    city, runs = DATA / name, []
    # Without noise, every run gives the same model.
    for _ in range(1 if ending == "_no_privacy" else RUNS):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(train(city, Path(folder), BUDGETS[ending]))
    with tempfile.TemporaryDirectory() as folder:
        start = score(city, ["--map", city / "roads.osm.pbf"], Path(folder))
    notes = {figure: f"The starting profile scores {start[figure]}." for figure in start}
    notes["seconds"] = f"Wall time; at most {max(run['gb'] for run in runs):.2f} GB of memory."
    for figure in ("cover", "match90", "seconds"):
        values = [round(run[figure], 4) for run in runs]
        record(
            f"{name.replace('-', '_')}_{figure}{ending}",
            median(values),
            f"Median of {values}: `trodden simulate {' '.join(BUDGETS[ending])}` with no other "
            f"option, scored on the test cabs by score.py. {notes[figure]}",
        )


if __name__ == "__main__":
    for ending in BUDGETS:
        measure("san-francisco", ending)
        measure("porto", ending)
