"""From the two filters' predictions to an alarm.

The Bayes factor is how much better the filter without routines has predicted the fixes, over the
recent stretch that favours it most. A few stray fixes raise it too, but the next ones bring it down
again, so an alarm waits until the doubt has lasted.
"""

import math
from typing import Literal, NamedTuple

from trodden.arrays import Floats
from trodden.roads.sphere import lengths

ALARM_AT, DOUBT_AT, DOUBT_LASTS_S = 20.0, 1.65, 40.0
# The factor is capped, and fades, so that an alarm ends soon after the routine is taken up again.
LARGEST_FACTOR, _FADES_OVER_S = 1e4, 50.0
_NEAR_STOP_M = 300.0

Alarm = Literal["wrong_turn", "missed_stop"]


class Situation(NamedTuple):
    """What the filter with routines believes."""

    time_s: float
    mode: str
    point: Floats
    leg_end: Floats


class AnomalyDetector:
    """Is told the evidence of each fix."""

    def __init__(self, alarm_at: float) -> None:
        self._alarm_at = alarm_at
        self.alarm: Alarm | None = None
        self._log_factor = 0.0
        self._last: Situation | None = None
        self._doubt: tuple[float, Alarm] | None = None  # Since when, and of what

    @property
    def bayes_factor(self) -> float:
        return math.exp(self._log_factor)

    def weigh(self, log_ratio: float, now: Situation) -> None:
        """`log_ratio` is the log of the fix's density without routines, less that with them."""
        last, self._last = self._last, now
        # The routines do not say just when a stay ends, so setting off is no mistake.
        if last is None or "stay" in (last.mode, now.mode):
            self._log_factor = 0.0
        else:
            log_factor = self._log_factor + log_ratio - (now.time_s - last.time_s) / _FADES_OVER_S
            self._log_factor = min(max(log_factor, 0.0), math.log(LARGEST_FACTOR))
        if last is None or self.bayes_factor < DOUBT_AT:
            self._doubt = self.alarm = None
            return
        is_at_stop = last.mode == "bus" and lengths(last.leg_end - now.point) < _NEAR_STOP_M
        self._doubt = self._doubt or (now.time_s, "missed_stop" if is_at_stop else "wrong_turn")
        if self.bayes_factor >= self._alarm_at and now.time_s - self._doubt[0] >= DOUBT_LASTS_S:
            self.alarm = self._doubt[1]
