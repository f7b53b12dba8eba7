"""A cost model turns weights into costs, and carries gradients back. The log-linear one is:

    edge cost = starting cost x exp(edge features . edge weights + the edge's street terms)
    turn cost = (sum over its features of starting penalty x exp(weight)) x exp(its street term)

A vector of weights holds the features' weights, then a change to them for each term of the
contexts, then the street terms. All exponents are clamped, so any finite weights give positive,
bounded costs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.irl.contexts import Contexts
from trodden.irl.costs import Costs, starting_costs, starting_penalties_s
from trodden.irl.street_terms import NO_STREETS, StreetTerms
from trodden.roads.network import Roads

LARGEST_EXPONENT = 4.0
_ROWS_AT_ONCE = 1 << 18


class Linearised(NamedTuple):
    """`costs` are flat: each edge or turn has its contexts side by side.

    `gradient` takes a function's gradient in those costs, and gives its gradient in the weights.
    """

    costs: Costs
    gradient: Callable[[Costs], Floats]


class CostModel(Protocol):
    """The costs of one map. Weights are an argument, so that devices can share one model."""

    @property
    def contexts(self) -> int: ...

    def costs_by_context(self, weights: Floats) -> list[Costs]:
        """The costs of the whole map in each context. The first are the plain costs."""

    def linearise(self, weights: Floats, edges: Ints, turns: Ints) -> Linearised:
        """The costs of some edges and turns, ready to carry a gradient back to the weights."""

    def jacobians(self, weights: Floats, edges: Ints, turns: Ints) -> tuple[Floats, Floats]:
        """The derivative of each edge's and each turn's plain cost in each feature's weight."""


class OwnCostModel(CostModel, Protocol):
    """A user's, which has weights of its own in place of the features'."""

    @property
    def start(self) -> Floats: ...

    def state(self, weights: Floats) -> dict[str, Any]:
        """What a run stores of some weights."""

    def log_linear_part(self, weights: Floats) -> Floats:
        """Those of some weights that are the profile's, in its order."""


class _Forward(NamedTuple):
    """Some edges or some turns. Arrays but the first two have a column for each context."""

    features: Floats
    terms: Ints
    cost_s: Floats
    in_sum: Floats  # The cost's derivative in its sum over features
    in_term: Floats  # The cost's derivative in each of its street terms
    in_weights: Floats  # (contexts, features): the derivative of what the sum takes of each feature


class LogLinearCostModel:
    """The built-in `CostModel`."""

    def __init__(
        self, roads: Roads, contexts: Contexts = Contexts(), streets: StreetTerms = NO_STREETS
    ) -> None:
        self._features = roads.edges.features, roads.turns.features
        self._starting_edge_s = starting_costs(roads).edge_s.astype(np.float32)
        self._starting_penalties_s = starting_penalties_s(roads).astype(np.float32)
        self._terms: list[Ints] = [np.zeros((len(each), 0), np.int32) for each in self._features]
        if streets.size:
            self._terms = [streets.of_edges(roads), streets.of_turns(roads)]
        self._mixing = np.c_[np.ones(len(contexts.mixing)), contexts.mixing].astype(np.float32)
        self._of_features = self._mixing.shape[1] * len(roads.profile.weight_names)
        self.contexts = len(self._mixing)

    def costs(self, weights: Floats) -> Costs:
        """The plain costs of the whole map."""
        return self.costs_by_context(weights)[0]

    def costs_by_context(self, weights: Floats) -> list[Costs]:
        counts = [len(each) for each in self._features]
        whole = [np.empty((self.contexts, count), np.float32) for count in counts]
        pieces = max(counts) // _ROWS_AT_ONCE + 1
        for rows in zip(*(np.array_split(np.arange(n), pieces) for n in counts), strict=True):
            for cost_s, at, part in zip(whole, rows, self._forward(weights, *rows), strict=True):
                cost_s[:, at] = part.cost_s.T
        return list(map(Costs, *whole, strict=True))

    def linearise(self, weights: Floats, edges: Ints, turns: Ints) -> Linearised:
        parts = self._forward(weights, edges, turns)

        def gradient(in_costs: Costs) -> Floats:
            by_context, of_terms = [], np.zeros(1 + len(weights) - self._of_features)
            for part, flat in zip(parts, in_costs, strict=True):
                given = flat.reshape(part.cost_s.shape)
                summed = np.einsum("ic,if->cf", given * part.in_sum, part.features)
                by_context.append(summed * part.in_weights)
                for term in part.terms.T:
                    of_terms += np.bincount(term, (given * part.in_term).sum(1), len(of_terms))
            return np.append(self._mixing.T @ np.hstack(by_context), of_terms[1:])

        return Linearised(Costs(*(part.cost_s.ravel() for part in parts)), gradient)

    def jacobians(self, weights: Floats, edges: Ints, turns: Ints) -> tuple[Floats, Floats]:
        of_edges, of_turns = (
            part.in_sum[:, :1] * part.features * part.in_weights[0]
            for part in self._forward(weights, edges, turns)
        )
        return (
            np.pad(of_edges, [(0, 0), (0, of_turns.shape[1])]),
            np.pad(of_turns, [(0, 0), (of_edges.shape[1], 0)]),
        )

    def _forward(self, weights: Floats, edges: Ints, turns: Ints) -> tuple[_Forward, _Forward]:
        """`einsum`, because BLAS would start threads of its own beside those of the devices."""
        weights, kinds = weights.astype(np.float32), self._features[0].shape[1]
        by_context = self._mixing @ weights[: self._of_features].reshape(self._mixing.shape[1], -1)
        values = np.append(np.float32(0), weights[self._of_features :])

        def rows_of(part: int, rows: Ints) -> tuple[Floats, Ints, Floats]:
            features = self._features[part].take(rows, axis=0).astype(np.float32, copy=False)
            terms = self._terms[part].take(rows, axis=0)
            return features, terms, np.einsum("it->i", values.take(terms))[:, None]

        features, terms, added = rows_of(0, edges)
        factor, slope = _bounded_exp(
            np.einsum("if,cf->ic", features, by_context[:, :kinds]) + added
        )
        starting_s = self._starting_edge_s.take(edges)[:, None]
        slope *= starting_s
        of_edges = _Forward(features, terms, starting_s * factor, slope, slope, np.ones((1, 1)))

        features, terms, added = rows_of(1, turns)
        penalty_s, in_weights = self._starting_penalties_s * _bounded_exp(by_context[:, kinds:])
        sum_s, (factor, slope) = np.einsum("if,cf->ic", features, penalty_s), _bounded_exp(added)
        return of_edges, _Forward(
            features, terms, sum_s * factor, factor, sum_s * slope, in_weights
        )


def _bounded_exp(exponent: Floats) -> tuple[Floats, Floats]:
    """The value and its derivative."""
    value = np.exp(exponent.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT))
    return value, value * (np.abs(exponent) <= LARGEST_EXPONENT)
