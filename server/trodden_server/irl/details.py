"""The details that later rounds add to the features' weights: contexts, and street terms."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.irl.street_terms import NO_STREETS
from trodden_server.irl.james_stein import JamesSteinEstimator
from trodden_server.irl.preconditioner import Whitening
from trodden_server.irl.street_basis import Basis

# Of all that street terms or a context add to a weight, since a faulty update cannot be picked out.
_RANGE = -2.0, 2.0
STEP, DECAY = 1.4, 0.4


class Parts(NamedTuple):
    """All that has been learned by some round."""

    features: Floats
    contexts: Floats  # (terms, features)
    streets: Floats  # Along the directions of the basis


class Details:
    """Each is a sum of steps, shrunk by what chance explains."""

    def __init__(self, features: int, terms: int) -> None:
        self.contexts = [JamesSteinEstimator(features) for _ in range(terms)]
        self.basis = Basis(NO_STREETS, np.zeros((features, 0)))
        self.streets = JamesSteinEstimator(0)

    @property
    def directions(self) -> int:
        return int(self.basis.projection.shape[1])

    def begin_streets(self, basis: Basis, sampling: float) -> None:
        """`sampling` is the power that the luck of people's trips gives their mean."""
        self.basis = basis
        self.streets = JamesSteinEstimator(self.directions, sampling)

    def add(
        self, blocks: dict[str, Floats], noise: float, taken: int, step_sizes: tuple[float, float]
    ) -> None:
        """One round's mean, after `taken` earlier ones. The sizes are for contexts and streets."""
        of_contexts, of_streets = (STEP * size / (1 + taken) ** DECAY for size in step_sizes)
        self.streets.add(blocks["streets"], noise, of_streets)
        by_term = blocks["contexts"].reshape(-1, len(blocks["features"]))
        for context, direction in zip(self.contexts, by_term, strict=True):
            context.add(direction, noise, 2 * of_contexts)

    def parts(self, features: Floats, whitening: Whitening) -> Parts:
        sums = np.reshape([each.value for each in self.contexts], (-1, len(features)))
        return Parts(features, whitening.to_weights(sums, 1.0).clip(*_RANGE), self.streets.value)

    def weights(self, parts: Parts) -> Floats:
        """In the order of `trodden.irl.cost_model`."""
        added = self.basis.projection[:, : len(parts.streets)] @ parts.streets
        of_features, of_streets = np.split(added.clip(*_RANGE), [len(parts.features)])
        return np.concatenate([parts.features + of_features, *parts.contexts, of_streets])
