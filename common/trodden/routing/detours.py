"""Alternatives to show a person: good routes that go clearly other ways.

Each is the best route through a via. Following Abraham, Delling, Goldberg and Werneck,
"Alternative Routes in Road Networks" (2013), it must cost little more than the best route, share
little with the others, and be the best way between any two nearby points of its own. Vias are
spread beside the straight line, and slide onto through roads. No other costs need customising.
"""

from collections.abc import Iterator

import numpy as np

from trodden.arrays import Floats, Ints, offsets
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.snapping import Snaps, snap
from trodden.roads.sphere import EARTH_RADIUS_M, lengths
from trodden.routing.alternatives import Alternatives
from trodden.routing.ends import Ends
from trodden.routing.router import Router
from trodden.routing.routes import Routes, concatenate, join

DEAREST, MOST_SHARED = 1.3, 0.7
# How far along the straight line and how far to its left, in shares of its length.
_VIAS = np.array(
    [
        (along, side * out)
        for along in (0.3, 0.5, 0.7)
        for out in (0.07, 0.18, 0.4)
        for side in (1, -1)
    ]
)
_SLIDE, _NEARBY = 0.4, 0.2  # In shares of the way to the via and from it
_PAIRS_AT_ONCE = 500


def with_detours(roads: Roads, router: Router, ends: Ends, most: int) -> Alternatives:
    """For each pair its best route, which may be missing, and then up to `most` others by cost."""
    best = router.between(*ends)
    count = len(best.start_share)
    pair, parts = [np.arange(count)], [best]
    found = np.flatnonzero(best.found) if most else pair[0][:0]
    for start in range(0, len(found), _PAIRS_AT_ONCE):
        batch = found[start : start + _PAIRS_AT_ONCE]
        some = best.take(batch)
        offers = _offers(roads, router, ends.take(batch), some)
        chosen = np.fromiter(_chosen(roads, router, some, offers, most), np.int64)
        pair.append(batch[chosen // len(_VIAS)])
        parts.append(offers.take(chosen))
    every = np.concatenate(pair)
    routes = concatenate(parts).take(np.argsort(every, kind="stable")) if most else best
    return Alternatives(offsets(np.bincount(every, minlength=count)), routes)


def _offers(roads: Roads, router: Router, ends: Ends, best: Routes) -> Routes:
    """A route for each pair and via. It is missing where it would wind for the via's sake."""
    length_m = roads.edges.length_m
    starts, stops = ends.take(np.repeat(np.arange(len(best.start_share)), len(_VIAS)))

    def short_cut(vias: Snaps, reach: float) -> tuple[Routes, Routes, Routes]:
        before, after = router.between(starts, vias), router.between(vias, stops)
        around = before.places_at(length_m, 1 - reach), after.places_at(length_m, reach)
        return before, after, router.between(*around)

    guesses = snap(roads, _beside(roads, best), roads.edges.can_leave, within_m=np.inf)
    vias = short_cut(guesses, _SLIDE)[2].places_at(length_m, 0.5)
    before, after, direct = short_cut(vias, _NEARBY)
    via_edge = np.full(len(before.start_share), -1)
    via_edge[np.diff(vias.first) > 0] = vias.edge
    route = np.repeat(np.arange(len(via_edge)), np.diff(direct.first))
    passes_via = np.bincount(route, direct.edge == via_edge[route], len(via_edge)) > 0
    return join(before, after, passes_via)


def _beside(roads: Roads, best: Routes) -> Floats:
    origin, destination = (
        points_on_edges(roads.segments, roads.edges, best.edge[step], share)[:, None]
        for step, share in (
            (best.first[:-1], best.start_share),
            (best.first[1:] - 1, best.end_share),
        )
    )
    line = destination - origin
    points = origin + _VIAS[:, :1] * line + _VIAS[:, 1:] * np.cross(origin, line) / EARTH_RADIUS_M
    return np.reshape(points * (EARTH_RADIUS_M / lengths(points))[..., None], (-1, 3))


def _chosen(roads: Roads, router: Router, best: Routes, offers: Routes, most: int) -> Iterator[int]:
    def segments(routes: Routes, route: int) -> Ints:
        return roads.edges.segment[routes.edge[routes.first[route] : routes.first[route + 1]]]

    cost_s = np.where(offers.found, offers.cost_s(router.costs), np.inf).reshape(-1, len(_VIAS))
    step_m = roads.edges.length_m[offers.edge] * offers.travelled()
    is_taken = np.zeros(len(roads.segments.way_id), bool)
    for pair, best_s in enumerate(best.cost_s(router.costs)):
        taken = [segments(best, pair)]
        is_taken[taken[0]] = True
        for via in np.argsort(cost_s[pair]).tolist():
            if len(taken) > most or cost_s[pair, via] > DEAREST * best_s:
                break
            own = segments(offers, offer := pair * len(_VIAS) + via)
            own_m = step_m[offers.first[offer] : offers.first[offer + 1]]
            if own_m @ is_taken[own] < MOST_SHARED * own_m.sum() and len({*own}) == len(own):
                taken.append(own)
                is_taken[own] = True
                yield offer
        is_taken[np.concatenate(taken)] = False
