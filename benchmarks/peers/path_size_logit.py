"""Path-size logit (Ben-Akiva and Bierlaire, 1999), by maximum likelihood on a fixed choice set.

    utility = -sharpness x log cost + overlap weight x log path size

A trip's choice set is drawn once, by routing under random perturbations of the starting costs.
"""

import numpy as np
from scipy.optimize import minimize

from benchmarks.peers.feature_costs import FeatureCosts, usage
from benchmarks.peers.matching import ends_of
from trodden.irl.costs import starting_costs
from trodden.routing.alternatives import distinct, perturbed_routers

PERTURBATIONS = 24
ITERATIONS = 60
_WEIGHT_BOUNDS = -4.0, 4.0


def fit_path_size_logit(compiled, observed, *, spread, least_overlap, ridge):
    """The costs that best explain some matched routes.

    The choice is taken to be the drawn route that shares most of the observed one's length, and
    trips where that share is under `least_overlap` are left out. Adding the observed route to the
    set instead teaches that the odd one out wins, which routes worse than not learning. `ridge` is
    the precision of a normal prior on each weight.
    """
    roads = compiled.roads
    model = FeatureCosts(roads, observed)
    first, routes = distinct(_draw(compiled, observed, spread))
    trip = np.repeat(np.arange(len(first) - 1), np.diff(first))
    edge_use, turn_use = usage(roads, routes)
    log_size = np.log(_path_sizes(roads, edge_use, trip))
    shared_m = edge_use.minimum(usage(roads, observed)[0][trip]) @ roads.edges.length_m
    overlap = shared_m / observed.total(roads.edges.length_m)[trip]
    chosen = np.lexsort((-overlap, trip))[first[:-1][np.diff(first) > 0]]
    chosen = chosen[overlap[chosen] >= least_overlap]
    is_chosen, is_used = np.isin(np.arange(len(trip)), chosen), np.isin(trip, trip[chosen])
    edge_use, turn_use, log_size, is_chosen = (
        each[is_used] for each in (edge_use, turn_use, log_size, is_chosen)
    )
    _, begins, trip = np.unique(trip[is_used], return_index=True, return_inverse=True)

    def loss(parameters):
        weights, sharpness, overlap_weight = parameters[:-2], np.exp(parameters[-2]), parameters[-1]
        costs = model.costs(weights)
        cost_s = edge_use @ costs.edge_s + turn_use @ costs.turn_s
        utility = overlap_weight * log_size - sharpness * np.log(cost_s)
        utility -= np.maximum.reduceat(utility, begins)[trip]
        log_chance = utility - np.log(np.add.reduceat(np.exp(utility), begins))[trip]
        in_utility = np.exp(log_chance) - is_chosen
        in_cost = -sharpness * in_utility / cost_s
        gradient = np.r_[
            model.gradient(weights, in_cost @ edge_use, in_cost @ turn_use) + ridge * weights,
            -sharpness * in_utility @ np.log(cost_s),
            in_utility @ log_size,
        ]
        value = ridge * weights @ weights / 2 - log_chance[is_chosen].sum()
        return value / len(begins), gradient / len(begins)

    start = np.r_[np.zeros(model.size), np.log(10.0), 1.0]
    bounds = [_WEIGHT_BOUNDS] * model.size + [(None, None)] * 2
    best = minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": ITERATIONS})
    return model.costs(best.x[:-2])


def _draw(compiled, observed, spread):
    roads, rng = compiled.roads, np.random.default_rng(0)
    routers = perturbed_routers(compiled, starting_costs(roads), PERTURBATIONS, spread, rng)
    ends = ends_of(roads, observed)
    return [router.between(*ends) for router in routers]


def _path_sizes(roads, edge_use, trip):
    """The share of each route that is its own, where an edge is split among the trip's routes."""
    route, edge = edge_use.tocoo().coords
    length_m = edge_use.data * roads.edges.length_m[edge]
    key = trip[route] * edge_use.shape[1] + edge
    _, group, sharers = np.unique(key, return_inverse=True, return_counts=True)
    return np.bincount(route, length_m / sharers[group]) / np.bincount(route, length_m)
