"""Whitening: weigh directions by how much they change the choice of route, using no tracks.

Features overlap and differ in scale, so a plain gradient spends its clip on a few directions and
leaves the rest under the noise. The Fisher matrix of routes between random points on the map
measures this, and its inverse square root evens it out at no cost in privacy.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trodden.arrays import Floats, Ints
from trodden.irl.cost_model import CostModel
from trodden.irl.costs import Costs
from trodden.irl.objective import ChoiceSets
from trodden.maps import Map
from trodden.roads.snapping import Snaps
from trodden.routing.alternatives import distinct, perturbed_routes
from trodden.routing.routes import Routes

PERTURBATIONS, SPREAD = 4, 0.4
# Warmer than the objective's, so that every alternative has a say.
TEMPERATURE = 0.1
# About that of a mountain valley. A map with even less choice of route would get huge steps.
LEAST_MEAN_VALUE = 3e-4
_NEGLIGIBLE = 1e-15


class FisherFactors(NamedTuple):
    """How the log costs of random trips' alternatives vary. A Fisher matrix is X^T X of these."""

    in_features: Floats  # (alternatives, features)
    in_log_edge_costs: csr_array[np.float64]  # (alternatives, edges)
    in_log_turn_costs: csr_array[np.float64]
    best: Routes  # Of each trip


def fisher_factors(
    compiled: Map, model: CostModel, weights: Floats, pairs: tuple[Snaps, Snaps]
) -> FisherFactors:
    """At some weights of the features alone."""
    costs, rng = model.costs_by_context(weights)[0], np.random.default_rng(0)
    routes = perturbed_routes(compiled, costs, PERTURBATIONS, SPREAD, rng, pairs)
    choices = ChoiceSets(distinct(routes))
    on_edges, on_turns = choices.deviations(
        Costs(costs.edge_s[choices.edges], costs.turn_s[choices.turns]), TEMPERATURE
    )
    of_edges, of_turns = model.jacobians(weights, choices.edges, choices.turns)
    return FisherFactors(
        on_edges @ of_edges + on_turns @ of_turns,
        _in_log_costs(on_edges, choices.edges, costs.edge_s),
        _in_log_costs(on_turns, choices.turns, costs.turn_s),
        routes[0],
    )


def _in_log_costs(
    in_costs: csr_array[np.float64], used: Ints, cost_s: Floats
) -> csr_array[np.float64]:
    column = used[in_costs.indices]
    entries = in_costs.data * cost_s[column], column, in_costs.indptr
    return csr_array(entries, shape=(in_costs.shape[0], len(cost_s)))


@dataclass(frozen=True)
class Whitening:
    """The Fisher matrix by its eigenvalues and eigenvectors, and what is added to each value."""

    values: Floats
    vectors: Floats
    damping: float

    @property
    def matrix(self) -> Floats:
        """(Fisher matrix + damping)^(-1/2): what devices multiply their gradients by."""
        return np.asarray(self.vectors / np.sqrt(self.values + self.damping) @ self.vectors.T)

    @property
    def fisher(self) -> Floats:
        return np.asarray(self.vectors * self.values @ self.vectors.T)

    @property
    def response(self) -> Floats:
        """Up to a factor, how a change of the weights changes the whitened gradient."""
        return self.fisher @ self.matrix

    def to_weights(self, direction: Floats, noise_ratio: float) -> Floats:
        """A whitened direction as a change of weights, given its noise's power over its signal's.

        This is a Wiener filter. Where noise drowns the signal the weights hardly move, and a
        direction that changes no route, such as a feature that the map lacks, takes no noise.
        """
        values = self.values + _NEGLIGIBLE
        signal = values / (values + self.damping * noise_ratio) / (1 + noise_ratio)
        return np.asarray((signal * (direction @ self.vectors)) @ self.vectors.T @ self.matrix)


def whiten(found: FisherFactors, damping: float) -> Whitening:
    """`damping` is a share of the mean eigenvalue."""
    values, vectors = np.linalg.eigh(found.in_features.T @ found.in_features)
    return Whitening(np.maximum(values, 0), vectors, damping * max(values.mean(), LEAST_MEAN_VALUE))
