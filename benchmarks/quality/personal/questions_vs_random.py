"""Route regret after each number of screens: rich questions, and chosen and random comparisons.

All three have the same people, candidate pairs, posterior and test trips. A follow-up is a screen.
"""

import numpy as np

from benchmarks.figures import record
from benchmarks.quality.personal.interviews import (
    Regret,
    active,
    crowd,
    interval,
    interviewed,
    population,
    random,
    rich,
    town,
)
from trodden_client.personal.tastes.inference.posterior import Posterior

# The method was tuned on other towns and other people.
SEED = 21
SCREENS = 0, 3, 5, 7, 10, 15, 20
WAYS = rich, active, random


def regrets(run, answerer, candidates, rng):
    """Shape (ways, screens)."""
    regret, rows = Regret(run, answerer, rng), []
    for way in WAYS:
        trail = [after for _, after in interviewed(answerer, candidates, SCREENS[-1], rng, way)]
        rows.append(regret.of([trail[screens - 1] for screens in SCREENS[1:]]))
    return np.c_[regret.of([Posterior.prior(candidates.traits)]).repeat(len(WAYS)), rows]


def compare(name, compiled, people):
    run, rng = population(compiled), np.random.default_rng(SEED)
    found = np.array([regrets(run, *each, rng) for each in crowd(run, people, rng)])
    who = f"{people} simulated people on the map {name}, one in ten of whose answers is wrong"
    curves = found.mean(axis=0)
    for way, curve in zip(WAYS, curves, strict=True):
        for screens, value in zip(SCREENS, curve, strict=True):
            method = f"The mean extra cost of routes on 100 fresh trips, for {who}."
            record(f"regret_{name}_{way.__name__}_{screens}", value, method)
    saved, within = interval((found[:, 1, 1:] - found[:, 0, 1:]).mean(axis=1))
    record(
        f"questions_vs_active_{name}",
        saved,
        f"The regret of actively chosen comparisons less that of rich questions, over {SCREENS[1]} "
        f"to {SCREENS[-1]} screens ({within}), for {who}.",
    )
    needed = np.interp(-curves[2, -1], -np.minimum.accumulate(curves[0]), SCREENS)
    return SCREENS[-1] / needed, (
        f"Rich questions reach the regret of {SCREENS[-1]} random comparisons, "
        f"{curves[2, -1]:.2%}, in {needed:.1f} screens (interpolated), for {who}."
    )


if __name__ == "__main__":
    record("questions_vs_random", *compare("town", town(SEED), people=400))
