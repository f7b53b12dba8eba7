"""Look-ahead fix by fix."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.errors import InputError
from trodden.lookahead.model import LookaheadModel
from trodden.lookahead.motion import MINUTE_S, make_motion, remembered_rows
from trodden.roads.sphere import to_degrees, to_space
from trodden_client.personal.lookahead.predictor import (
    LARGE_MISS,
    LEAST_JUDGED_S,
    Predictor,
    judging_rows,
)


class Outlook(NamedTuple):
    """Where the traveller should be a minute after a fix, and how that fix met its own forecast."""

    lat: float
    lon: float
    along_m: float  # The radii of the 90% ellipse around that place
    across_m: float
    bearing_deg: float  # Of the axis `along_m`, clockwise from north
    miss: float | None  # Up to 1 is inside the region. None in the first seconds of a run
    is_anomaly: bool


class LookaheadStream:
    """Follows one traveller, and holds only the last few minutes of their fixes.

    It begins afresh after five minutes of silence, or when the clock goes back.
    """

    def __init__(self, model: LookaheadModel, embedding: Sequence[float] | None = None) -> None:
        self._predictor = Predictor(model, embedding)
        self.reset()

    def reset(self) -> None:
        """Forget the fixes so far, as at the start of another track."""
        self._point: Floats = np.empty((0, 3))
        self._time_s: Floats = np.empty(0)
        self._latest: Outlook | None = None

    def step(self, lat: float, lon: float, time_s: float) -> Outlook:
        """Take the next fix. One with the same time as the last is passed over."""
        if not (abs(lat) <= 90 and abs(lon) <= 180 and math.isfinite(time_s)):
            raise InputError("A fix needs a latitude, a longitude and a time in seconds.")
        if self._latest and time_s == self._time_s[-1]:
            return self._latest
        point = to_space(np.array([lat]), np.array([lon]))
        points, times_s = np.concatenate([self._point, point]), np.append(self._time_s, time_s)
        motion, now = make_motion(points, times_s), np.array([len(times_s) - 1])
        judging = judging_rows(motion, now)
        waited_s = float(motion.between_s(judging, now)[0])
        regions = self._predictor.forecast(
            motion, np.append(now, judging), np.array([MINUTE_S, max(waited_s, LEAST_JUDGED_S)])
        )
        oldest = remembered_rows(motion, judging)[0, -1]
        self._point, self._time_s = points[oldest:], times_s[oldest:]

        miss = float(regions.miss(point)[1]) if waited_s >= LEAST_JUDGED_S else None
        ahead = *to_degrees(regions.centre), regions.along_m, regions.across_m, regions.bearing_deg
        lat, lon, along_m, across_m, bearing_deg = (float(column[0]) for column in ahead)
        is_anomaly = miss is not None and miss > LARGE_MISS
        self._latest = Outlook(lat, lon, along_m, across_m, bearing_deg, miss, is_anomaly)
        return self._latest
