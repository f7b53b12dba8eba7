"""Where routes put their traffic. The trips join random places, so they owe nothing to a track."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.roads.network import Roads
from trodden.roads.pairs import random_pairs
from trodden.routing.router import Router

TRIPS = 4000


class Flows(NamedTuple):
    """How many of `TRIPS` use each edge by either route, and each turn by both together."""

    learned: Ints
    fastest: Ints
    turns: Ints


def flows_of(
    roads: Roads, learned: Router, fastest: Router, edge_weights: Floats | None = None
) -> Flows:
    """With `edge_weights`, trips end on the edges in that proportion."""
    edges = roads.edges
    flows = Flows(*(np.zeros(len(rows), np.uint16) for rows in (*edges[:2], roads.turns.to_edge)))
    if (edges.can_leave & edges.can_arrive).any():
        pairs = random_pairs(roads, TRIPS, np.random.default_rng(0), edge_weights)
        for on_edges, router in ((flows.learned, learned), (flows.fastest, fastest)):
            routes = router.between(*pairs)
            for flow, used in (
                (on_edges, routes.edge),
                (flows.turns, routes.turn[routes.turn >= 0]),
            ):
                flow += np.bincount(used, minlength=len(flow)).astype(np.uint16)
    return flows
