"""What is believed of one person: their taste in each of two modes, and what switches them.

On a usual day a person is *relaxed*. Each other situation may make them *hurried*. For each
pattern of switches there is a chance, and a Gaussian over the two modes' *leanings* side by side.
A taste is a leaning bent so that most traits are slight and a few are strong. A topic updates each
Gaussian to the mean and covariance that it has given the replies (assumed density filtering).
"""

import itertools
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from trodden.arrays import Floats, Ints
from trodden_client.personal.tastes.answers import CHOICES, SITUATIONS, Ask, Situation, Topic
from trodden_client.personal.tastes.inference.likelihood import (
    WHIM_CHANCES,
    WHIMS,
    Pair,
    choice_chances,
    information_in,
    reason_chances,
)
from trodden_client.personal.tastes.inference.traits import Traits

MODES = "relaxed", "hurried"
# The mode in each situation, for each pattern: shape (patterns, situations).
PATTERNS = np.array(list(itertools.product([0], *[(0, 1)] * (len(SITUATIONS) - 1))))
CHANCE_OF_SWITCH = {"usual": 0.0, "late": 0.8, "rain": 0.3, "dark": 0.3}
# A hurried taste is this share of the relaxed one, plus some haste, plus a part of its own.
_CARRIED_OVER, _USUAL_HASTE, _HASTE_SPREAD, _OWN_SPREAD = 0.6, 0.5, 0.3, 0.7
_POINTS = 512
# A trait is its spread times a z + b z |z|, which has variance 1 for a standard normal z.
_STRAIGHT, _BENT = 0.1631, 0.4894
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()
_HALVINGS, _LARGEST_LEANING = 30, 8.0


class Posterior(NamedTuple):
    """Coordinate m x traits + t is the leaning in trait t in mode m."""

    chance: Floats  # (patterns,)
    mean: Floats  # (patterns, 2 x traits)
    covariance: Floats  # (patterns, 2 x traits, 2 x traits)
    spread: Floats  # (traits,)

    @classmethod
    def prior(cls, traits: Traits) -> Self:
        """Centred on the population's model."""
        switch = np.array([CHANCE_OF_SWITCH[situation] for situation in SITUATIONS])
        relaxed, own = np.diag(traits.spread), np.diag(_OWN_SPREAD * traits.spread)
        own[0, 0] = _HASTE_SPREAD
        root = np.block([[relaxed, 0 * own], [_CARRIED_OVER * relaxed, own]])
        mean = np.zeros((len(PATTERNS), len(root)))
        mean[:, len(own)] = _USUAL_HASTE
        chance = np.where(PATTERNS, switch, 1 - switch).prod(axis=1)
        return cls(chance, mean, np.tile(root @ root.T, (len(PATTERNS), 1, 1)), traits.spread)

    def given(self, precision: Floats, pull: Floats) -> Self:
        """A prior times exp(pull . t - t . precision . t / 2) in the relaxed taste t.

        The tastes are taken to be Gaussian, and the leanings are set to give their mean.
        """
        padding = 0, len(pull)
        before = np.linalg.inv(self.covariance)
        covariance = np.linalg.inv(before + np.pad(precision, padding))
        pulled = before @ self.mean[..., None] + np.pad(pull, padding)[:, None]
        wanted, found = (covariance @ pulled)[..., 0], self._replace(covariance=covariance)
        mean = np.zeros_like(wanted)
        for halving in range(1, _HALVINGS):
            expected = np.tensordot(_NODE_WEIGHTS, found._replace(mean=mean)._at_nodes(), 1)
            mean += np.sign(wanted - expected.reshape(mean.shape)) * _LARGEST_LEANING / 2**halving
        return found._replace(mean=mean)

    def taste(self, situation: Situation) -> Floats:
        """The expected taste, shape (traits,)."""
        return self.moments(PATTERNS[:, SITUATIONS.index(situation)])[0]

    def moments(self, mode: Ints | int) -> tuple[Floats, Floats]:
        """Each trait's mean and standard deviation, in one mode or in each pattern's own."""
        tastes = self._at_nodes()[:, np.arange(len(PATTERNS)), mode]
        weights = np.outer(_NODE_WEIGHTS, self.chance)
        mean = np.tensordot(weights, tastes)
        return mean, np.sqrt(np.tensordot(weights, (tastes - mean) ** 2))

    def switches(self) -> dict[Situation, float]:
        """The chance that the person is hurried in each situation."""
        return dict(zip(SITUATIONS, (self.chance @ PATTERNS).tolist(), strict=True))

    def draws(self, count: int) -> tuple[Floats, Ints]:
        """Typical people: tastes (count, modes, traits) and their modes (count, situations)."""
        shares = (np.arange(count) + 0.5) / count
        pattern = np.searchsorted(np.cumsum(self.chance), shares)
        tastes = np.array(_standard_points(count, self.mean.shape[1]))
        for each in np.unique(pattern):
            root = np.linalg.cholesky(self.covariance[each])
            tastes[pattern == each] = self.mean[each] + tastes[pattern == each] @ root.T
        return _bent(tastes.reshape(count, len(MODES), -1), self.spread), PATTERNS[pattern]

    def _at_nodes(self) -> Floats:
        """Tastes for Gauss-Hermite quadrature, shape (nodes, patterns, modes, traits)."""
        deviation = np.sqrt(np.diagonal(self.covariance, axis1=1, axis2=2))
        leanings = self.mean + _NODES[:, None, None] * deviation
        return _bent(leanings.reshape(*leanings.shape[:2], len(MODES), -1), self.spread)


class ImportanceSampler:
    """Tries a pair on people drawn from a posterior, to weigh any replies about it.

    The topic's first reply is fixed; it can then be given with any follow-ups.
    """

    def __init__(self, before: Posterior, topic: Topic, traits: Traits) -> None:
        self._before, pair = before, Pair(topic, traits)
        self.reasons = pair.reasons
        self._used = used = np.r_[pair.used, len(traits.basis) + pair.used]
        self._root = np.linalg.cholesky(before.covariance[:, used][:, :, used])
        self._points = _standard_points(_POINTS, len(used))
        draws = before.mean[:, None, used] + self._points @ self._root.mT
        leanings = draws.astype(np.float32).reshape(-1, len(pair.used))
        feelings = pair.feelings(_bent(leanings, before.spread[pair.used]))
        shape = len(PATTERNS), _POINTS, len(MODES)
        # From here on, the last two axes are the pattern and the point.
        self._lean, savings = (
            np.moveaxis(part.reshape(*part.shape[:-1], *shape), -1, 0) for part in feelings
        )
        self._savings = _in_situation(savings, topic.replies[0].situation)
        self._reason_chances = reason_chances(self._savings)
        self._choice_chances = choice_chances(self._lean[:, None] + WHIMS[:, None, None])

    def after(self, topic: Topic) -> Posterior:
        """The posterior given the replies."""
        before, weights = self._before, self._likelihood(topic).sum(axis=0).astype(np.float64)
        evidence = weights.mean(axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        # The replies depend on a few directions. In all others the points would add only noise.
        bearing = [*self._lean]
        if any(reply.about == "reason" for reply in topic.replies):
            bearing += [*self._savings]
        axes = np.linalg.qr(self._points.T @ np.stack(bearing, axis=-1))[0]
        along = self._points @ axes
        mean = weights[:, None] @ along
        covariance = (along - mean).mT @ (weights[..., None] * (along - mean))
        gain = before.covariance[:, :, self._used] @ np.linalg.solve(self._root.mT, axes)
        return Posterior(
            before.chance * evidence / (before.chance @ evidence),
            before.mean + (gain @ mean.mT)[..., 0],
            before.covariance + gain @ (covariance - np.eye(axes.shape[-1])) @ gain.mT,
            before.spread,
        )

    def information(self, topic: Topic, ask: Ask) -> float:
        """What a follow-up is expected to tell of the tastes and switches, in nats."""
        so_far = self._likelihood(topic) * self._before.chance[:, None].astype(np.float32)
        of_person = so_far.sum(axis=0)
        chances = (so_far * self._chances(ask)).sum(axis=1) / of_person
        return float(information_in(chances.reshape(len(chances), -1), of_person.ravel()))

    def _likelihood(self, topic: Topic) -> Floats:
        """The chance of each whim together with the replies, shape (whims, patterns, points)."""
        likelihood = WHIM_CHANCES[:, None, None] * np.ones_like(self._lean[0])
        for reply in topic.replies:
            options = CHOICES if reply.about == "choice" else self.reasons
            if reply.answer in options:
                ask = Ask(reply.about, reply.situation)
                likelihood *= self._chances(ask)[options.index(reply.answer)]
        return np.asarray(likelihood)

    def _chances(self, ask: Ask) -> Floats:
        """Shape (options, whims or 1, patterns, points)."""
        if ask.about == "reason":
            return self._reason_chances[:, None]
        return _in_situation(self._choice_chances.swapaxes(0, 1), ask.situation)


def _bent(leanings: Floats, spread: Floats) -> Floats:
    """From leanings to tastes, (..., traits). Haste, which comes first, stays as it is."""
    tastes = leanings * (_STRAIGHT + np.abs(leanings) * (_BENT / spread).astype(leanings.dtype))
    tastes[..., 0] = leanings[..., 0]
    return np.asarray(tastes)


def _in_situation(by_mode: Floats, situation: Situation) -> Floats:
    """From (modes, ..., patterns, points) to the mode that each pattern is in."""
    is_hurried = PATTERNS[:, SITUATIONS.index(situation), None]
    return np.asarray(np.where(is_hurried, by_mode[1], by_mode[0]))


@cache
def _standard_points(count: int, size: int) -> Floats:
    """Normal draws in opposite pairs, whose mean is exactly 0 and covariance exactly 1."""
    half = np.random.default_rng(0).normal(size=(count // 2, size))
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * np.sqrt(max(half.shape))
    return np.asarray(np.stack([half, -half], axis=1).reshape(count, size))
