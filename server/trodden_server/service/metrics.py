"""Prometheus metrics, added up over the workers. None holds a coordinate or an address."""

import bisect
import mmap
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, get_args

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from trodden_server.service.options import GRAMMARS, Code

SERVICES = (*GRAMMARS, "other")
CODES = ("Ok", *get_args(Code), "InternalError")
BOUNDS_S = (0.00025, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, np.inf)
# A service's row has its counts by code, then its counts by time, then the sum of the times.
_WIDTH = len(CODES) + len(BOUNDS_S) + 1
_SERVICE = {name: number * _WIDTH for number, name in enumerate(SERVICES)}
_CODE = {name: number for number, name in enumerate(CODES)}


class Metrics:
    """In memory that forked workers share. Each writes only its own part, so none needs a lock."""

    def __init__(self, workers: int) -> None:
        self._memory = mmap.mmap(-1, 8 * workers * len(SERVICES) * _WIDTH)
        self.become(0)

    def become(self, worker: int) -> None:
        self._own = memoryview(self._memory).cast("d")[worker * len(SERVICES) * _WIDTH :]

    def count(self, service: str, code: str, spent_s: float) -> None:
        own, row = self._own, _SERVICE[service]
        own[row + _CODE[code]] += 1
        own[row + len(CODES) + bisect.bisect_left(BOUNDS_S, spent_s)] += 1
        own[row + _WIDTH - 1] += spent_s

    def text(self, gauges: Iterable[tuple[str, str, float]]) -> bytes:
        """`gauges` are names, meanings and values."""
        rows = np.frombuffer(self._memory).reshape(-1, len(SERVICES), _WIDTH).sum(axis=0)
        counts = CounterMetricFamily("trodden_requests", "Requests", labels=["service", "code"])
        times = HistogramMetricFamily(
            "trodden_request_seconds", "Until the answer begins", labels=["service"]
        )
        bounds = [*map(str, BOUNDS_S[:-1]), "+Inf"]
        for service, row in zip(SERVICES, rows, strict=True):
            for code, count in zip(CODES, row, strict=False):
                counts.add_metric([service, code], count)
            within = row[len(CODES) : -1].cumsum()
            times.add_metric([service], [*zip(bounds, within, strict=True)], row[-1])
        found = [
            GaugeMetricFamily(f"trodden_{name}", words, value) for name, words, value in gauges
        ]
        collector: Any = SimpleNamespace(collect=lambda: [counts, times, *found])
        return generate_latest(collector)
