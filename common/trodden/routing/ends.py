"""Where on the roads a query may start and stop."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.roads.network import Passage, Roads, points_on_edges
from trodden.roads.snapping import Snaps, snap
from trodden.roads.sphere import lengths
from trodden.routing.routes import Routes

# A point that is this much nearer to a small network than to a main one is on an island.
ISLAND_M = 200.0
# The two directions of a road give one spot twice, apart from rounding.
SAME_SPOT_M = 0.01


class Ends(NamedTuple):
    """The places of each pair's origin, and of its destination."""

    starts: Snaps
    stops: Snaps

    def take(self, pairs: Ints) -> Ends:
        """Some of the pairs, in the order given."""
        return Ends(self.starts.take(pairs), self.stops.take(pairs))

    def of_route(self, roads: Roads, routes: Routes) -> Ends:
        """Of one pair: only the places at the two spots that the first of some routes joins."""
        if not routes.found[0]:
            return self
        edge, share = (
            routes.edge[[0, routes.first[1] - 1]],
            np.r_[routes.start_share[0], routes.end_share[0]],
        )
        spots = points_on_edges(roads.segments, roads.edges, edge, share)
        places = (points_on_edges(roads.segments, roads.edges, end.edge, end.share) for end in self)
        rows = zip(self, places, spots, strict=True)
        return Ends(*(end.where(lengths(at - spot) <= SAME_SPOT_M) for end, at, spot in rows))


def find_legs(roads: Roads, points: Floats) -> Ends:
    """A pair for each leg between successive points. One on the way must be left again, too."""
    ends, edges = find_ends(roads, points[:-1], points[1:]), roads.edges
    if len(points) == 2:
        return ends
    can_call = edges.can_arrive & (edges.can_leave | edges.is_copy)
    calls = find_ends(roads, points[:-2], points[1:-1], can_call).stops
    return Ends(ends.starts, ends.stops.replaced(np.arange(len(points) - 2), calls))


def find_ends(
    roads: Roads, sources: Floats, targets: Floats, can_stop: Bools | None = None
) -> Ends:
    """On the main networks, unless an end of the pair is on an island."""
    edges = roads.edges
    can_stop = edges.can_arrive if can_stop is None else can_stop
    main = Ends(snap(roads, sources, edges.can_leave), snap(roads, targets, can_stop))
    away_m = np.array([end.nearest_m() for end in main])
    if away_m.max(initial=0) <= ISLAND_M:
        return main
    remote = np.flatnonzero((away_m > ISLAND_M).any(axis=0))
    is_street = (roads.segments.passage == Passage.STREET)[edges.segment]
    anywhere = Ends(
        snap(roads, sources[remote], is_street & ~edges.is_copy),
        snap(roads, targets[remote], is_street),
    )
    nearest_m = np.array([end.nearest_m() for end in anywhere])
    on_island = np.flatnonzero((away_m[:, remote] > nearest_m + ISLAND_M).any(axis=0))
    starts, stops = anywhere.take(on_island)
    pairs = remote[on_island]
    return Ends(main.starts.replaced(pairs, starts), main.stops.replaced(pairs, stops))
