"""Which trips to learn from, the routes offered for them, and their scores."""

from collections.abc import Sequence

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.roads.snapping import Snaps
from trodden.routing.alternatives import Alternatives, distinct, through
from trodden.routing.router import Router
from trodden.routing.routes import Routes
from trodden_client.mirror import Mirror

# Stepping by the golden ratio spreads the vias of successive outer loops evenly along a trip.
_GOLDEN = (5**0.5 - 1) / 2


def through_fixes(
    router: Router, mirror: Mirror, ends: tuple[Snaps, Snaps], count: int, outer_loop: int
) -> list[Routes]:
    """For each trip, the best routes through so many of its own fixes."""
    shares = ((via + (0.5 + outer_loop * _GOLDEN) % 1) / count for via in range(count))
    return [through(router, ends[0], mirror.vias(share), ends[1]) for share in shares]


def scored(offers: Sequence[Routes], mirror: Mirror) -> tuple[Alternatives, Floats]:
    """The distinct routes among some offers for each trip, and their mirror scores."""
    alternatives = distinct(offers)
    counts = np.diff(alternatives.first)
    return alternatives, mirror.scores(alternatives.routes, np.arange(len(counts)).repeat(counts))


def chosen_trips(count: int, wanted: int, outer_loop: int) -> Ints:
    """Trips spread evenly over all that a person has, and other ones in each outer loop."""
    if count <= wanted:
        return np.arange(count)
    return (np.arange(wanted) * count // wanted + outer_loop) % count
