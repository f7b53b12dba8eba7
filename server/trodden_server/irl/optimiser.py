"""How the features' weights move along each round's noised mean, and how far noise moved them.

Noise is judged by carrying fresh draws of it through the run's own steps, at no cost in privacy.
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from trodden.arrays import Floats
from trodden.errors import InputError
from trodden.run import last_third
from trodden_server.irl.preconditioner import Whitening

DRAWS, _DRAWS_OF_CHANCE = 32, 4000
# The length that a mean of people's directions typically has before noise. Each has length 1.
TYPICAL_SIGNAL = 0.5
# No weight moves further in a round: whitening is only right nearby, and a masked update that is
# faulty cannot be picked out.
LARGEST_MOVE = 1.0
# Later rounds undo part of an earlier error, because the gradient then points back. Only this much
# of that correction is counted on, so that margins err on the wide side.
CORRECTION_COUNTED = 0.5


@runtime_checkable
class Optimiser(Protocol):
    """A user's own. It is copied before use, and must give the same steps for the same means."""

    def step(self, gradient: Floats, noise: float) -> Floats:
        """The change of the weights, given people's mean direction of ascent and its noise."""


@dataclass
class FedAvg:
    """A fixed step along the mean."""

    step_size: float = 0.5

    def step(self, gradient: Floats, noise: float) -> Floats:
        return self.step_size * gradient


@dataclass
class FedAdam:
    """As in Reddi et al., "Adaptive Federated Optimization" (2021), with no correction of bias."""

    step_size: float = 0.05
    beta_1: float = 0.9
    beta_2: float = 0.99
    tau: float = 1e-3

    def __post_init__(self) -> None:
        self._mean: Floats = np.zeros(())
        self._square: Floats = np.zeros(())

    def step(self, gradient: Floats, noise: float) -> Floats:
        self._mean = self.beta_1 * self._mean + (1 - self.beta_1) * gradient
        self._square = self.beta_2 * self._square + (1 - self.beta_2) * gradient**2
        return self.step_size * self._mean / (np.sqrt(self._square) + self.tau)


class Step(NamedTuple):
    """One round's step. The matrices are those of the natural gradient."""

    direction: Floats  # Noised, and whitened if the devices whitened
    noise: float
    to_move: Floats  # From a direction to a change of the weights
    response: Floats  # See `Whitening.response`


class NaturalGradient:
    """The built-in optimiser: whitened steps through a Wiener filter, which decay."""

    def __init__(self, step_size: float) -> None:
        self._step_size = step_size
        self.steps: dict[int, Step] = {}  # By round

    def device_matrix(self, whitening: Whitening) -> Floats:
        """What devices multiply their gradients by."""
        return whitening.matrix

    def move(
        self,
        number: int,
        mean: Floats,
        noise: float,
        whitening: Whitening,
        scales: tuple[float, float],
    ) -> Floats:
        """`scales` are the stride that answers call for, and the share that is not luck."""
        (stride, share), decay = scales, 1 / math.sqrt(1 + len(self.steps))
        noise_ratio = stride * len(mean) * (noise / TYPICAL_SIGNAL) ** 2
        to_move = whitening.to_weights(np.eye(len(mean)), noise_ratio)
        to_move *= share * stride * self._step_size * decay
        self.steps[number] = Step(mean, noise, to_move, whitening.response)
        move = mean @ to_move
        return move / max(float(np.abs(move).max() / decay / LARGEST_MOVE), 1.0)

    def errors(self, rounds: int, rng: np.random.Generator) -> Floats:
        """Draws of the error that noise gives the result's weights."""
        return self._carried(
            rounds, self._noise(DRAWS, rng), CORRECTION_COUNTED * self._stiffness()
        )

    def chance(self, rounds: int, fisher: Floats) -> float:
        """How often devices that sent noise alone would change the choice of routes as much."""
        if not self.steps:
            return 1.0
        given = {number: step.direction[None] for number, step in self.steps.items()}
        draws = self._noise(_DRAWS_OF_CHANCE, np.random.default_rng(0))
        moves = (self._carried(rounds, directions, 0.0) for directions in (given, draws))
        found, by_chance = (np.sum(move @ fisher * move, axis=1) for move in moves)
        return float(np.mean(by_chance >= found))

    def _noise(self, draws: int, rng: np.random.Generator) -> dict[int, Floats]:
        return {
            number: rng.normal(0, step.noise, (draws, len(step.direction)))
            for number, step in self.steps.items()
        }

    def _carried(self, rounds: int, directions: Mapping[int, Floats], stiffness: float) -> Floats:
        """Where rows of directions, by round, would take the result's weights."""
        trail = [np.zeros_like(directions[min(self.steps)])]
        for number in range(rounds):
            moved = trail[-1]
            if step := self.steps.get(number):
                pull = directions[number] - stiffness * moved @ step.response
                moved = moved + pull @ step.to_move
            trail.append(moved)
        return np.asarray(np.mean(last_third(trail[1:]), axis=0))

    def _stiffness(self) -> float:
        """The fall of the gradient over the way travelled, less what the first noise explains."""
        first, *_ = steps = list(self.steps.values())
        way = np.sum([step.direction @ step.to_move for step in steps], axis=0) @ first.response
        fall = first.direction - np.mean([step.direction for step in last_third(steps)], axis=0)
        gain = first.to_move @ first.response
        found = (fall @ way - first.noise**2 * np.trace(gain)) / max(way @ way, 1e-30)
        return float(np.clip(found, 0, 1 / max(float(np.linalg.norm(gain, 2)), 1e-30)))


class OwnOptimiser(NaturalGradient):
    """Runs an `Optimiser` on plain gradients. Noise is carried through fresh copies of it."""

    def __init__(self, optimiser: Optimiser) -> None:
        super().__init__(0.0)
        self._unused, self._optimiser = copy.deepcopy(optimiser), copy.deepcopy(optimiser)

    def device_matrix(self, whitening: Whitening) -> Floats:
        return np.eye(len(whitening.values))

    def move(
        self,
        number: int,
        mean: Floats,
        noise: float,
        whitening: Whitening,
        scales: tuple[float, float],
    ) -> Floats:
        self.steps[number] = Step(mean, noise, np.zeros(0), np.zeros(0))
        move = np.asarray(self._optimiser.step(mean.copy(), noise), np.float64)
        if move.shape != mean.shape or not np.isfinite(move).all():
            raise InputError(f"An optimiser's step must be {len(mean)} finite numbers.")
        return move

    def _carried(self, rounds: int, directions: Mapping[int, Floats], stiffness: float) -> Floats:
        ends = np.zeros_like(directions[min(self.steps)])
        for row in range(len(ends)):
            optimiser, moves = copy.deepcopy(self._unused), np.zeros((rounds, ends.shape[1]))
            for number, step in self.steps.items():
                moves[number] = optimiser.step(directions[number][row].copy(), step.noise)
            ends[row] = np.mean(last_third(list(moves.cumsum(axis=0))), axis=0)
        return ends

    def _stiffness(self) -> float:
        return 0.0
