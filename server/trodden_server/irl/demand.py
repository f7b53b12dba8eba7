"""Where on the map people travel, learned through the noise, so that street terms go there."""

import numpy as np
from scipy.spatial import KDTree

from trodden.arrays import Floats, Ints
from trodden.roads.network import Roads, points_on_edges
from trodden.route_task import STREETS_SHARE, fullness

HALVINGS = 5
CAUTION = 1.5


class Demand:
    """Zones of equal numbers of edges. Each device sends the root of its share of ends in each."""

    def __init__(self, roads: Roads) -> None:
        edges = roads.edges
        self._usable = np.flatnonzero(edges.can_leave & edges.can_arrive)
        middles = points_on_edges(
            roads.segments, edges, self._usable, np.full(len(self._usable), 0.5)
        )
        self.zones = np.array([part.mean(axis=0) for part in _halved(middles, HALVINGS)])
        self._zone: Ints = np.asarray(KDTree(self.zones).query(middles)[1])
        self._length_m = edges.length_m
        self._total, self._variance = np.zeros(1 + len(self.zones)), 0.0
        self._rounds = 0

    def note(self, zones: Floats, noise: float) -> None:
        """Take in one round's mean."""
        self._total += zones[: len(self._total)]
        self._variance += noise**2
        self._rounds += 1

    def power_by_chance(self) -> float:
        """The squared length that chance gives a typical person's street gradient.

        The fewer trips a person has, the less of their vector they give to streets, and the more
        of that is the luck of which trips they made.
        """
        full = fullness(self._total / max(self._rounds, 1))
        return STREETS_SHARE * full * min(CAUTION * (1 - full), 1.0)

    def edge_weights(self) -> Floats:
        """In proportion to the chance that a trip ends on each edge. Noise evens out the zones."""
        share = np.maximum(self._total[1:], 0) ** 2 + self._variance + 1e-9
        length_m = self._length_m[self._usable]
        weights = np.zeros(len(self._length_m))
        weights[self._usable] = (
            length_m * share[self._zone] / np.bincount(self._zone, length_m)[self._zone]
        )
        return weights


def _halved(points: Floats, times: int) -> list[Floats]:
    if not times or len(points) < 2:
        return [points]
    order = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
    return [part for half in np.array_split(points[order], 2) for part in _halved(half, times - 1)]
