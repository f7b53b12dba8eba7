"""From the two filters' predictions to an alarm.

The Bayes factor is how much better the filter without routines has predicted the fixes, over the
recent stretch that favours it most. A new line, stop or goal raises it too. So it takes a far
larger factor to raise an alarm, unless the person was on a way that they know and is still
travelling in the same mode.
"""

import math
from typing import Literal, NamedTuple

from trodden.arrays import Floats
from trodden.roads.sphere import lengths

ON_A_KNOWN_WAY, ELSEWHERE = 12.0, 60.0
# The factor is capped, and fades, so that an alarm ends soon after the routine is taken up again.
LARGEST_FACTOR, _FADES_OVER_S, _ALL_CLEAR = 1e4, 100.0, 2.5
_NEAR_STOP_M = 500.0

Alarm = Literal["wrong_turn", "missed_stop"]


class Situation(NamedTuple):
    """What the filter with routines believes."""

    mode: str
    point: Floats
    leg_end: Floats
    is_known_way: bool


class Watch:
    """Is told each fix's evidence, and then the situation."""

    def __init__(self) -> None:
        self._log_factor = 0.0
        self._last: Situation | None = None
        self._last_clear: Situation | None = None
        self._alarm: Alarm | None = None

    @property
    def bayes_factor(self) -> float:
        return math.exp(self._log_factor)

    def weigh(self, log_ratio: float, elapsed_s: float) -> None:
        """Add the log of the density without routines, less that with them."""
        # The routines do not say just when a stay ends, so setting off is no mistake.
        if self._last and self._last.mode != "stay":
            log_factor = self._log_factor + log_ratio - elapsed_s / _FADES_OVER_S
            self._log_factor = min(max(log_factor, 0.0), math.log(LARGEST_FACTOR))

    def clear(self) -> None:
        """Forget the evidence so far."""
        self._log_factor = 0.0

    def alarm(self, now: Situation) -> Alarm | None:
        """It lasts until the factor is near 1 again."""
        self._last, before = now, self._last_clear
        if now.mode == "stay":
            self.clear()
        if before is None or self.bayes_factor < _ALL_CLEAR:
            self._last_clear, self._alarm = now, None
        elif not self._alarm:
            broke_routine = before.is_known_way and before.mode == now.mode
            if self.bayes_factor >= (ON_A_KNOWN_WAY if broke_routine else ELSEWHERE):
                is_past = (
                    before.mode == "bus" and lengths(before.leg_end - now.point) < _NEAR_STOP_M
                )
                self._alarm = "missed_stop" if is_past else "wrong_turn"
        return self._alarm
