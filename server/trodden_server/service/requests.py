"""From a request to its answer, under one run and one list of closures and speeds."""

import copy
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from trodden.arrays import Bools
from trodden.explanation import Explainer
from trodden.findings import Findings
from trodden.planner import Planner
from trodden.roads.network import points_on_edges
from trodden.roads.sphere_kernels import from_lon_lat, to_lon_lat
from trodden.routing.ends import open_streets
from trodden.routing.matrix import MatrixRouter
from trodden.routing.shapes import trace
from trodden.run import Run
from trodden.traffic import LiveTraffic
from trodden_server.service.answer import Overview, answer, overview_of
from trodden_server.service.course import chart
from trodden_server.service.direct import DirectRoutes
from trodden_server.service.finding import find_routes
from trodden_server.service.nearest import nearest
from trodden_server.service.options import RefusalError
from trodden_server.service.page import service_page
from trodden_server.service.places import Restriction
from trodden_server.service.query import Options, Query, read_query
from trodden_server.service.steps import Directions
from trodden_server.service.table import Table

# Fewer are kept of a large map.
MOST_SITUATIONS = 32
LOOK_AHEAD_S = 2.0
_OF_A_WARM_UP = (
    ("route", b""),
    ("route", b"steps=true"),
    ("route", b"steps=true&alternatives=true&bearings=0,180;&approaches=curb;"),
    ("table", b""),
    ("nearest", b""),
)


class Situation(NamedTuple):
    """All that decides a request's costs and closures."""

    context: int
    regime: bytes
    exclude: frozenset[str]
    period: int
    live_factor: float


class Customised:
    """The map as it is in one situation."""

    def __init__(self, run: Run, planner: Planner, situation: Situation) -> None:
        self._run, self.planner, self.context = run, planner, situation.context
        self._regime = situation.regime
        self.roads = planner.roads_under(situation.regime)
        self.router = planner.router(situation.context, situation.regime)
        self.direct = DirectRoutes(self.roads, self.router, planner.times)

    @cached_property
    def matrix_router(self) -> MatrixRouter:
        return self.planner.matrix_router(self.context, self._regime)

    @cached_property
    def streets(self) -> Bools:
        return open_streets(self.roads)

    @cached_property
    def explainer(self) -> Explainer:
        return Findings(self._run).explainer(self.planner)


class Requests:
    """The services `route`, `table`, `nearest` and `compare`. Safe across threads."""

    def __init__(self, run: Run) -> None:
        self.run, self._directions = run, Directions(run.map.roads)
        self.digest, self._page = run.digest, cache(lambda: service_page(run).encode())
        self.traffic: LiveTraffic | None = None
        self._customised: dict[Situation, Customised] = {}
        self._customising = threading.Lock()

    @property
    def page(self) -> bytes:
        return self._page()

    def under(self, traffic: LiveTraffic) -> Self:
        """The same run with other closures and speeds."""
        other = copy.copy(self)
        other.traffic, other._customised, other._customising = traffic, {}, threading.Lock()
        return other

    def situation(self, options: Options) -> Situation:
        planner, traffic, when = self.run.planner, self.traffic, options.depart_at
        context = planner.contexts.of(when, options.condition) if when or options.condition else 0
        regime = planner.regimes.at(planner.time_s(when)) if when else planner.regimes.safe
        factor = planner.live_factor(when) if when and traffic and traffic.has_speeds else 1.0
        period = traffic.period(when) if traffic else 0
        return Situation(context, regime, options.exclude, period, factor)

    def at_hand(self, situation: Situation) -> Customised | None:
        """Without waiting for it to be made."""
        if found := self._customised.pop(situation, None):
            self._customised[situation] = found  # As the last to be dropped
        return found

    def customised(self, situation: Situation) -> Customised:
        """One is made at a time, so that many requests which need it share the work."""
        if found := self.at_hand(situation):
            return found
        with self._customising:
            if found := self.at_hand(situation):
                return found
            planner = self.run.planner
            if self.traffic:
                planner = planner.in_period(self.traffic, situation.period, situation.live_factor)
            if situation.exclude:
                planner = planner.excluding(situation.exclude)
            found = self._customised[situation] = Customised(self.run, planner, situation)
            for old in [*self._customised][: -min(planner.routers_kept, MOST_SITUATIONS)]:
                self._customised.pop(old, None)
            return found

    def answer(self, query: Query, customised: Customised | None = None) -> dict[str, Any]:
        """To any service but `table`."""
        service, lon_lat, options = query
        own = customised or self.customised(self.situation(options))
        if service == "compare":
            origin, destination = lon_lat[:, ::-1].tolist()
            found = own.explainer.compare(origin, destination, own.context, time=options.depart_at)
            return {"code": "Ok", "route": found.route.feature("learned"), **found.as_json()}
        if service == "nearest":
            return nearest(self._restriction(query, own), own.streets)
        return answer(own.planner, self._directions, options, self._routes(query, own))

    def _routes(self, query: Query, own: Customised) -> list[Overview]:
        (_, lon_lat, options), planner = query, own.planner
        set_off_s = planner.durations.set_off_s if planner.durations else 0.0
        factor = planner.factor(options.depart_at) if options.depart_at else 1.0
        is_plain = len(lon_lat) == 2 and not (options.alternatives or options.restricts_places)
        if is_plain and not options.has_details:
            is_simplified = options.overview == "simplified"
            if found := own.direct.overview(
                lon_lat, set_off_s, factor, is_simplified=is_simplified
            ):
                return [found]
        points = from_lon_lat(lon_lat)
        if is_plain and (course := own.direct.course(points)):
            courses = [course]
        else:
            routes = find_routes(own.router, self._restriction(query, own))
            count, shapes = len(routes.start_share), trace(own.roads, routes)
            spans = [(n, n + 1) for n in range(count)] if len(points) == 2 else [(0, count)]
            costs = planner.times, own.router.costs
            courses = [chart(own.roads, *costs, routes, shapes, span) for span in spans]
        return [overview_of(own.roads, options, points, c, set_off_s, factor) for c in courses]

    def table(self, query: Query, customised: Customised | None = None) -> Iterator[bytes]:
        """The pieces of its JSON."""
        own = customised or self.customised(self.situation(query.options))
        return Table(own.planner, own.matrix_router, self._restriction(query, own)).pieces()

    def warm_up(self, *, kernels: bool = False) -> None:
        """Customise for plain requests now, and not while one waits. Perhaps load `kernels` too."""
        roads = self.run.map.roads
        edge, share = np.full(2, roads.edges.can_leave.argmax()), np.array([0.25, 0.75])
        ends = to_lon_lat(points_on_edges(roads.segments, roads.edges, edge, share))
        for service, options in _OF_A_WARM_UP[: None if kernels else 1]:
            query = read_query("/{}/v1/any/{},{};{},{}".format(service, *ends.flat), options)
            with suppress(RefusalError):
                _ = [*self.table(query)] if service == "table" else self.answer(query)

    def look_ahead(self) -> None:
        """Customise for plain requests under closures and speeds that are about to hold."""
        if self.traffic:
            period = self.traffic.period_at(time.time() + LOOK_AHEAD_S)
            self.customised(Situation(0, self.run.planner.regimes.safe, frozenset(), period, 1.0))

    def _restriction(self, query: Query, own: Customised) -> Restriction:
        points = from_lon_lat(query.lon_lat)
        return Restriction(own.roads, query.options, points, self._directions.keeps_left)
