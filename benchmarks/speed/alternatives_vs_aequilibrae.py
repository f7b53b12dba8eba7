"""Eight distinct routes for each pair: perturbed costs against AequilibraE's route choice sets."""

import numpy as np

from benchmarks.figures import DATA, record
from benchmarks.peers.graph_worker import timed
from benchmarks.peers.routers import ask_graph_peer, version
from trodden.irl.costs import starting_costs
from trodden.maps import open_map
from trodden.roads.pairs import random_pairs
from trodden.routing.alternatives import distinct, perturbed_routers

PAIRS, PEER_PAIRS, ROUTES = 5000, 200, 8
MAPS = "san-francisco", "porto"
# Each try is eight more sets of costs, for the pairs that still lack routes.
SPREADS = 0.5, 0.8, 1.2


def ours(compiled, costs, origins, destinations):
    """How many routes each pair gets, up to the eight that are wanted."""
    rng, offers = np.random.default_rng(0), []
    waiting, found = np.arange(PAIRS), np.zeros(PAIRS, np.int64)
    for spread in SPREADS:
        ends = origins.take(waiting), destinations.take(waiting)
        routers = perturbed_routers(compiled, costs, ROUTES - 1, spread, rng)
        offers += [router.between(*ends, threads=1) for router in routers[bool(offers) :]]
        found[waiting] = np.diff(distinct(offers).first)
        lacking = np.flatnonzero(found[waiting] < ROUTES)
        waiting, offers = waiting[lacking], [routes.take(lacking) for routes in offers]
    return np.minimum(found, ROUTES)


def compare(name):
    compiled = open_map(DATA / name / "roads.osm.pbf")
    roads, costs = compiled.roads, starting_costs(compiled.roads)
    origins, destinations = random_pairs(roads, PAIRS, np.random.default_rng(0))
    our_s, found = timed(lambda: ours(compiled, costs, origins, destinations), 2)

    turns = roads.turns
    pairs = np.unique(
        [end.edge[end.first[:PEER_PAIRS]] for end in (origins, destinations)], axis=1
    ).T
    peer = ask_graph_peer(
        "aequilibrae",
        tail=turns.from_edge,
        head=turns.to_edge,
        cost_s=costs.turn_s + costs.edge_s[turns.to_edge],
        pairs=(pairs := pairs[pairs[:, 0] != pairs[:, 1]]),
        routes=ROUTES,
    )
    best = np.argmin(peer["seconds"] / peer["found"])
    our_ms, peer_ms = 1e3 * our_s / PAIRS, 1e3 * peer["seconds"][best] / len(pairs)
    our_each, peer_each = found.mean(), peer["found"][best] / len(pairs)
    return (peer_ms / peer_each) / (our_ms / our_each), (
        f"{name}: {our_each:.2f} routes in {our_ms:.3f} ms against {peer_each:.2f} in "
        f"{peer_ms:.1f} ms by link {('elimination', 'penalties')[best]}"
    )


if __name__ == "__main__":
    ratios, details = zip(*map(compare, MAPS), strict=True)
    record(
        "alternatives_vs_aequilibrae",
        min(ratios),
        f"The worse of two cities. CPU time for each distinct route, up to {ROUTES} a pair. Ours "
        f"is on {PAIRS} random trips, with the customising included. AequilibraE "
        f"{version('aequilibrae')} has the first {PEER_PAIRS} of them, the same "
        f"graph of turns, and the "
        f"quicker of its two methods. {'; '.join(details)}.",
    )
