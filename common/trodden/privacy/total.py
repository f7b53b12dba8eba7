"""What several runs on the same people have spent together. Rho adds up over runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools
from trodden.privacy.accounting import epsilon_of
from trodden.privacy.report import Spend


class Total(NamedTuple):
    """For the person who has spent most. `epsilon` covers their `runs` that are private."""

    runs: int
    rho: float
    epsilon: float
    delta: float
    runs_not_private: int

    def in_words(self) -> str:
        figures = f"epsilon {self.epsilon:.3g}, delta {self.delta:.2g}"
        return f"{self.runs} private runs, which together spend {figures}."


def total_of(spends: Sequence[Spend], is_in: Bools) -> Total:
    """`is_in` says who was in each run, with shape (runs, people)."""
    worst = np.argmax(np.array([spend.rho or 0.0 for spend in spends]) @ is_in)
    own = [spend for spend, has in zip(spends, is_in[:, worst], strict=True) if has and spend.rho]
    rho, leak_chance = sum(spend.rho or 0 for spend in own), sum(s.leak_chance for s in own)
    delta = max([2 * leak_chance, *(spend.delta for spend in own)])
    exposed = sum(not spend.rho and has.any() for spend, has in zip(spends, is_in, strict=True))
    return Total(len(own), rho, epsilon_of(rho, delta - leak_chance), delta, int(exposed))
