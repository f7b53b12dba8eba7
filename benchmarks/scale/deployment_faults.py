"""Twenty device processes with real cabs train while devices and the server are killed."""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.figures import DATA, ROOT, record
from trodden.config import Config
from trodden_sim import evaluate

DEVICES, EPSILON = 20, 8


def main():
    sys.path.append(str(ROOT / "tests"))
    from support.processes import train_through_faults

    city, config = DATA / "san-francisco", Config(epsilon=EPSILON, dropout_allowance=0.2)
    fixes = pd.read_parquet(city / "train.parquet")
    with tempfile.TemporaryDirectory() as name:
        folder, began = Path(name), time.perf_counter()
        for user in fixes["user"].unique()[:DEVICES]:
            fixes[fixes["user"] == user].to_parquet(folder / f"{user}.parquet")
        tracks = sorted(folder.glob("*.parquet"))
        run = train_through_faults(folder, city / "roads.osm.pbf", tracks, config, reply_after_s=10)
        seconds = time.perf_counter() - began
    scores = evaluate(run, city / "test.parquet")
    record(
        "deployment_faults",
        sum(each.devices > 0 for each in run.rounds),
        f"Rounds of {config.rounds} that gave a sum, with {DEVICES} San Francisco cabs in their "
        f"own processes at epsilon {EPSILON} and a dropout allowance of 20%. Two devices were "
        "killed and one stalled in round 2, and the server was killed in round 4. Every ledger "
        f"was checked against the accounts and the report. It took {seconds:.0f} s; the mirror "
        "score on the test cabs went from "
        f"{scores.starting_mirror_score:.3f} to {scores.mirror_score:.3f}.",
    )


if __name__ == "__main__":
    main()
