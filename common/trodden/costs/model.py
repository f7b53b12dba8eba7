"""From weights to costs, as a torch module.

    edge cost = starting cost x exp(edge features . edge weights + the edge's street terms)
    turn cost = (sum over its features of starting penalty x exp(weight)) x exp(its street term)

A vector of weights holds the features' weights, then a change to them for each term of the
contexts, then the street terms. All exponents are clamped, so any finite weights give positive,
bounded costs.
"""

from typing import Any

import numpy as np
import torch

from trodden.arrays import Floats, Ints
from trodden.costs.contexts import Contexts
from trodden.costs.streets import NO_STREETS, StreetTerms
from trodden.costs.values import Costs, starting_costs, starting_penalties_s
from trodden.roads.network import Roads

LARGEST_EXPONENT = 4.0
_ROWS_AT_ONCE = 1 << 18


class CostModel(torch.nn.Module):
    """The costs of one map. Weights are an argument, so that devices can share one model."""

    def __init__(
        self, roads: Roads, contexts: Contexts = Contexts(), streets: StreetTerms = NO_STREETS
    ) -> None:
        super().__init__()
        self._edge_features = roads.edges.features
        self._turn_features = roads.turns.features
        self._starting_edge_s = starting_costs(roads).edge_s.astype(np.float32)
        self._starting_penalties_s = _tensor(starting_penalties_s(roads))
        self._terms = (streets.of_edges(roads), streets.of_turns(roads)) if streets.size else None
        self._mixing = _tensor(np.c_[np.ones(len(contexts.mixing)), contexts.mixing])
        self._kinds = [self._edge_features.shape[1], self._turn_features.shape[1]]
        self._parts = [self._mixing.shape[1] * sum(self._kinds), streets.size]
        self.contexts = len(self._mixing)

    def forward(
        self, weights: torch.Tensor, edges: Ints, turns: Ints
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The costs of some edges and some turns, with a column for each context."""
        of_features, of_streets = weights.split_with_sizes(self._parts)
        by_context = self._mixing @ of_features.reshape(self._mixing.shape[1], -1)
        edge_weights, turn_weights = by_context.split_with_sizes(self._kinds, dim=1)
        exponent = _tensor(self._edge_features.take(edges, axis=0)) @ edge_weights.T
        penalties_s = self._starting_penalties_s * _bounded_exp(turn_weights)
        turn_s = _tensor(self._turn_features.take(turns, axis=0)) @ penalties_s.T
        if self._terms is not None:
            values = torch.nn.functional.pad(of_streets, (1, 0))
            on_edges, on_turns = (
                values.gather(0, torch.from_numpy(term.take(rows, axis=0).ravel()).long())
                for term, rows in zip(self._terms, (edges, turns), strict=True)
            )
            exponent = exponent + on_edges[0::2, None] + on_edges[1::2, None]
            turn_s = turn_s * _bounded_exp(on_turns[:, None])
        return _tensor(self._starting_edge_s[edges, None]) * _bounded_exp(exponent), turn_s

    def costs(self, weights: Floats) -> Costs:
        """The plain costs of the whole map."""
        return self.costs_by_context(weights)[0]

    def costs_by_context(self, weights: Floats) -> list[Costs]:
        """The costs of the whole map in each context."""
        counts = len(self._edge_features), len(self._turn_features)
        parts = max(counts) // _ROWS_AT_ONCE + 1
        rows = zip(*(np.array_split(np.arange(count), parts) for count in counts), strict=True)
        pieces = zip(*(self(_tensor(weights), edges, turns) for edges, turns in rows), strict=True)
        return list(
            map(Costs, *(torch.cat(piece).T.contiguous().numpy() for piece in pieces), strict=True)
        )

    def linearise(self, weights: Floats, edges: Ints, turns: Ints) -> Linearised:
        """The costs of some edges and turns, ready to carry slopes back to the weights."""
        leaf = _tensor(weights).requires_grad_()
        with torch.enable_grad():
            return Linearised(leaf, self(leaf, edges, turns))

    def jacobians(self, weights: Floats, edges: Ints, turns: Ints) -> tuple[Floats, Floats]:
        """The derivative of each edge's and each turn's plain cost in each weight."""
        of_edges, of_turns = torch.func.jacfwd(lambda at: self(at, edges, turns))(_tensor(weights))
        return of_edges[:, 0].numpy(), of_turns[:, 0].numpy()


class Linearised:
    """`costs` are flat: each edge or turn has its contexts side by side."""

    def __init__(self, weights: torch.Tensor, costs: tuple[torch.Tensor, torch.Tensor]) -> None:
        self._weights, self._costs = weights, costs
        self.costs = Costs(*(cost.detach().numpy().ravel() for cost in costs))

    def gradient(self, slopes: Costs) -> Floats:
        """From a function's slopes in the costs to its slopes in the weights."""
        given = [_tensor(s).view(cost.shape) for s, cost in zip(slopes, self._costs, strict=True)]
        (gradient,) = torch.autograd.grad(self._costs, self._weights, given)
        return gradient.numpy()


def _bounded_exp(exponent: torch.Tensor) -> torch.Tensor:
    return exponent.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp()


def _tensor(array: np.ndarray[Any, Any]) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float32, copy=not array.flags.writeable))
