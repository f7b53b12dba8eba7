"""The recurrent network, and the loss that it is trained by.

    state   = GRU(the remembered steps)
    context = [state, the question's facts, the traveller's embedding]
    answer  = sum of weight_j(context) x guide_j, and the two radii of an ellipse around it

A forecast first shares its attention between the ways ahead. Their mean marks join its guides.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trodden.arrays import Floats
from trodden.lookahead import questions
from trodden.lookahead.questions import Bridges, Forecasts

STATE, HIDDEN, EMBEDDING = 8, 16, 3
COVERAGE = 0.9
# The region's part in the loss, which makes its gradients about as large as those of the place.
_REGION_WEIGHT = 0.1
_LOG_RADII = math.log(0.02), math.log(20.0)
# Keeps the gradient of a distance finite at 0.
_SOFTENING = 0.02


class Predictions(NamedTuple):
    """In the frames and units of the questions."""

    offset: Tensor  # (n, 2)
    log_radii: Tensor  # (n, 2): of the region that should hold the truth `COVERAGE` of the time

    def distance(self, truth: Tensor) -> Tensor:
        return _length(truth - self.offset)

    def miss(self, truth: Tensor) -> Tensor:
        """How many times the region would have to grow to hold the truth."""
        return _length((truth - self.offset.detach()) * torch.exp(-self.log_radii))

    def loss(self, truth: Tensor) -> Tensor:
        """For each answer: distance + w x (log of the mean radius + max(log miss, 0) / (1 - c)).

        The second part is a quantile loss. It is least for the smallest ellipses that hold the
        share c of the truths, whatever the errors' distribution. It moves only the radii, so the
        place is not pulled towards outliers.
        """
        outside = torch.relu(torch.log(self.miss(truth))) / (1 - COVERAGE)
        return self.distance(truth) + _REGION_WEIGHT * (self.log_radii.mean(-1) + outside)


class Network(nn.Module):
    """About 1,700 shared weights. An embedding of zeros stands for a traveller who is not known."""

    def __init__(self) -> None:
        super().__init__()
        known = STATE + EMBEDDING
        context = known + questions.FORECAST_FACTS
        self.memory = nn.GRU(questions.STEP_FACTS, STATE, batch_first=True)
        self.attention = nn.Linear(context, questions.WAY_FACTS)
        guides = questions.FORECAST_GUIDES + len(questions.PACES)
        self.forecast = _Head(context + questions.WAY_FACTS + 2, guides)
        self.bridge = _Head(known + questions.BRIDGE_FACTS, questions.BRIDGE_GUIDES)

    @classmethod
    def of(cls, weights: Floats) -> Network:
        """A network with the given weights."""
        network = cls()
        nn.utils.vector_to_parameters(
            torch.tensor(weights, dtype=torch.float32), network.parameters()
        )
        return network

    def weights(self) -> Floats:
        """All of them, as one vector."""
        return np.array(nn.utils.parameters_to_vector(self.parameters()).detach().numpy())

    def forward(self, asked: Forecasts | Bridges, embedding: Tensor) -> Predictions:
        """`embedding` has a row for each question."""
        return self.answer(asked, self.remember(asked.steps), embedding)

    def remember(self, steps: Tensor) -> Tensor:
        """The recurrent part: the state after each question's steps, shape (n, STATE)."""
        # `vmap` can batch a first state that is made from the input, but not the default one.
        last: Tensor = self.memory(steps, steps.new_zeros(1, len(steps), STATE))[1]
        return last[0]

    def answer(self, asked: Forecasts | Bridges, state: Tensor, embedding: Tensor) -> Predictions:
        """The rest."""
        context = torch.cat([state, asked.facts, embedding], dim=1)
        if isinstance(asked, Bridges):
            return self.bridge.answer(context, asked.guides)
        scores = (asked.way_facts * self.attention(context)[:, None]).sum(-1)
        share = torch.softmax(scores, dim=1)[:, None]
        marks = (share @ asked.way_marks.flatten(2)).reshape(len(context), -1, 2)
        variance = share @ (asked.way_marks[:, :, -2] - marks[:, None, -2]) ** 2
        of_ways = [share @ asked.way_facts, torch.sqrt(variance + _SOFTENING**2)]
        context = torch.cat([context, *(each[:, 0] for each in of_ways)], dim=1)
        return self.forecast.answer(context, torch.cat([asked.guides, marks], dim=1))


class _Head(nn.Module):
    def __init__(self, inputs: int, guides: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(inputs, HIDDEN), nn.Linear(HIDDEN, guides + 2)

    def answer(self, context: Tensor, guides: Tensor) -> Predictions:
        weights, log_radii = self.output(torch.tanh(self.hidden(context))).split(
            [guides.shape[1], 2], dim=1
        )
        return Predictions((weights[..., None] * guides).sum(1) / 2, log_radii.clamp(*_LOG_RADII))


def _length(offsets: Tensor) -> Tensor:
    return torch.sqrt((offsets**2).sum(-1) + _SOFTENING**2)
