"""How much of the crowd's gradient comes from answers, learned through the noise like all else.

A few answers point less surely than a person's trips do. So the mean of such directions is shorter
at the same distance from the truth, and needs longer steps.
"""

import math

STRIDE_FOR_ANSWERS = 5.0
# Noise passes this many deviations once in 3 million rounds, so tracks alone train as they would.
_CLEAR = 5.0


class AnswersShare:
    """The mean over rounds of the block `answers`."""

    def __init__(self) -> None:
        self._total, self._variance, self._rounds = 0.0, 0.0, 0

    def note(self, share: float, noise: float) -> None:
        """Take in one round's mean."""
        self._total += share
        self._variance += noise**2
        self._rounds += 1

    def stride(self) -> float:
        """The factor on the step. It is exactly 1 unless answers stand out from the noise."""
        if self._total <= _CLEAR * math.sqrt(self._variance):
            return 1.0
        share = min(self._total / self._rounds, 1.0)
        return 1 / (1 - share + share / STRIDE_FOR_ANSWERS)
