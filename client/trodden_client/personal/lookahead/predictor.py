"""A trained network's answers as places on Earth, each with its 90% region."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.lookahead.model import LookaheadModel
from trodden.lookahead.motion import Frames, Motion
from trodden.lookahead.network import EMBEDDING
from trodden.lookahead.questions import Bridges, Forecasts, Scale, ask_bridges, ask_forecasts

# A fix is an anomaly if it is this many times as far from its forecast as the region reaches.
LARGE_MISS = 2.0
# A fix is judged by the forecast from the latest one that is about a minute older. Early in a run
# that is the run's first, and for the first few seconds there is no judgement.
_JUDGED_AFTER_S, LEAST_JUDGED_S = 50.0, 10.0
_QUESTIONS_AT_ONCE = 2048


class Regions(NamedTuple):
    """n ellipses. Each should hold the truth 90% of the time, and its centre is the best guess."""

    centre: Floats  # (n, 3), see `trodden.roads.sphere`
    bearing_deg: Floats  # Of the axis `along_m`, clockwise from north
    along_m: Floats  # The two radii
    across_m: Floats

    def take(self, rows: Ints | slice) -> Regions:
        return Regions._make(column[rows] for column in self)

    def miss(self, truth: Floats) -> Floats:
        """How many times each would have to grow to hold a point: 1 or less is inside."""
        to_axis = np.exp(1j * np.radians(self.bearing_deg - 90))
        offset = Frames.facing_east(self.centre).offset(truth) * to_axis
        return np.asarray(np.hypot(offset.real / self.along_m, offset.imag / self.across_m))


def judging_rows(motion: Motion, rows: Ints) -> Ints:
    """The row whose forecast each row is held against."""
    return motion.before(rows, _JUDGED_AFTER_S)


class Predictor:
    """A model for one person. Without an embedding it treats them as a stranger."""

    def __init__(self, model: LookaheadModel, embedding: Sequence[float] | None = None) -> None:
        self._traffic, self._network = model.traffic, model.network
        given = np.zeros(EMBEDDING) if embedding is None else np.asarray(embedding, dtype=float)
        if given.shape != (EMBEDDING,) or not np.isfinite(given).all():
            raise InputError(f"An embedding is {EMBEDDING} numbers, as `fit` gives them.")
        self._embedding = torch.tensor(given, dtype=torch.float32)

    def forecast(self, motion: Motion, rows: Ints, ahead_s: Floats) -> Regions:
        """Where the traveller will be `ahead_s` after each row, from that row and those before."""
        return self._answer(
            len(rows), lambda part: ask_forecasts(self._traffic, motion, rows[part], ahead_s[part])
        )

    def bridge(self, motion: Motion, opening: Ints, closing: Ints, after_s: Floats) -> Regions:
        """Where the traveller was `after_s` into each gap, from the rows outside it."""
        return self._answer(
            len(opening),
            lambda part: ask_bridges(
                self._traffic, motion, opening[part], closing[part], after_s[part]
            ),
        )

    def misses(self, motion: Motion) -> Floats:
        """Each row's `Regions.miss` against its forecast, or NaN where it is too early to say."""
        rows = np.arange(len(motion.clock_s))
        judging = judging_rows(motion, rows)
        ahead_s, miss = motion.between_s(judging, rows), np.full(len(rows), np.nan)
        judged = np.flatnonzero(ahead_s >= LEAST_JUDGED_S)
        regions = self.forecast(motion, judging[judged], ahead_s[judged])
        miss[judged] = regions.miss(motion.point[judged])
        return miss

    @torch.inference_mode()
    def _answer(
        self, count: int, ask: Callable[[slice], tuple[Forecasts | Bridges, Scale]]
    ) -> Regions:
        regions = Regions(np.empty((count, 3)), *np.empty((3, count)))
        for begin in range(0, count, _QUESTIONS_AT_ONCE):
            asked, scale = ask(part := slice(begin, begin + _QUESTIONS_AT_ONCE))
            answers = self._network(asked, self._embedding.expand(len(asked.facts), -1))
            regions.centre[part] = scale.to_points(answers.offset)
            regions.bearing_deg[part] = scale.frames.bearing_deg()
            radii_m = answers.log_radii.exp().numpy().T * scale.unit_m
            regions.along_m[part], regions.across_m[part] = radii_m
        return regions
