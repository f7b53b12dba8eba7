"""One simulated walk or drive: its route, perhaps with a wrong turn, and its timing."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.snapping import Snaps
from trodden.roads.sphere import lengths
from trodden.routing.ends import Ends, find_ends
from trodden.routing.router import Router
from trodden.routing.routes import Routes, join
from trodden.routing.shapes import trace

# A turn is wrong if it costs this much at once; any other is just another way to go.
_WRONG_BY_S = 30.0
# Whoever takes one goes on for so long before they notice, and must end up well off their route.
_UNNOTICED_S, _LEAST_ASIDE_M = (60.0, 180.0), 60.0
_SIGNAL_HALT = 0.45, 5.0, 45.0  # Its chance, and its shortest and longest time
_OTHER_HALT = 0.04, 3.0, 20.0
_SPEED_SPREAD = 0.15


class TimedPath(NamedTuple):
    """A line, with the seconds that it takes to reach each point and those spent there."""

    point: Floats
    moving_s: Floats
    halt_s: Floats
    step: Ints  # See `Shapes`

    def take(self, points: slice) -> TimedPath:
        return TimedPath._make(column[points] for column in self)


def course_of(roads: Roads, route: Routes, pace: float, rng: np.random.Generator) -> TimedPath:
    """At about `pace` times each road's speed, with halts at some junctions."""
    shape, edges = trace(roads, route), roads.edges
    speed = (edges.length_m[route.edge] + 1e-6) / (edges.time_s[route.edge] + 1e-6)
    speed *= pace * rng.lognormal(0, _SPEED_SPREAD, len(speed))
    step_m = lengths(np.diff(shape.point, axis=0, prepend=shape.point[:1]))
    has_signal = np.zeros(len(route.edge), np.bool_)
    if "signal" in roads.profile.turn_features:
        column = list(roads.profile.turn_features).index("signal")
        has_signal[:-1] = roads.turns.features[route.turn[1:], column]
    # A city's edges are short, and not every one of them ends at a junction worth a halt.
    other_chance = _OTHER_HALT[0] * np.minimum(edges.length_m[route.edge] / 100, 1)
    _, shortest_s, longest_s = np.where(has_signal[:, None], _SIGNAL_HALT, _OTHER_HALT).T
    halts = rng.random(len(speed)) < np.where(has_signal, _SIGNAL_HALT[0], other_chance)
    halt_s = (halts * rng.uniform(shortest_s, longest_s))[shape.step] * (shape.share >= 1)
    return TimedPath(shape.point, step_m / speed[shape.step], halt_s, shape.step)


def ends_of(roads: Roads, origin: Floats, destination: Floats) -> Ends:
    """For one pair of points."""
    return find_ends(roads, origin[None], destination[None])


def with_wrong_turn(
    roads: Roads, router: Router, route: Routes, ends: Ends, rng: np.random.Generator
) -> tuple[Routes, int] | None:
    """The route that goes wrong and then recovers, and its first wrong step. None if none can."""
    steps, line = len(route.edge), trace(roads, route).point
    for step in rng.permutation(np.arange(max(steps // 5, 1), steps * 3 // 4)).tolist():
        turns = _wander(roads, router, route, step, rng)
        if not turns or np.isin(turns, route.turn).any():
            continue
        at_once = _recovered(roads, router, route, step, turns[:1], ends)
        loss_s = (at_once.cost_s(router.costs) - route.cost_s(router.costs)).item()
        last = roads.turns.to_edge[turns[-1:]]
        noticed = points_on_edges(roads.segments, roads.edges, last, np.ones(1))
        if loss_s >= _WRONG_BY_S and lengths(line - noticed).min() >= _LEAST_ASIDE_M:
            whole = _recovered(roads, router, route, step, turns, ends)
            if whole.found[0]:
                return whole, step
    return None


def _recovered(
    roads: Roads, router: Router, route: Routes, step: int, turns: list[int], ends: Ends
) -> Routes:
    """A route up to a step, then some other turns, and from there the best way to its end."""
    edge = np.r_[route.edge[:step], roads.turns.to_edge[turns]].astype(route.edge.dtype)
    turn = np.r_[route.turn[:step], turns].astype(route.turn.dtype)
    astray = Routes(np.array([0, len(edge)]), edge, turn, route.start_share, np.ones(1))
    there = Snaps(np.arange(2), edge[-1:], np.ones(1), np.zeros(1), np.zeros(1, np.int64))
    return join(astray, router.between(there, ends.stops))


def _wander(
    roads: Roads, router: Router, route: Routes, step: int, rng: np.random.Generator
) -> list[int]:
    """Any other turn, and then the easiest ones."""
    turns, segment = roads.turns, roads.edges.segment
    edge, taken, left_s = route.edge[step - 1], list[int](), rng.uniform(*_UNNOTICED_S)
    while left_s > 0:
        options = np.arange(turns.first_out[edge], turns.first_out[edge + 1])
        is_onward = segment[turns.to_edge[options]] != segment[edge]
        options = options[is_onward & (options != route.turn[step]) & ~np.isin(options, taken)]
        if not len(options):
            break
        easiest = options[router.costs.turn_s[options].argmin()]
        taken.append(int(easiest if taken else rng.choice(options)))
        edge = turns.to_edge[taken[-1]]
        left_s -= roads.edges.time_s[edge]
    return taken
