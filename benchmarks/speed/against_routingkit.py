"""Queries and new costs: our router against RoutingKit's, on the same graph and costs."""

from dataclasses import replace

import numpy as np

from benchmarks.figures import DATA, record
from benchmarks.peers.graph_worker import timed
from benchmarks.peers.routers import ask_graph_peer, version
from trodden.irl.costs import Costs, starting_costs
from trodden.maps import open_map
from trodden.roads.network import points_on_edges
from trodden.roads.restrictions import Restrictions
from trodden.roads.snapping import Snaps
from trodden.roads.sphere import to_degrees
from trodden.routing.alternatives import perturb
from trodden.routing.metric import TICKS_PER_S

PAIRS, SETS, REPEATS = 10_000, 8, 5
MAPS = [
    "san-francisco/roads.osm.pbf",
    "porto/roads.osm.pbf",
    "maps/beijing-region.osm.pbf",
]


def at_ends_of(edges):
    count = len(edges)
    zeros = np.zeros(count)
    return Snaps(np.arange(count + 1), edges, np.ones(count), zeros, zeros.astype(np.int64))


def in_whole_ticks(costs):
    edge, turn = (np.rint(cost * TICKS_PER_S) for cost in costs)
    return Costs(np.maximum(edge, 1) / TICKS_PER_S, turn / TICKS_PER_S)


def compare(name):
    """Our seconds and the peer's, for the queries and for new costs, together and singly."""
    compiled, rng = open_map(DATA / name), np.random.default_rng(0)
    # The peer is given plain costs, so no street is for access only on either side.
    roads = replace(compiled.roads, rules=(), restrictions=Restrictions())
    compiled, start = replace(compiled, roads=roads), starting_costs(roads)
    edges, turns, count = roads.edges, roads.turns, len(start.edge_s)
    sets = [start, *(perturb(roads, start, 0.3, rng) for _ in range(SETS - 1))]
    sets = [in_whole_ticks(costs) for costs in sets]
    pairs = rng.choice(np.flatnonzero(edges.can_leave & edges.can_arrive), (PAIRS, 2))
    middles = points_on_edges(roads.segments, edges, np.arange(count), np.full(count, 0.5))
    lat, lon = to_degrees(middles)
    arcs_s = np.array([costs.turn_s + costs.edge_s[turns.to_edge] for costs in sets])
    peer = ask_graph_peer(
        "routingkit",
        tail=turns.from_edge,
        head=turns.to_edge,
        ticks=np.rint(arcs_s * TICKS_PER_S).astype(np.int64),
        lat=lat,
        lon=lon,
        order=np.argsort(compiled.hierarchy.rank),
        pairs=pairs,
        repeats=REPEATS,
    )
    customize_s, routers = timed(lambda: compiled.routers(sets), REPEATS)
    ends = [at_ends_of(each.astype(np.int32)) for each in pairs.T]
    query_s, routes = timed(lambda: routers[0].between(*ends, threads=1), REPEATS)
    np.testing.assert_allclose(routes.cost_s(sets[0]) * TICKS_PER_S, peer["ticks"], atol=0.01)
    singly = [[at_ends_of(end) for end in pair[:, None].astype(np.int32)] for pair in pairs]
    singly_s, _ = timed(lambda: [routers[0].between(*each, threads=1) for each in singly], REPEATS)
    one_s, _ = timed(lambda: compiled.router(sets[0]), REPEATS)
    return (
        (query_s, peer["query_s"]),
        (singly_s, peer["query_s"]),
        (customize_s, peer["customize_s"]),
        (one_s, peer["customize_one_s"]),
    )


def main():
    batch, singly, customizing, one = zip(*map(compare, MAPS), strict=True)
    queries = f"{PAIRS} random pairs of edges with their paths"
    for name, times_s, work, scale, unit in (
        ("query", batch, f"{queries}, ours in one call and its in one each", 1e6 / PAIRS, "us"),
        ("single_query", singly, f"{queries}, a call for each", 1e6 / PAIRS, "us"),
        ("single_customize", one, "one new set of costs", 1e3, "ms"),
        ("customize", customizing, f"{SETS} new sets of costs, all kept", 1e3, "ms"),
    ):
        details = (
            f"{each}: {ours * scale:.1f} {unit} against {peer * scale:.1f} {unit}"
            for each, (ours, peer) in zip(MAPS, times_s, strict=True)
        )
        record(
            f"{name}_vs_routingkit",
            min(peer / ours for ours, peer in times_s),
            f"The worst of three maps. CPU time on one thread for {work}, best of {REPEATS}, with "
            f"routes' costs checked equal. routingkit-cch {version('routingkit-cch')} is called "
            f"from Python with the quicker of its own node order and ours. {'; '.join(details)}.",
        )


if __name__ == "__main__":
    main()
