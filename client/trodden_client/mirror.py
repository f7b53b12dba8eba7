"""The mirror score: how well a route reflects a trip's raw fixes, from 0 to 1.

Each fix between the first and the last counts for the distance that it spans, gaps aside. It gives
a route 2^-(distance / radius)^4 of that: nearly all within its accuracy radius, half at it, and
nothing well beyond. It counts only where the route runs its way, and only in the order of travel.
A route much longer than the trip loses in proportion. No path is ever inferred from the fixes.
"""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints, inner_kernel, kernel, offsets, ranges
from trodden.roads.network import Roads
from trodden.roads.snapping import Snaps, edges_within
from trodden.roads.sphere import lengths
from trodden.routing.routes import Routes
from trodden_client.tracks.trips import Trips

REACH_IN_RADII = 1.6  # Where a fix's credit has fallen to 1%
LONGEST_STRETCH = 1.4
# Nothing is known of the way through a gap, so a route may wind much more there.
LONGEST_UNSEEN_STRETCH = 5.0
# Sparse fixes say little of heading, so only a road that runs against the trip loses credit.
FULL_CREDIT_COSINE, NO_CREDIT_COSINE = -0.3, -0.8


class _Evidence(NamedTuple):
    """All that scoring needs of the trips, worked out once for any number of routes."""

    first_fix: Ints
    near: Snaps
    worth: Floats  # Per place in `near`: its fix's share of the trip, if the road runs its way
    radius_m: Floats


class Mirror:
    """Scores routes against some trips, in time that follows the fixes plus the routes."""

    def __init__(self, roads: Roads, trips: Trips) -> None:
        self._roads = roads
        unseen_m = trips.steps_m() - trips.seen_m
        allowed_m = LONGEST_STRETCH * trips.seen_m + LONGEST_UNSEEN_STRETCH * unseen_m
        self._allowed_m = np.add.reduceat(allowed_m, trips.first[:-1])
        span = trips.spans(trips.seen_m)
        near = edges_within(roads, trips.point, REACH_IN_RADII * trips.radius_m * (span > 0))
        self._fix = np.repeat(np.arange(len(span)), np.diff(near.first))
        self._cosine = _agreement(roads, trips, near, self._fix)
        runs_its_way = np.interp(self._cosine, [NO_CREDIT_COSINE, FULL_CREDIT_COSINE], [0, 1])
        self._evidence = _Evidence(
            trips.first, near, span[self._fix] * runs_its_way, trips.radius_m
        )

    def scores(self, routes: Routes, trip: Ints) -> Floats:
        """The score of each route against its trip. A missing route scores 0."""
        length_m = self._roads.edges.length_m
        # Untouched pages of a zeroed array cost nothing, however large the map.
        last_step = np.zeros(len(length_m), np.int32)
        credit = _credit(self._evidence, routes, trip, length_m, last_step)
        allowed_m = self._allowed_m[trip]
        return np.asarray(credit * allowed_m / np.maximum(routes.total(length_m), allowed_m))

    def vias(self, share: Floats) -> Snaps:
        """For each trip, the likeliest place of the fix a given share of the way through."""
        first_fix, near, _, radius_m = self._evidence
        fix = first_fix[:-1] + 1 + (share * (np.diff(first_fix) - 2)).astype(np.int64)
        counts = np.diff(near.first)[fix]
        rows = ranges(near.first[fix], counts)
        misfit = near.distance_m[rows] / radius_m[self._fix[rows]] - self._cosine[rows]
        best = rows[np.lexsort((misfit, self._fix[rows]))[offsets(counts)[:-1][counts > 0]]]
        columns = near.edge[best], near.share[best], near.distance_m[best], near.piece[best]
        return Snaps(offsets(np.minimum(counts, 1)), *columns)


def _agreement(roads: Roads, trips: Trips, near: Snaps, fix: Ints) -> Floats:
    """The cosine between each place's road and the move into or out of its fix: the higher one."""
    corners = roads.segments.point
    road = _unit(corners[near.piece + 1] - corners[near.piece])
    road *= np.where(roads.edges.forward[near.edge], 1.0, -1.0)[:, None]
    move = _unit(np.diff(trips.point, axis=0, prepend=trips.point[:1], append=trips.point[-1:]))
    into, out_of = (np.einsum("ij,ij->i", road, move[fix + shift]) for shift in (0, 1))
    return np.asarray(np.maximum(into, out_of))


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(lengths(vectors), 1e-9)[:, None]


@kernel
def _credit(
    evidence: _Evidence, routes: Routes, trip: Ints, length_m: Floats, last_step: Ints
) -> Floats:
    """The most credit from matching fixes to steps of the route so that neither goes backwards.

    This is a heaviest increasing subsequence. `best` is a Fenwick tree of the most credit that ends
    at or before each step. Steps count from 1, so that 0 in `last_step` means off the route.
    """
    near, credit = evidence.near, np.zeros(len(trip))
    room = 1
    for route in range(len(trip)):
        room = max(room, routes.first[route + 1] - routes.first[route] + 1)
    best, earlier_step = np.empty(room), np.empty(room, np.int32)
    matched_step, matched_credit = np.empty(room, np.int64), np.empty(room)
    for route in range(len(trip)):
        before, steps = routes.first[route] - 1, routes.first[route + 1] - routes.first[route]
        for step in range(1, steps + 1):
            edge = routes.edge[before + step]
            best[step], earlier_step[step], last_step[edge] = 0.0, last_step[edge], step
        for fix in range(evidence.first_fix[trip[route]], evidence.first_fix[trip[route] + 1]):
            matches = 0
            for row in range(near.first[fix], near.first[fix + 1]):
                step = last_step[near.edge[row]]
                while step:
                    low = routes.start_share[route] if step == 1 else 0.0
                    high = routes.end_share[route] if step == steps else 1.0
                    beyond = max(low - near.share[row], near.share[row] - high, 0.0)
                    squared = near.distance_m[row] ** 2 + (beyond * length_m[near.edge[row]]) ** 2
                    closeness = 2.0 ** -((squared / evidence.radius_m[fix] ** 2) ** 2)
                    matched_step[matches] = step
                    matched_credit[matches] = (
                        _most_up_to(best, step) + closeness * evidence.worth[row]
                    )
                    matches += 1
                    step = earlier_step[step]
            for match in range(matches):
                step = matched_step[match]
                while step <= steps:
                    best[step] = max(best[step], matched_credit[match])
                    step += step & -step
        credit[route] = min(_most_up_to(best, steps), 1.0)
        for step in range(1, steps + 1):
            last_step[routes.edge[before + step]] = 0
    return credit


@inner_kernel
def _most_up_to(best: Floats, step: int) -> float:
    most = 0.0
    while step > 0:
        most = max(most, best[step])
        step -= step & -step
    return most
