"""The costs that the likelihood learners fit: the same features and form as Trodden's."""

import numpy as np
from scipy.sparse import csr_array

from trodden.irl.costs import Costs, starting_costs


class FeatureCosts:
    """edge = starting cost x exp(features . weights), turn = features . (penalties x exp(weights))

    Scaling all costs changes no best route, so the scale is pinned: the `observed` routes together
    always cost what they do at the start. How sharply people choose is then a separate number.
    """

    def __init__(self, roads, observed):
        self._edge_features = roads.edges.features.astype(float)
        self._turn_features = roads.turns.features.astype(float)
        self._start = starting_costs(roads)
        self._penalties_s = np.linalg.lstsq(self._turn_features, self._start.turn_s)[0].clip(0)
        self._observed = [each.sum(axis=0) for each in usage(roads, observed)]
        self.size = self._edge_features.shape[1] + self._turn_features.shape[1]

    def costs(self, weights):
        edge_s, penalties_s = self._parts(weights)
        return Costs(edge_s, self._turn_features @ penalties_s)

    def gradient(self, weights, edge_slopes, turn_slopes):
        """Carry a function's slopes in the cost of every edge and turn back to the weights."""
        edge_s, penalties_s = self._parts(weights)

        def unpinned(of_edges, of_turns):
            in_edges, in_turns = of_edges * edge_s, (of_turns @ self._turn_features) * penalties_s
            return np.r_[in_edges @ self._edge_features, in_turns], in_edges.sum() + in_turns.sum()

        direct, in_scale = unpinned(edge_slopes, turn_slopes)
        of_total, total_s = unpinned(*self._observed)
        return direct - in_scale * of_total / total_s

    def _parts(self, weights):
        edge_weights, turn_weights = np.split(weights, [self._edge_features.shape[1]])
        edge_s = self._start.edge_s * np.exp(self._edge_features @ edge_weights)
        penalties_s = self._penalties_s * np.exp(turn_weights)
        edges, turns = self._observed
        starting_s = edges @ self._start.edge_s + turns @ self._start.turn_s
        scale = starting_s / (edges @ edge_s + turns @ self._turn_features @ penalties_s)
        return scale * edge_s, scale * penalties_s


def usage(roads, routes):
    """How much of each edge, and of each turn, each route uses: two sparse tables."""
    count = len(routes.first) - 1
    route, is_turn = np.repeat(np.arange(count), np.diff(routes.first)), routes.turn >= 0
    on_edges = routes.travelled(), (route, routes.edge)
    on_turns = np.ones(is_turn.sum()), (route[is_turn], routes.turn[is_turn])
    return (
        csr_array(on_edges, shape=(count, len(roads.edges.length_m))),
        csr_array(on_turns, shape=(count, len(roads.turns.to_edge))),
    )
