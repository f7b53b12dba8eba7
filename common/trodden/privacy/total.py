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


class Totals(NamedTuple):
    """Over the runs that share tracks, and over those that share either tracks or names."""

    by_tracks: Total
    by_names: Total

    def sentences(self) -> list[str]:
        """What these add to the run's own guarantee."""
        sure, likely, found = self.by_tracks, self.by_names, []
        if sure.runs > 1:
            found.append(f"Some of these people are in {sure.in_words()}")
        if likely.runs > sure.runs:
            found.append(f"If the same names are the same people, some are in {likely.in_words()}")
        if likely.runs_not_private:
            found.append(
                f"Runs that are NOT PRIVATE and share their tracks or names: "
                f"{likely.runs_not_private}. No total holds against anyone who has those."
            )
        return found or ["The account has no other run of these people."]


def total_of(spends: Sequence[Spend], is_in: Bools) -> Total:
    """`is_in` says who was in each run, with shape (runs, people)."""
    worst = np.argmax(np.array([spend.rho or 0.0 for spend in spends]) @ is_in)
    own = [spend for spend, has in zip(spends, is_in[:, worst], strict=True) if has and spend.rho]
    rho, leak_chance = sum(spend.rho or 0 for spend in own), sum(s.leak_chance for s in own)
    delta = max([2 * leak_chance, *(spend.delta for spend in own)])
    exposed = sum(not spend.rho and has.any() for spend, has in zip(spends, is_in, strict=True))
    return Total(len(own), rho, epsilon_of(rho, delta - leak_chance), delta, int(exposed))
