"""Where travellers along routes are at given times."""

import numpy as np

from trodden.arrays import Floats, Ints, ranges
from trodden.roads.network import Roads, points_on_edges
from trodden.routing.routes import Routes


class Timetable:
    """Routes with a time for each step: a wait at its start, and then a move at an even speed."""

    def __init__(self, roads: Roads, routes: Routes, wait_s: Floats, move_s: Floats) -> None:
        self.routes, self._roads, self._move_s = routes, roads, move_s
        self._clock_s = np.concatenate([[0.0], np.cumsum(wait_s + move_s)])
        self.duration_s = np.diff(self._clock_s[routes.first])
        self.length_m = routes.total(roads.edges.length_m)

    def ticks(self, interval_s: Floats | float, most: int = 2**31) -> tuple[Ints, Floats]:
        """The route and time of each fix that a receiver takes, up to the first at the end."""
        counts = np.minimum(np.ceil(self.duration_s / interval_s) + 1, most).astype(np.int64)
        counts *= self.routes.found
        route = np.repeat(np.arange(len(counts)), counts)
        return route, ranges(0 * counts, counts) * np.broadcast_to(interval_s, len(counts))[route]

    def places(self, route: Ints, after_s: Floats) -> Floats:
        """Where given routes, which must exist, are at given times since they began."""
        routes = self.routes
        first, last = routes.first[route], routes.first[route + 1] - 1
        now_s = self._clock_s[first] + after_s
        step = np.clip(np.searchsorted(self._clock_s, now_s, side="right") - 1, first, last)
        left = (self._clock_s[step + 1] - now_s) / np.maximum(self._move_s[step], 1e-9)
        low = np.where(step == first, routes.start_share[route], 0.0)
        high = np.where(step == last, routes.end_share[route], 1.0)
        share = high - left.clip(0, 1) * (high - low)
        return points_on_edges(self._roads.segments, self._roads.edges, routes.edge[step], share)


def turn_costs_s(routes: Routes, turn_s: Floats) -> Floats:
    """What the turn onto each step costs. A route's first step has none."""
    cost_s, is_turn = np.zeros(len(routes.turn)), routes.turn >= 0
    cost_s[is_turn] = turn_s[routes.turn[is_turn]]
    return cost_s
