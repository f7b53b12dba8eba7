"""Which trips to learn from, their alternatives, and their scores."""

from collections.abc import Sequence

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.roads.snapping import Snaps
from trodden.routing.alternatives import Alternatives, distinct, through
from trodden.routing.router import Router
from trodden.routing.routes import Routes
from trodden_client.irl.mirror_score import MirrorScorer

# Stepping by the golden ratio spreads the vias of successive outer loops evenly along a trip.
_GOLDEN = (5**0.5 - 1) / 2


def through_fixes(
    router: Router, mirror: MirrorScorer, ends: tuple[Snaps, Snaps], count: int, outer_loop: int
) -> list[Routes]:
    """For each trip, the best routes through so many of its own fixes."""
    shares = ((via + (0.5 + outer_loop * _GOLDEN) % 1) / count for via in range(count))
    return [through(router, ends[0], mirror.vias(share), ends[1]) for share in shares]


def scored(candidates: Sequence[Routes], mirror: MirrorScorer) -> tuple[Alternatives, Floats]:
    """The distinct routes among some candidates for each trip, and their mirror scores."""
    alternatives = distinct(candidates)
    counts = np.diff(alternatives.first)
    return alternatives, mirror.scores(alternatives.routes, np.arange(len(counts)).repeat(counts))


def chosen_trips(count: int, wanted: int, outer_loop: int) -> Ints:
    """Trips spread evenly over all that a person has, and other ones in each outer loop."""
    if count <= wanted:
        return np.arange(count)
    return (np.arange(wanted) * count // wanted + outer_loop) % count
