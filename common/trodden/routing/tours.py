"""A route that calls at several points in turn."""

import numpy as np

from trodden.arrays import offsets
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.snapping import Snaps
from trodden.roads.sphere import lengths
from trodden.routing.ends import SAME_SPOT_M, Ends
from trodden.routing.router import Router
from trodden.routing.routes import Routes


def tour(roads: Roads, router: Router, ends: Ends, *, may_turn_back: bool) -> Routes:
    """The legs between successive points, each setting out from where the last one stopped.

    `ends` has a pair for each leg. A point on the way is met at its nearest spot, and unless the
    route may turn back there, it leaves in the direction that it came. The directions that cost
    least in all are found by dynamic programming. Where a closure leaves none, it may turn back.
    """
    inner = np.arange(len(ends.stops.first) - 2)
    calls = _at_one_spot(roads, ends.stops.take(inner))
    counts = np.diff(calls.first)
    if may_turn_back or not counts.all():
        return router.between(
            ends.starts.replaced(inner + 1, calls), ends.stops.replaced(inner, calls)
        )

    # Each place of a call becomes a point of its own, numbered after the origin.
    places = calls._replace(first=np.arange(len(calls.edge) + 1))
    order, every = np.zeros(len(calls.edge) + 1, np.int64), np.arange(len(calls.edge))
    sources = ends.starts.take(order).replaced(every + 1, places)
    targets = ends.stops.take(order + len(inner)).replaced(every, places)
    sizes = np.r_[1, counts, 1]
    point, first = offsets(sizes), offsets(sizes[:-1] * sizes[1:])
    leg = np.repeat(np.arange(len(first) - 1), np.diff(first))
    source, target = np.divmod(np.arange(first[-1]) - first[leg], sizes[leg + 1])
    routes = router.between(
        sources.take(point[leg] + source), targets.take(point[leg + 1] + target - 1)
    )

    cost_s = np.where(routes.found, routes.cost_s(router.costs), np.inf)
    so_far_s, came_from = np.zeros(1), []
    for number, size in enumerate(sizes[1:]):
        by_source = so_far_s[:, None] + cost_s[first[number] : first[number + 1]].reshape(-1, size)
        so_far_s = by_source.min(axis=0)
        came_from.append(by_source.argmin(axis=0))
    chosen, place = np.empty(len(came_from), np.int64), 0
    for number in reversed(range(len(chosen))):
        before = came_from[number][place]
        chosen[number], place = first[number] + before * sizes[number + 1] + place, before
    legs = routes.take(chosen)
    return legs if legs.found.all() else tour(roads, router, ends, may_turn_back=True)


def _at_one_spot(roads: Roads, places: Snaps) -> Snaps:
    """Two roads can be equally near a point, and a route cannot jump between them."""
    nearest = places.nearest(SAME_SPOT_M)
    spots = points_on_edges(roads.segments, roads.edges, nearest.edge, nearest.share)
    first = np.repeat(nearest.first[:-1], np.diff(nearest.first))
    return nearest.where(lengths(spots - spots[first]) <= SAME_SPOT_M)
