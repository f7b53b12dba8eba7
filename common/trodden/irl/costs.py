"""Costs as plain numbers, which is all that routing needs."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.roads.network import Roads


class Costs(NamedTuple):
    """What each edge and each turn costs, in seconds as they feel to the traveller."""

    edge_s: Floats
    turn_s: Floats


def starting_penalties_s(roads: Roads) -> Floats:
    """What each turn feature costs before any preference is learned."""
    if roads.turn_times:
        return roads.turn_times.penalty_s
    return np.array([feature.start_s for feature in roads.profile.turn_features.values()])


def starting_costs(roads: Roads) -> Costs:
    """The costs of the starting profile: those of the model with all weights at zero."""
    start = np.array([feature.start for feature in roads.profile.edge_features.values()])
    return Costs(
        roads.edges.time_s * np.exp(np.einsum("ij,j->i", roads.edges.features, start)),
        np.einsum("ij,j->i", roads.turns.features, starting_penalties_s(roads)),
    )


def fastest_costs(roads: Roads) -> Costs:
    """Travel time alone."""
    if roads.turn_times:
        delay_s = np.einsum("ij,j->i", roads.turns.features, roads.turn_times.delay_s)
        return Costs(roads.edges.time_s, delay_s)
    return Costs(roads.edges.time_s, np.zeros(len(roads.turns.to_edge)))
