"""The optimiser of the look-ahead network. It sees only the public start and the noised means."""

import math

import numpy as np
import torch

from trodden.arrays import Floats
from trodden.lookahead import task
from trodden.lookahead.model import Progress
from trodden.roads.profile import Profile
from trodden.run import last_third
from trodden_server.federated.rounds import Mean
from trodden_server.lookahead.pretraining import Start

FORECASTS_PER_PERSON = 256
# Added to each curvature, as a share of their mean.
DAMPING = 0.05
# A whitened gradient times this is about as long as the clip.
GAIN = 2.0
STEP_SIZE, MOMENTUM = 0.11, 0.5
# The steps are halved where the mean of all rounds has this much noise in each coordinate.
NOISE_THAT_HALVES = 0.04
# No true mean is longer, so this bounds the harm of a faulty update under its mask.
_LONGEST_MEAN = 1.0


class LookaheadLearning:
    """Natural-gradient descent from the start, along its main directions V with curvatures c:

        weights -= step x W (mean over people of clip(W' gradient)),   W = V / sqrt(c + damping)

    It has momentum and decaying steps, and the result is the mean of the last third.
    """

    def __init__(self, start: Start, profile: Profile, planned_rounds: int) -> None:
        self._start, self._planned_rounds = start.weights, planned_rounds
        damped = start.curvature + DAMPING * start.curvature.mean()
        self._whitening = start.directions / np.sqrt(damped)
        self._header = task.NetworkHeader(
            profile=profile.fingerprint, forecasts=FORECASTS_PER_PERSON
        )
        self._moved = torch.zeros(task.DIRECTIONS, dtype=torch.float64)
        self._optimiser = torch.optim.SGD([self._moved], STEP_SIZE, MOMENTUM)
        self._decay = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda steps: 1 / math.sqrt(1 + steps)
        )
        self._trail: list[Floats] = []

    @property
    def weights(self) -> Floats:
        """What has been learned, after at least one round."""
        return self._at(np.mean(last_third(self._trail), axis=0))

    def parameters(self) -> bytes:
        """What the next round broadcasts."""
        weights = self._at(self._moved.numpy())
        return task.NetworkBroadcast(self._header, weights, GAIN * self._whitening).to_bytes()

    def step(self, mean: Mean | None) -> Progress:
        """Take in one round's result."""
        error = coverage = None
        if mean:
            error, coverage, direction = task.unpack(mean.vector)
            noise_on_run = mean.noise / math.sqrt(self._planned_rounds)
            self._moved.grad = torch.tensor(
                direction / (1 + (noise_on_run / NOISE_THAT_HALVES) ** 2)
            )
            torch.nn.utils.clip_grad_norm_(self._moved, _LONGEST_MEAN)
            self._optimiser.step()
            self._decay.step()
        self._trail.append(self._moved.numpy().copy())
        devices = mean.devices if mean else 0
        return Progress(round=len(self._trail) - 1, devices=devices, error=error, coverage=coverage)

    def _at(self, moved: Floats) -> Floats:
        return np.asarray(self._start + self._whitening @ moved)
