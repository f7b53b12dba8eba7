"""Batches of best routes under one set of costs."""

import itertools
import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from trodden.arrays import Ints
from trodden.irl.costs import Costs
from trodden.roads.network import Roads
from trodden.roads.snapping import Snaps
from trodden.routing.closures import bars_of
from trodden.routing.detours import add_detours
from trodden.routing.hierarchy import Hierarchy
from trodden.routing.metric import Metric, customize, sets_at_once
from trodden.routing.routes import Routes, concatenate
from trodden.routing.search import Scratch, best_routes, new_scratch

# Below this, starting a thread costs more than it saves.
PAIRS_PER_THREAD = 1000

_this_thread = threading.local()


def usable_cores() -> int:
    """The cores that this process may run on."""
    return os.process_cpu_count() or 1


class Router:
    """Answers queries from any number of threads at once."""

    def __init__(self, roads: Roads, hierarchy: Hierarchy, costs: Costs, metric: Metric) -> None:
        self.costs = costs
        self._turns, self._edges = roads.turns, roads.edges
        self.hierarchy, self.metric = hierarchy, metric

    def between(self, origins: Snaps, destinations: Snaps, *, threads: int | None = None) -> Routes:
        """For each pair, the cheapest route from any place of one to any place of the other."""
        count = len(origins.first) - 1
        if len(destinations.first) - 1 != count:
            raise ValueError("each origin needs one destination")
        most = count // PAIRS_PER_THREAD
        threads = most and min(threads or usable_cores(), most)
        if threads <= 1:
            return self._search(origins, destinations)
        batches = np.array_split(np.arange(count), 4 * threads)
        with ThreadPoolExecutor(threads) as pool:
            parts = pool.map(
                lambda pairs: self._search(origins.take(pairs), destinations.take(pairs)), batches
            )
            return concatenate(list(parts))

    def with_detours(self, origins: Snaps, destinations: Snaps, most: int) -> tuple[Ints, Routes]:
        """For each pair its best route, which may be missing, and up to `most` others by cost.

        Those of pair i are `first[i]` up to `first[i + 1]`.
        """
        best = self.between(origins, destinations)
        if not most:
            return np.arange(len(best.first)), best
        scratch = (own_scratch(len(self.hierarchy.rank), which) for which in (0, 1))
        graph = (
            self.hierarchy,
            self._turns,
            self.metric,
            self._edges.segment,
            self._edges.length_m,
        )
        found = add_detours(
            *graph, (origins, destinations), best, most, next(scratch), next(scratch)
        )
        return found[0], Routes(*found[1:])

    def _search(self, origins: Snaps, destinations: Snaps) -> Routes:
        scratch = own_scratch(len(self.hierarchy.rank))
        graph = self.hierarchy, self._turns, self.metric
        return Routes(*best_routes(*graph, origins, destinations, scratch))


def routers_for(
    roads: Roads,
    hierarchy: Hierarchy,
    costs: Iterable[Costs],
    regime: bytes | None = None,
    *,
    in_turn: bool = False,
) -> list[Router]:
    """One for each set of costs. What cannot share vector lanes is spread over the cores."""
    bars = bars_of(roads, regime)

    def made(batch: Sequence[Costs]) -> list[Router]:
        metrics = customize(hierarchy, roads.turns, batch, bars)
        return [Router(roads, hierarchy, *each) for each in zip(batch, metrics, strict=True)]

    if in_turn:
        return [made([each])[0] for each in costs]
    batches = list(itertools.batched(costs, sets_at_once(hierarchy), strict=False))
    if len(batches) == 1:
        return made(batches[0])
    with ThreadPoolExecutor(usable_cores()) as pool:
        return [router for routers in pool.map(made, batches) for router in routers]


def between_each(
    routers: Iterable[Router], which: Ints, origins: Snaps, destinations: Snaps
) -> Routes:
    """Route each pair by the router that `which` numbers for it. One is held at a time."""
    if not which.any():
        return next(iter(routers)).between(origins, destinations)
    parts = [
        router.between(origins.take(pairs), destinations.take(pairs))
        for number, router in enumerate(routers)
        if len(pairs := np.flatnonzero(which == number))
    ]
    return concatenate(parts).take(np.argsort(np.argsort(which, kind="stable")))


def own_scratch(node_count: int, which: int = 0) -> Scratch:
    """Kept per thread, since filling it takes time in proportion to the map."""
    kept: dict[int, Scratch] = _this_thread.__dict__.setdefault("scratch", {})
    if which not in kept or len(kept[which].forward) < node_count:
        kept[which] = new_scratch(node_count)
    return kept[which]
