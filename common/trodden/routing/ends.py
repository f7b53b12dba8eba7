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


class MatrixEnds(NamedTuple):
    """A route joins places `anywhere` if either of its points is on an island."""

    main: Ends
    anywhere: Ends | None  # None if no point is on one
    on_island: tuple[Bools, Bools]

    def own(self) -> Ends:
        """Each point's places on its own network."""
        if not self.anywhere:
            return self.main
        points = [*map(np.flatnonzero, self.on_island)]
        others = map(Snaps.take, self.anywhere, points, strict=True)
        return Ends(*map(Snaps.replaced, self.main, points, others, strict=True))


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
    main, anywhere, on_island = find_matrix_ends(roads, sources, targets, can_stop)
    if not anywhere:
        return main
    pairs = np.flatnonzero(on_island[0] | on_island[1])
    return Ends(*map(Snaps.replaced, main, (pairs, pairs), anywhere.take(pairs), strict=True))


def find_matrix_ends(
    roads: Roads, sources: Floats, targets: Floats, can_stop: Bools | None = None
) -> MatrixEnds:
    """For routes from any source to any target."""
    edges = roads.edges
    can_stop = edges.can_arrive if can_stop is None else can_stop
    main = Ends(snap(roads, sources, edges.can_leave), snap(roads, targets, can_stop))
    away_m = main.starts.nearest_m(), main.stops.nearest_m()
    on_island = away_m[0] > ISLAND_M, away_m[1] > ISLAND_M
    if not any(map(np.count_nonzero, on_island)):
        return MatrixEnds(main, None, on_island)
    is_street = open_streets(roads)
    usable = is_street & ~edges.is_copy, is_street
    for points, own_m, is_remote, own in zip(
        (sources, targets), away_m, on_island, usable, strict=True
    ):
        rows = np.flatnonzero(is_remote)
        is_remote[rows] = own_m[rows] > snap(roads, points[rows], own).nearest_m() + ISLAND_M
    if not any(map(np.count_nonzero, on_island)):
        return MatrixEnds(main, None, on_island)
    anywhere = Ends(snap(roads, sources, usable[0]), snap(roads, targets, usable[1]))
    return MatrixEnds(main, anywhere, on_island)


def open_streets(roads: Roads) -> Bools:
    """The edges that a point can be on, in networks of any size."""
    is_street: Bools = (roads.segments.passage == Passage.STREET)[roads.edges.segment]
    is_street[roads.closed] = False
    return is_street
