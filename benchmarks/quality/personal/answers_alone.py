"""Learn a population's costs privately from people who have no tracks, and only answer."""

import numpy as np

from benchmarks.figures import record
from benchmarks.quality.personal.interviews import crowd, interviewed, population, town
from trodden_sim import Config, Travellers
from trodden_sim.answerers import train_on_answers
from trodden_sim.synthetic.trial import judge

PEOPLE, SCREENS, RUNS, SEED = 2000, 10, 2, 21


def answers_of_everyone(compiled, seed):
    """They are asked under the starting profile, as they would be before any run."""
    truth, start, rng = population(compiled), population(compiled, {}), np.random.default_rng(seed)
    for person, candidates in crowd(truth, PEOPLE, rng, start, pools=20):
        *_, (answers, _) = interviewed(person, candidates, SCREENS, rng)
        yield answers


if __name__ == "__main__":
    compiled = town(SEED)
    everyone = list(answers_of_everyone(compiled, SEED))
    trials = [
        judge(train_on_answers(compiled, everyone, Config(epsilon=1)), Travellers(seed=SEED))
        for _ in range(RUNS)
    ]
    closed = [trial.gap_closed for trial in trials]
    record(
        "answers_gap_closed",
        float(np.mean(closed)),
        f"{PEOPLE:,} simulated people in a generated town answer {SCREENS} screens each, one in "
        f"ten wrongly, and have no tracks. The mean of {RUNS} runs at epsilon 1 "
        f"({', '.join(f'{each:.3f}' for each in closed)}). Mirror score on other simulated "
        f"people's tracks: {trials[0].starting_score:.3f} at the start, "
        f"{np.mean([trial.learned_score for trial in trials]):.3f} learned, "
        f"{trials[0].true_score:.3f} under the true costs.",
    )
