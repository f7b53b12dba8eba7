"""The margins that a report states, against the real spread between runs that differ in noise."""

import numpy as np
import pandas as pd

from benchmarks.figures import record
from benchmarks.quality.taxis import City
from trodden_server.report.choices import LEAST_SHARE_OF_TRAFFIC

RUNS = 8
CASES = {
    "porto": {"epsilon": 1},
    "san-francisco": {"epsilon": 4, "people": 100, "trips_per_person": 32},
}


def figures(run):
    found = run.preferences
    common = (road for road in found.roads if road.share_of_fastest >= LEAST_SHARE_OF_TRAFFIC)
    of_roads = {f"edge.{road.name}": np.log(road.factor) for road in common}
    return of_roads | {f"turn.{turn.name}": turn.cost_s for turn in found.turns}


def main():
    shares, details = [], []
    for name, settings in CASES.items():
        city = City(name)
        runs = [city.train(**settings) for _ in range(RUNS)]
        found = pd.DataFrame(map(figures, runs)).dropna(axis=1)
        stated = pd.DataFrame(run.noise for run in runs)[found.columns]
        errors = (found - found.mean()).abs() * np.sqrt(RUNS / (RUNS - 1))
        shares.append((errors <= 2 * stated).to_numpy().mean())
        ratio = (found.std() / stated.mean()).median()
        details.append(
            f"{name} with {settings}: {shares[-1]:.1%}, and the real spread is {ratio:.2f} of the "
            "stated one for the median figure"
        )
    record(
        "noise_margins",
        min(shares),
        f"The share of preferences within their stated margin of the mean of {RUNS} runs, in the "
        f"worse case. {'; '.join(details)}.",
    )


if __name__ == "__main__":
    main()
