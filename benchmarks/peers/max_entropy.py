"""Maximum-entropy IRL (Ziebart et al., 2008), which on a road graph is the recursive logit.

Every path between two edges has a chance in proportion to exp(-cost / temperature). With M the
matrix of these odds for single turns, the sums over all paths are the entries of (I - M)^-1
(Fosgerau, Frejinger and Karlstrom, 2013). So one factorisation and two solves for each trip give
the exact expected use of every turn, and no choice set is needed.
"""

import numpy as np
from scipy.sparse import csc_array, eye_array
from scipy.sparse.linalg import splu

from benchmarks.peers.feature_costs import FeatureCosts, usage
from benchmarks.peers.matching import ends_of
from trodden.irl.costs import starting_costs

TRIPS_PER_STEP = 48
LEAST_STEPS = 40
STEP_SIZE = 0.1
# Keeps Adam from taking full steps on features that a batch hardly meets.
_QUIET_GRADIENT_S = 30.0
_SMALLEST_SUM = 1e-280


def fit_max_entropy(compiled, observed, *, temperature_s, most_detour):
    """The costs that best explain some matched routes: one pass of Adam, its last third averaged.

    Routes whose starting cost is over `most_detour` times the best route's are left out.
    """
    roads, rng = compiled.roads, np.random.default_rng(0)
    observed = _without_detours(compiled, observed, most_detour)
    model, count = FeatureCosts(roads, observed), len(observed.first) - 1
    steps = max(LEAST_STEPS, count // TRIPS_PER_STEP)
    batches = np.resize(rng.permutation(count), (steps, TRIPS_PER_STEP))
    history, mean, square = [np.zeros(model.size)], 0.0, 0.0
    for step, batch in enumerate(batches, start=1):
        weights = history[-1]
        excess = _excess_use(roads, model.costs(weights), observed.take(batch), temperature_s)
        if excess is None:
            history.append(0.9 * weights)
            continue
        # A turn stands for itself and for the edge that it leads onto.
        of_edges = np.bincount(roads.turns.to_edge, excess, len(roads.edges.length_m))
        gradient = model.gradient(weights, of_edges, excess)
        mean, square = 0.7 * mean + 0.3 * gradient, 0.95 * square + 0.05 * gradient**2
        direction = (
            mean / (1 - 0.7**step) / (np.sqrt(square / (1 - 0.95**step)) + _QUIET_GRADIENT_S)
        )
        history.append(weights - STEP_SIZE * min(1, 2 - 2 * (step - 1) / steps) * direction)
    return model.costs(np.mean(history[-steps // 3 :], axis=0))


def _without_detours(compiled, observed, most_detour):
    """A trip pulls on the weights in proportion to its detour, so a few errands would rule them."""
    start = starting_costs(compiled.roads)
    best = compiled.router(start).between(*ends_of(compiled.roads, observed))
    return observed.take(np.flatnonzero(observed.cost_s(start) <= most_detour * best.cost_s(start)))


def _excess_use(roads, costs, observed, temperature_s):
    """How much more than expected each turn is taken. None if the sums over paths diverge."""
    tail, head, count = roads.turns.from_edge, roads.turns.to_edge, len(costs.edge_s)
    odds = np.exp(-(costs.turn_s + costs.edge_s[head]) / temperature_s)
    system = eye_array(count, format="csc") - csc_array((odds, (tail, head)), shape=(count, count))
    # With diagonal pivots nothing cancels, so even the tiniest sums keep their precision.
    factors = splu(
        system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    origin, destination = observed.edge[observed.first[:-1]], observed.edge[observed.first[1:] - 1]
    onward = factors.solve(_unit_columns(count, destination))
    if (onward < 0).any():
        return None
    so_far = factors.solve(_unit_columns(count, origin), trans="T")
    total = onward[origin, np.arange(len(origin))]
    kept = np.flatnonzero(total > _SMALLEST_SUM)
    so_far, onward = (np.ascontiguousarray(each[:, kept]) for each in (so_far, onward))
    expected = odds * np.einsum("ij,ij->i", so_far[tail], (onward / total[kept])[head])
    return usage(roads, observed.take(kept))[1].sum(axis=0) - expected


def _unit_columns(size, rows):
    columns = np.zeros((size, len(rows)), order="F")
    columns[rows, np.arange(len(rows))] = 1.0
    return columns
