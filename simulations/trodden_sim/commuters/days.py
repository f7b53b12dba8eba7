"""Where a simulated person goes on each day, and when."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.errors import InputError
from trodden.irl.costs import starting_costs
from trodden.maps import Map
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.snapping import is_near_road
from trodden.roads.sphere import lengths
from trodden.routing.ends import find_ends

# Each goal: the goal that it is reckoned from, and how far from that it is, in metres.
GOALS = {
    "home": ("home", 0, 0),
    "work": ("home", 2500, 5000),
    "second office": ("home", 2000, 5000),
    "lunch": ("work", 450, 800),
    "local shop": ("home", 450, 900),
    "supermarket": ("home", 1200, 3500),
    "gym": ("work", 1200, 3000),
    "friend": ("home", 1500, 4500),
    "family": ("home", 1500, 4500),
}
ELSEWHERE = "elsewhere"
_ELSEWHERE_CHANCE = 0.02
_APART_M, _TO_PAVEMENT_M, _CANDIDATES, _HUBS = 400.0, 20.0, 4000, 3
_FASTEST_DOORSTEP_KMH = 45


class Visit(NamedTuple):
    goal: str
    hours: float  # How long they stay


class Outing(NamedTuple):
    """From home and back again."""

    hour: float
    visits: list[Visit]


def doorsteps(roads: Map, footways: Map, rng: np.random.Generator) -> Floats:
    """Random points on slower streets, between which one can both drive and walk."""
    points = _on_slow_streets(roads.roads, rng)
    points = points[is_near_road(footways.roads, points, _TO_PAVEMENT_M)]
    for compiled in (roads, footways):
        router = compiled.router(starting_costs(compiled.roads))
        # A map may be in several parts. Of a few hubs, the one that reaches most is in the largest.
        reached = [
            router.between(*find_ends(compiled.roads, points, hub)).found
            & router.between(*find_ends(compiled.roads, hub, points)).found
            for hub in np.repeat(points[:_HUBS, None], len(points), axis=1)
        ]
        points = points[max(reached, key=np.count_nonzero, default=[])]
    if not len(points):
        raise InputError("The map has no street that can be both driven and walked.")
    return points


def _on_slow_streets(roads: Roads, rng: np.random.Generator) -> Floats:
    edges = roads.edges
    is_slow = 3.6 * edges.length_m <= _FASTEST_DOORSTEP_KMH * edges.time_s
    odds = edges.length_m * (edges.can_leave & edges.can_arrive) * np.where(is_slow, 1.0, 1e-6)
    edge = rng.choice(
        len(odds), _CANDIDATES, p=odds.astype(np.float64) / odds.sum(dtype=np.float64)
    )
    return points_on_edges(roads.segments, edges, edge, rng.random(_CANDIDATES))


def place_goals(candidates: Floats) -> dict[str, Floats]:
    """Each is the first candidate at the right distance, or else the one that misses it least."""
    middle = lengths(candidates - np.median(candidates, axis=0))
    placed = {"home": candidates[np.argmax(middle <= np.quantile(middle, 0.7))]}
    for goal, (anchor, least_m, most_m) in list(GOALS.items())[1:]:
        away_m = lengths(candidates - placed[anchor])
        is_free = np.min([lengths(candidates - each) for each in placed.values()], 0) > _APART_M
        if not is_free.any():
            raise InputError(f"The map is too small for {len(GOALS)} goals. Give a larger one.")
        misses_m = np.abs(away_m - away_m.clip(least_m, most_m))
        placed[goal] = candidates[np.where(is_free, misses_m, np.inf).argmin()]
    return placed


def plan_day(weekday: int, rng: np.random.Generator) -> list[Outing]:
    """Monday is 0. Some habits keep to their days, and none is kept every time."""

    def some(**chances: float) -> list[Visit]:
        """Each with its own chance, and seldom a place that is new."""
        goals = [
            goal.replace("_", " ") for goal, chance in chances.items() if rng.random() < chance
        ]
        goals = [ELSEWHERE if rng.random() < _ELSEWHERE_CHANCE else goal for goal in goals]
        return [Visit(goal, rng.uniform(0.5, 1.6)) for goal in goals]

    if weekday >= 5:
        outings = [
            Outing(rng.normal(10, 0.8), some(supermarket=0.8 if weekday == 5 else 0.1, gym=0.25)),
            Outing(rng.normal(15.5, 0.8), some(family=0.8 if weekday == 6 else 0.15, friend=0.35)),
            Outing(rng.normal(19.5, 0.5), some(local_shop=0.3)),
        ]
    else:
        office = "second office" if rng.random() < (0.75 if weekday == 2 else 0.1) else "work"
        day = [Visit(office, rng.normal(8.5, 0.6))]
        if office == "work" and rng.random() < 0.45:
            day = [Visit(office, 3.8), Visit("lunch", 0.7), Visit(office, rng.normal(4, 0.6))]
        day += some(gym=0.65 if weekday in (1, 3) else 0.08, supermarket=0.2, friend=0.15)
        outings = [
            Outing(rng.normal(8, 0.4), day),
            Outing(rng.normal(20, 0.5), some(local_shop=0.2)),
        ]
    return [outing for outing in outings if outing.visits]
