"""Forecasts and bridges for all of one person's fixes at once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from trodden.arrays import Floats, ranges
from trodden.errors import InputError
from trodden.lookahead.model import LookaheadModel
from trodden.lookahead.motion import LONGEST_GAP_S, MINUTE_S
from trodden.roads.sphere import to_degrees
from trodden_client.personal.lookahead.predictor import LARGE_MISS, Predictor, Regions
from trodden_client.personal.lookahead.runs import TimedMotion, all_runs
from trodden_client.tracks.fixes import Fixes

# A gap is filled once it is this many steps long, so that a slightly late fix adds no place.
_LEAST_STEPS = 1.5


def predict(
    model: LookaheadModel, fixes: Fixes, embedding: Sequence[float] | None = None
) -> pd.DataFrame:
    """A row for each timed fix: the fix, and what `LookaheadStream` would have said of it."""
    (motion, time_s), predictor = _timed_runs(fixes), Predictor(model, embedding)
    regions = predictor.forecast(motion, np.arange(len(time_s)), np.full(len(time_s), MINUTE_S))
    miss = predictor.misses(motion)
    ahead = _region_columns(regions, "ahead_")
    judged = {"miss": miss.round(3), "is_anomaly": miss > LARGE_MISS}
    return _table(time_s, _place_columns(motion.point, "") | ahead | judged)


def bridge(
    model: LookaheadModel,
    fixes: Fixes,
    embedding: Sequence[float] | None = None,
    *,
    every_s: float = 15.0,
) -> pd.DataFrame:
    """A row about every `every_s` within each gap of up to five minutes, and none for the fixes."""
    if not 1 <= every_s <= LONGEST_GAP_S:
        raise InputError(f"A gap is filled every 1 to {LONGEST_GAP_S:g} s, not {every_s:g}.")
    motion, time_s = _timed_runs(fixes)
    rows = np.flatnonzero(np.arange(len(time_s)) < motion.last)
    gap_s = motion.between_s(rows, rows + 1)
    counts = np.where(gap_s >= _LEAST_STEPS * every_s, np.rint(gap_s / every_s) - 1, 0).astype(int)
    opening, step_s = np.repeat(rows, counts), np.repeat(gap_s / (counts + 1), counts)
    after_s = step_s * ranges(np.ones_like(counts), counts)
    regions = Predictor(model, embedding).bridge(motion, opening, opening + 1, after_s)
    gaps = {"gap_s": np.repeat(gap_s, counts).round(3)}
    return _table(time_s[opening] + after_s, _region_columns(regions, "") | gaps)


def _timed_runs(fixes: Fixes) -> TimedMotion:
    if not len((runs := all_runs(fixes)).time_s):
        raise InputError("No fix that may be used has a time, which look-ahead needs.")
    return runs


def _table(time_s: Floats, columns: dict[str, ArrayLike]) -> pd.DataFrame:
    time = pd.to_datetime(np.rint(1000 * time_s).astype(np.int64), unit="ms", utc=True)
    return pd.DataFrame({"time": time} | columns)


def _place_columns(points: Floats, prefix: str) -> dict[str, ArrayLike]:
    lat, lon = to_degrees(points)
    return {f"{prefix}lat": lat.round(6), f"{prefix}lon": lon.round(6)}


def _region_columns(regions: Regions, prefix: str) -> dict[str, ArrayLike]:
    shape = {
        name: getattr(regions, name).round(1) for name in ("along_m", "across_m", "bearing_deg")
    }
    return _place_columns(regions.centre, prefix) | shape
