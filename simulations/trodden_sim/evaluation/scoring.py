"""Route between the ends of trips under several sets of costs, and score each route."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.irl.contexts import Calendar
from trodden.irl.costs import Costs
from trodden.maps import Map
from trodden.roads.network import Roads
from trodden.roads.snapping import edges_within
from trodden.routing.router import between_each
from trodden.routing.routes import Routes
from trodden_client.irl.mirror_score import MirrorScorer
from trodden_client.tracks.trips import Trips
from trodden_sim.population import on_all_cores

NEAR_M = 30.0
LONGEST_STRETCH = 1.5
_TRIPS_AT_ONCE = 900


class Scores(NamedTuple):
    """Each has shape (routers, trips), with the trips of one person after another."""

    mirror: Floats
    cover: Floats


def score_trips(
    compiled: Map,
    costs: Sequence[list[Costs]],
    people: Sequence[Trips],
    calendar: Calendar = Calendar(),
) -> Scores:
    """Each item of `costs` has one set for all trips, or one for each context."""
    roads, routers = compiled.roads, [compiled.routers(each) for each in costs]

    def score(trips: Trips) -> Floats:
        mirror, cover, ends = MirrorScorer(roads, trips), _Cover(roads, trips), trips.ends(roads)
        context, every = calendar.context_at(trips.start_s), np.arange(trips.size)
        found = [between_each(each, context * (len(each) > 1), *ends) for each in routers]
        return np.array([[mirror.scores(each, every), cover.of(each)] for each in found])

    batches = [
        trips.take(np.arange(start, min(start + _TRIPS_AT_ONCE, trips.size)))
        for trips in people
        for start in range(0, trips.size, _TRIPS_AT_ONCE)
    ]
    return Scores(*np.concatenate(on_all_cores(score, batches), axis=2).swapaxes(0, 1))


class _Cover:
    """The share of a track that lies within 30 m of its route, in any order and direction.

    Each inner fix counts for the distance to its neighbours, and an over-long route loses.
    """

    def __init__(self, roads: Roads, trips: Trips) -> None:
        self._roads, step_m = roads, trips.steps_m()
        self._allowed_m = LONGEST_STRETCH * np.add.reduceat(step_m, trips.first[:-1])
        self._span = trips.spans(step_m)
        self._trip = np.repeat(np.arange(trips.size), np.diff(trips.first))
        self._near = edges_within(roads, trips.point, NEAR_M * (self._span > 0))
        self._fix = np.repeat(np.arange(len(step_m)), np.diff(self._near.first))

    def of(self, routes: Routes) -> Floats:
        near, length_m, trip = self._near, self._roads.edges.length_m, self._trip[self._fix]
        route = np.repeat(np.arange(len(routes.found)), np.diff(routes.first))
        is_on = np.isin(trip * len(length_m) + near.edge, route * len(length_m) + routes.edge)
        # A route covers only part of its first and last edges.
        edge = np.append(routes.edge, -1)
        low = np.where(near.edge == edge[routes.first[trip]], routes.start_share[trip], 0.0)
        high = np.where(near.edge == edge[routes.first[trip + 1] - 1], routes.end_share[trip], 1.0)
        beyond_m = (near.share - np.clip(near.share, low, high)) * length_m[near.edge]
        is_on &= np.hypot(near.distance_m, beyond_m) <= NEAR_M
        is_near = np.bincount(self._fix, is_on, len(self._trip)) > 0
        share = np.bincount(self._trip, self._span * is_near)
        return np.asarray(
            share * self._allowed_m / np.maximum(routes.total(length_m), self._allowed_m)
        )
