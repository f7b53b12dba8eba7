"""Training without labels: hide a stretch of fixes, and ask for one of those that were hidden."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trodden.arrays import Floats, Ints
from trodden.lookahead.motion import LONGEST_GAP_S, MINUTE_S, Motion
from trodden.lookahead.questions import Bridges, Forecasts, ask_bridges, ask_forecasts
from trodden.lookahead.traffic import Traffic

# The other forecasts, and all bridges, span anything between these.
_SHARE_OF_MINUTES, _SHORTEST_S, _LONGEST_S = 0.7, 10.0, 200.0
BRIDGES_PER_FORECAST = 0.5


class TrainingBatch(NamedTuple):
    """Questions of one kind, with their true answers."""

    asked: Forecasts | Bridges
    truth: Tensor  # (n, 2)
    row: Tensor  # (n,): of the hidden fix

    @property
    def size(self) -> int:
        return len(self.row)

    def take(self, which: Tensor | slice) -> TrainingBatch:
        asked = type(self.asked)(*(column[which] for column in self.asked))
        return TrainingBatch(asked, self.truth[which], self.row[which])


def hide_stretches(
    traffic: Traffic, motion: Motion, forecasts: int, rng: np.random.Generator
) -> list[TrainingBatch]:
    """Up to so many forecasts, and then bridges, in a random order. An empty kind is left out."""
    every = np.arange(len(motion.clock_s))
    has_next = every < motion.last
    ahead = rng.permutation(every[has_next])[:forecasts]
    inner = rng.permutation(every[has_next & (every > motion.first)])
    kinds = (
        _hide_future(traffic, motion, ahead, rng),
        _hide_around(traffic, motion, inner[: int(BRIDGES_PER_FORECAST * forecasts)], rng),
    )
    return [batch for batch in kinds if batch]


def _hide_future(
    traffic: Traffic, motion: Motion, rows: Ints, rng: np.random.Generator
) -> TrainingBatch | None:
    wanted_s = np.where(
        rng.random(len(rows)) < _SHARE_OF_MINUTES, MINUTE_S, _spans_s(len(rows), rng)
    )
    hidden = motion.nearest(rows, wanted_s)
    ahead_s = motion.between_s(rows, hidden)
    # A span that is cut short would give away that the run is about to end.
    is_fair = (ahead_s <= LONGEST_GAP_S) & (
        (hidden < motion.last[rows]) | (ahead_s >= 0.8 * wanted_s)
    )
    if not is_fair.any():
        return None
    rows, hidden = rows[is_fair], hidden[is_fair]
    asked, scale = ask_forecasts(traffic, motion, rows, ahead_s[is_fair])
    return TrainingBatch(asked, scale.to_offsets(motion.point[hidden]), torch.from_numpy(hidden))


def _hide_around(
    traffic: Traffic, motion: Motion, hidden: Ints, rng: np.random.Generator
) -> TrainingBatch | None:
    span_s, share = _spans_s(len(hidden), rng), rng.uniform(0.01, 0.99, len(hidden))
    opening, closing = (
        motion.before(hidden, share * span_s),
        motion.after(hidden, (1 - share) * span_s),
    )
    if not (is_fair := motion.between_s(opening, closing) <= LONGEST_GAP_S).any():
        return None
    opening, hidden, closing = opening[is_fair], hidden[is_fair], closing[is_fair]
    asked, scale = ask_bridges(traffic, motion, opening, closing, motion.between_s(opening, hidden))
    return TrainingBatch(asked, scale.to_offsets(motion.point[hidden]), torch.from_numpy(hidden))


def _spans_s(count: int, rng: np.random.Generator) -> Floats:
    return np.asarray(np.exp(rng.uniform(np.log(_SHORTEST_S), np.log(_LONGEST_S), count)))
