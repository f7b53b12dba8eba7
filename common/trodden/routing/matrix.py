"""The times and lengths of the best routes from many points to many, some rows at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.irl.costs import Costs
from trodden.roads.network import Roads
from trodden.roads.snapping import Snaps
from trodden.routing.buckets import (
    Buckets,
    Labels,
    Measures,
    climb,
    fill_buckets,
    join,
    measure_arcs,
)
from trodden.routing.ends import MatrixEnds
from trodden.routing.router import Router, own_scratch, usable_cores

# Few enough to stay in the processor's cache, and to let other work in between.
CELLS_AT_ONCE = 50_000


class Matrix(NamedTuple):
    """A row for each origin and a column for each destination. NaN where there is no route."""

    duration_s: Floats
    distance_m: Floats


class MatrixRouter:
    """Measures a router's routes by some `times`. Safe across threads."""

    def __init__(self, roads: Roads, router: Router, times: Costs) -> None:
        self.graph = router.hierarchy, roads.turns, router.metric
        plain = times.edge_s, roads.edges.length_m, times.turn_s
        edge_of = np.empty_like(rank := router.hierarchy.rank)
        edge_of[rank] = np.arange(len(rank))
        self.measures = Measures(*plain, measure_arcs(roads.turns, router.metric, *plain), edge_of)

    def labels(self, places: Snaps, *, is_backward: bool) -> Labels:
        scratch = own_scratch(len(self.measures.edge_of))
        return Labels(*climb(*self.graph, self.measures, places, int(is_backward), scratch))


class _Targets:
    """Destinations in buckets, ready for any origins."""

    def __init__(self, router: MatrixRouter, places: Snaps) -> None:
        self._router, rank = router, router.graph[0].rank
        # Close ranks are close in the elimination tree, so these neighbours fill the same rows.
        self._column = np.argsort(np.append(rank[places.edge], 0)[places.first[:-1]])
        self._places = places = places.take(self._column)
        target = np.arange(len(self._column)).repeat(np.diff(places.first))
        self._by_edge = np.sort(places.edge.astype(np.int64) << 32 | target)
        labels, span = router.labels(places, is_backward=True), np.zeros((len(rank), 2), np.uint32)
        rows = fill_buckets(labels, span, np.zeros(len(rank), np.int32))
        self._buckets = Buckets(span, *rows)

    def cells(self, origins: Snaps) -> Floats:
        router, ends = self._router, (origins, self._places)
        sources = router.labels(origins, is_backward=False)
        targets = self._buckets, self._by_edge, self._column
        scratch = own_scratch(len(router.measures.edge_of))
        return join(router.graph[2], router.measures, ends, sources, *targets, scratch.path)


class MatrixSearch:
    """One matrix, whose rows can be asked for in any order and from any thread."""

    def __init__(self, router: MatrixRouter, ends: MatrixEnds) -> None:
        self._ends, self._main = ends, _Targets(router, ends.main.stops)
        self._anywhere = ends.anywhere and _Targets(router, ends.anywhere.stops)

    def parts(self) -> Iterator[slice]:
        """All the rows, in parts that are a good size for `cells`."""
        count, width = map(len, self._ends.on_island)
        size = max(CELLS_AT_ONCE // max(width, 1), 1)
        return (slice(first, min(first + size, count)) for first in range(0, count, size))

    def cells(self, part: slice) -> Floats:
        """Times and then lengths, shape (2, rows, destinations). NaN where there is no route."""
        ends, rows = self._ends, np.arange(part.start, part.stop)
        cells = self._main.cells(ends.main.starts.take(rows))
        if self._anywhere and ends.anywhere:
            is_remote = ends.on_island[0][part, None] | ends.on_island[1]
            np.copyto(cells, self._anywhere.cells(ends.anywhere.starts.take(rows)), where=is_remote)
        return cells

    def whole(self, trip_s: Callable[[Floats], Floats]) -> Matrix:
        """On all cores. `trip_s` makes durations of the sums of times."""
        found, parts = Matrix(*np.empty((2, *map(len, self._ends.on_island)))), [*self.parts()]

        def fill(part: slice) -> None:
            total_s, found.distance_m[part] = self.cells(part)
            found.duration_s[part] = trip_s(total_s)

        with ThreadPoolExecutor(usable_cores()) as pool:
            list((pool.map if len(parts) > 1 else map)(fill, parts))
        return found
