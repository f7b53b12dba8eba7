"""What a simulated GPS receiver makes of a trip, and of the stay after it."""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from trodden.arrays import Floats, Ints
from trodden.roads.sphere import displace

# Most of an error lasts about this long, so a track veers off the road for a while.
_ERROR_LASTS_S, _LASTING_SHARE = 30.0, 0.7
_WILD_CHANCE, _WILD_M = 0.004, 120.0
_LOST_FOR_S = 30.0, 150.0
_INDOORS_EVERY_S, _INDOORS_M, _SILENT_INDOORS_CHANCE = 300.0, 20.0, 0.5
_ACCURACY_IN_DEVIATIONS = 1.5


class Seen(NamedTuple):
    """Fixes, by the second of the trip or the stay at which each was taken."""

    second: Ints
    point: Floats
    accuracy_m: Floats


def record_trip(
    truth: Floats, noise_m: float, interval_s: int, gap_share: float, rng: np.random.Generator
) -> Seen:
    """`truth` has a point for each second."""
    second = np.arange(0, len(truth), interval_s)
    if rng.random() < gap_share:
        into_s = second - rng.uniform(0.1, 0.8) * len(truth)
        second = second[(into_s < 0) | (into_s > rng.uniform(*_LOST_FOR_S))]
    kept, settled = np.exp(-1 / _ERROR_LASTS_S), int(5 * _ERROR_LASTS_S)
    lasting = lfilter(
        [np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=(2, settled + len(truth)))
    )
    error = np.sqrt(_LASTING_SHARE) * lasting.T[settled + second]
    error += np.sqrt(1 - _LASTING_SHARE) * rng.normal(size=error.shape)
    deviation_m = noise_m * rng.lognormal(0, 0.25)
    is_wild = rng.random((len(second), 1)) < _WILD_CHANCE
    error_m = np.where(is_wild, rng.normal(0, _WILD_M, error.shape), deviation_m * error)
    claimed_m = _ACCURACY_IN_DEVIATIONS * deviation_m * rng.lognormal(0, 0.2, len(second))
    return Seen(second, displace(truth[second], error_m), claimed_m)


def record_stay(place: Floats, seconds: float, rng: np.random.Generator) -> Seen:
    """Indoors it gives a poor fix now and then, or none."""
    second = np.arange(_INDOORS_EVERY_S / 10, seconds, _INDOORS_EVERY_S).astype(np.int64)
    second = second[: len(second) * (rng.random() > _SILENT_INDOORS_CHANCE)]
    point = displace(np.tile(place, (len(second), 1)), rng.normal(0, _INDOORS_M, (len(second), 2)))
    return Seen(second, point, np.full(len(second), _ACCURACY_IN_DEVIATIONS * _INDOORS_M))
