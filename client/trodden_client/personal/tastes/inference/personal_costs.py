"""A run's costs under one person's change to its weights, without loading torch."""

from typing import NamedTuple, Self

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.irl.costs import Costs, starting_penalties_s
from trodden.run import Run

_LARGEST_CHANGE = 4.0


class PersonalCostModel(NamedTuple):
    """The population's costs of some edges and turns in one context, street terms included."""

    costs: Costs
    edge_features: Floats
    turn_features: Ints
    penalties_s: Floats

    @classmethod
    def of(cls, run: Run, context: int = 0) -> Self:
        """The whole map."""
        roads = run.map.roads
        of_turns = run.model.weights_in(context)[roads.edges.features.shape[1] :]
        penalties_s = starting_penalties_s(roads) * np.exp(of_turns)
        features = roads.edges.features, roads.turns.features
        return cls(run.costs_by_context[context], *features, penalties_s)

    def only(self, edges: Ints, turns: Ints) -> PersonalCostModel:
        costs = Costs(self.costs.edge_s[edges], self.costs.turn_s[turns])
        return PersonalCostModel(
            costs, self.edge_features[edges], self.turn_features[turns], self.penalties_s
        )

    def under(self, change: Floats) -> Costs:
        """What `trodden.irl.cost_model` gives for the population's weights plus `change`."""
        of_edges, of_turns = self._split(change)
        exponent = (self.edge_features @ of_edges).clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)
        penalty_s = np.einsum("ij,j->i", self.turn_features, self.penalties_s * np.exp(of_turns))
        return Costs(self.costs.edge_s * np.exp(exponent), self._turn_scale() * penalty_s)

    def jacobians(self, change: Floats) -> tuple[Floats, Floats]:
        """Each edge's derivative in the edge weights, and each turn's in the turn weights."""
        penalties_s = self.penalties_s * np.exp(self._split(change)[1])
        return (
            self.under(change).edge_s[:, None] * self.edge_features,
            self._turn_scale()[:, None] * self.turn_features * penalties_s,
        )

    def _split(self, change: Floats) -> list[Floats]:
        bounded = change.clip(-_LARGEST_CHANGE, _LARGEST_CHANGE).astype(np.float32)
        return np.split(bounded, [self.edge_features.shape[1]])

    def _turn_scale(self) -> Floats:
        """The factor that its street term gives each turn."""
        plain_s = np.einsum("ij,j->i", self.turn_features, self.penalties_s)
        return np.asarray(self.costs.turn_s / np.maximum(plain_s, 1e-9))
