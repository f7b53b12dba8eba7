"""Routes as amounts of a few kinds, which can be costed under thousands of weights at once.

A kind is a row of features. Roads of a kind are counted in seconds, and each turn feature is a kind
that is counted in turns. With exponents x, the starting profile's plus a model's weights,

    cost of a route = sum over kinds of amount x exp(features . x)

which is the cost of `trodden.irl.cost_model` without its street terms.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import coo_array

from trodden.arrays import Floats, Ints
from trodden.irl.costs import starting_penalties_s
from trodden.roads.network import Roads
from trodden.roads.profile import Profile
from trodden.routing.routes import Routes
from trodden_client.personal.tastes.answers import Part

# Features such as slope take any value, and would make every edge a kind of its own.
_STEPS_PER_UNIT = 20
_LARGEST_EXPONENT = 20.0
# Keeps the logarithm finite for a route with nothing in it.
_LEAST_COST_S = 1e-3


class RouteFeatureCounts(NamedTuple):
    """Some routes by their kinds."""

    kinds: Floats  # (kinds, features)
    amount: Floats  # (routes, kinds)

    def factors(self, exponents: Floats) -> Floats:
        """What a unit of each kind costs: from (..., features) to (..., kinds)."""
        return np.asarray(np.exp(np.minimum(exponents @ self.kinds.T, _LARGEST_EXPONENT)))

    def cost_s(self, factors: Floats) -> Floats:
        """From (..., kinds) to (..., routes)."""
        return np.asarray(factors @ self.amount.T + _LEAST_COST_S)

    def outlines(self, profile: Profile) -> list[tuple[Part, ...]]:
        """Each route by the features' names."""
        names = profile.weight_names
        kinds = [{names[at]: float(row[at]) for at in np.flatnonzero(row)} for row in self.kinds]
        return [
            tuple(Part(features=kinds[at], amount=round(row[at], 2)) for at in np.flatnonzero(row))
            for row in self.amount
        ]


def starting_exponents(profile: Profile) -> Floats:
    """The exponents under which counts cost what the starting profile says."""
    of_edges = [feature.start for feature in profile.edge_features.values()]
    return np.asarray(
        np.r_[of_edges, np.log([feature.start_s for feature in profile.turn_features.values()])]
    )


def of_outlines(outlines: Sequence[Sequence[Part]], profile: Profile) -> RouteFeatureCounts:
    """The reverse of `outlines`. A feature that the profile lacks counts for nothing."""
    column = {name: at for at, name in enumerate(profile.weight_names)}
    parts = [(route, part) for route, outline in enumerate(outlines) for part in outline]
    kinds, amount = np.zeros((len(parts), len(column))), np.zeros((len(outlines), len(parts)))
    for kind, (route, part) in enumerate(parts):
        amount[route, kind] = part.amount
        for name in part.features.keys() & column.keys():
            kinds[kind, column[name]] = part.features[name]
    return RouteFeatureCounts(kinds, amount)


def of_routes(roads: Roads, routes: Routes) -> RouteFeatureCounts:
    """In the features of the map's profile."""
    edges, step_edge = np.unique(routes.edge, return_inverse=True)
    rounded = np.rint(roads.edges.features[edges].astype(np.float64) * _STEPS_PER_UNIT)
    kinds, kind = np.unique(rounded / _STEPS_PER_UNIT, axis=0, return_inverse=True)
    time_s = routes.travelled() * roads.edges.time_s[routes.edge]
    shape = len(routes.found), len(kinds)
    on_roads = coo_array((time_s, (_route_of_step(routes), kind.ravel()[step_edge])), shape)
    # Turns are on the scale of the roads' times.
    usual_s = [feature.start_s for feature in roads.profile.turn_features.values()]
    turns = turn_counts(roads, routes) * starting_penalties_s(roads) / usual_s
    return RouteFeatureCounts(
        block_diag(kinds, np.eye(turns.shape[1])), np.c_[on_roads.toarray(), turns]
    )


def turn_counts(roads: Roads, routes: Routes) -> Floats:
    """How many turns with each feature each route makes, shape (routes, turn features)."""
    is_turn = routes.turn >= 0
    counts = np.zeros((len(routes.found), roads.turns.features.shape[1]))
    np.add.at(counts, _route_of_step(routes)[is_turn], roads.turns.features[routes.turn[is_turn]])
    return counts


def _route_of_step(routes: Routes) -> Ints:
    return np.repeat(np.arange(len(routes.found)), np.diff(routes.first))
