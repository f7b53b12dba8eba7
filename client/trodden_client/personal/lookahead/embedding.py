"""A person's embedding: a few numbers that say how they travel. It never leaves their device.

It is the e that gives the least of  sum(losses of their examples) + PRIOR x |e|^2 / 2.
"""

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from trodden.arrays import Floats
from trodden.lookahead.batches import TrainingBatch
from trodden.lookahead.network import EMBEDDING, Network

# With few examples, this keeps an embedding near zero.
PRIOR = 30.0
# The loss's curvature is about this many times the sum of its gradients' squares.
_CURVATURE = 5.0
_TOLERANCE = 1e-5


def first_guess(gradients: Tensor) -> Tensor:
    """One Newton step from zero, given each example's gradient there: shape (n, EMBEDDING)."""
    curvature = _CURVATURE * gradients.T @ gradients + PRIOR * torch.eye(EMBEDDING)
    guess: Tensor = torch.linalg.solve(curvature, -gradients.sum(0))
    return guess


def fit_embedding(network: Network, kinds: list[TrainingBatch]) -> Floats:
    """By L-BFGS. With no examples it is zeros."""
    with torch.no_grad():
        states = [network.remember(batch.asked.steps) for batch in kinds]

    def objective(values: Floats) -> tuple[float, Floats]:
        embedding = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        total = PRIOR * (embedding @ embedding) / 2
        for batch, state in zip(kinds, states, strict=True):
            answers = network.answer(batch.asked, state, embedding.expand(batch.size, -1))
            total = total + answers.loss(batch.truth).sum()
        return total.item(), torch.autograd.grad(total, embedding)[0].double().numpy()

    start = np.zeros(EMBEDDING)
    return minimize(objective, start, jac=True, method="L-BFGS-B", tol=_TOLERANCE).x
