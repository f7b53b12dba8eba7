"""Do questions recover each simulated person's two modes, and what switches between them?"""

import numpy as np

from benchmarks.figures import record
from benchmarks.quality.personal.interviews import (
    Regret,
    crowd,
    interval,
    interviewed,
    population,
    town,
)
from trodden_client.personal.tastes.answers import SITUATIONS
from trodden_client.personal.tastes.inference.posterior import Posterior

PEOPLE, SCREENS, SEED = 120, (20, 60), 21


def recovery(posterior, person, regret):
    """Whether each switch is called rightly, and each learned mode's regret in each true one."""
    is_hurried = np.array(list(person.is_hurried.values()))
    is_right = (np.array(list(posterior.switches().values())) > 0.5) == is_hurried
    learned = [posterior.moments(mode)[0] for mode in (0, 1) for _ in SITUATIONS]
    return is_right[1:], regret.by_situation(learned)[:, [0, is_hurried.argmax()]]


if __name__ == "__main__":
    run, rng, found = population(town(SEED)), np.random.default_rng(SEED), []
    for person, candidates in crowd(run, PEOPLE, rng):
        # Any pattern with a switch is as likely as any other, so no guess beats 4 in 7.
        while not any(switches := rng.random(len(SITUATIONS) - 1) < 0.5):
            pass
        person.is_hurried = dict(zip(SITUATIONS, [False, *switches], strict=True))
        trail = [after for _, after in interviewed(person, candidates, SCREENS[-1], rng)]
        posteriors = Posterior.prior(candidates.traits), *(trail[each - 1] for each in SCREENS)
        regret = Regret(run, person, rng)
        found.append([recovery(each, person, regret) for each in posteriors])
    for screens, results in zip((0, *SCREENS), zip(*found, strict=True), strict=True):
        is_right, regrets = map(np.array, zip(*results, strict=True))
        who = f"after {screens} screens, for {PEOPLE} simulated people with two modes"
        record(f"switches_right_{screens}", is_right.mean(), f"Of late, rain and dark, {who}.")
        for true, name in enumerate(("relaxed", "hurried")):
            own, other = regrets[:, true, true], regrets[:, 1 - true, true]
            saved, within = interval(other - own)
            record(
                f"{name}_mode_regret_{screens}",
                own.mean(),
                f"Of the learned {name} taste in that mode, {who}. The other learned taste has "
                f"{other.mean():.4f}, which is {saved:+.4f} more ({within}).",
            )
