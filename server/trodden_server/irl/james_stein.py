"""Keeps of many small weights only what stands out from chance."""

import math

import numpy as np
from scipy.special import chdtrc

from trodden.arrays import Floats


class JamesSteinEstimator:
    """A sum of noised steps, shrunk by the share of its power that chance explains.

    This is the James-Stein estimator. Where there is nothing to learn, the value stays near zero.
    Chance is the known noise, and the `sampling` power that the luck of few trips gives a mean.
    The same trips come again in each round, so that part does not average out.
    """

    def __init__(self, size: int, sampling: float = 0.0) -> None:
        self._sum, self._variance, self._steps = np.zeros(size), 0.0, 0.0
        self._sampling = sampling

    def add(self, mean: Floats, noise: float, step: float) -> None:
        # An honest mean is no longer than 1 and its noise; a faulty one is held to that.
        longest = 1 + 2 * noise * math.sqrt(len(mean))
        self._sum += step * mean * (longest / max(float(np.linalg.norm(mean)), longest))
        self._variance += (step * noise) ** 2
        self._steps += step

    @property
    def value(self) -> Floats:
        return self._sum * self._share_kept

    @property
    def noise(self) -> float:
        """The deviation that noise gives each coordinate, if no later step corrects it."""
        return math.sqrt(self._variance) * self._share_kept

    @property
    def chance(self) -> float:
        """How often chance alone would give a sum as long."""
        if not self._sum.any():
            return 1.0
        return float(chdtrc(len(self._sum), len(self._sum) / max(self._share_by_chance, 1e-30)))

    @property
    def _share_kept(self) -> float:
        return max(1 - self._share_by_chance, 0.0)

    @property
    def _share_by_chance(self) -> float:
        by_chance = len(self._sum) * self._variance + self._sampling * self._steps**2
        return by_chance / max(float(self._sum @ self._sum), 1e-30)
