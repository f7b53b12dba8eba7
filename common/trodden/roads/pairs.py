"""Random journeys on a map, drawn without any track."""

import numpy as np

from trodden.arrays import Floats
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.snapping import Snaps, snap
from trodden.roads.sphere import displace, lengths

_CANDIDATES_PER_PAIR = 8
# Most of a region is open country, where a try finds no road.
_TRIES_FOR_A_GIVEN_LENGTH = 100
_NEAR_ROAD_M = 150.0


def random_pairs(
    roads: Roads,
    count: int,
    rng: np.random.Generator,
    edge_weights: Floats | None = None,
    *,
    trip_m: float | None = None,
) -> tuple[Snaps, Snaps]:
    """Origins spread over the edges, with destinations about a typical trip away.

    With `edge_weights`, both ends fall on edges in that proportion. `trip_m` replaces the
    mode's typical trip. Neither counts for more than the usual distance across the map.
    """
    edges = roads.edges
    usable = np.flatnonzero(edges.can_leave & edges.can_arrive)
    chance = None if edge_weights is None else edge_weights[usable] / edge_weights[usable].sum()

    def anywhere(size: int) -> Floats:
        return points_on_edges(
            roads.segments, edges, rng.choice(usable, size, p=chance), rng.random(size)
        )

    origins, destinations = anywhere(count), anywhere(count)
    across_m = float(np.median(lengths(origins - destinations)))
    typical_m = min(trip_m or roads.profile.typical_trip_m, across_m)
    if chance is not None:
        drawn = anywhere(count * _CANDIDATES_PER_PAIR).reshape(count, -1, 3)
        wanted_m = typical_m * rng.lognormal(0, 0.4, (count, 1))
        misfit = np.abs(np.log((1 + lengths(drawn - origins[:, None])) / (1 + wanted_m)))
        destinations = drawn[np.arange(count), misfit.argmin(axis=1)]
    # A pair whose every try lands far from a road keeps its destination from anywhere on the map.
    waiting = np.arange(count if chance is None else 0)
    for _ in range(_TRIES_FOR_A_GIVEN_LENGTH if trip_m else _CANDIDATES_PER_PAIR):
        bearing = rng.uniform(0, 2 * np.pi, len(waiting))
        away_m = typical_m * rng.lognormal(0, 0.4, (len(waiting), 1))
        tries = displace(origins[waiting], away_m * np.stack([np.sin(bearing), np.cos(bearing)], 1))
        is_near = np.diff(snap(roads, tries, edges.can_arrive, within_m=_NEAR_ROAD_M).first) > 0
        destinations[waiting[is_near]] = tries[is_near]
        waiting = waiting[~is_near]
    return snap(roads, origins, edges.can_leave), snap(roads, destinations, edges.can_arrive)
