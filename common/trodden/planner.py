"""Routes between coordinates, with their shapes, lengths and times."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.io.derived import Derived
from trodden.irl.contexts import Contexts
from trodden.irl.costs import Costs, fastest_costs, starting_costs
from trodden.irl.flows import Flows, flows_of
from trodden.irl.preferences import Gauge
from trodden.kept_routers import kept_roads_under, kept_router
from trodden.maps import Map, MapSource, open_map
from trodden.roads.layers import Layers
from trodden.roads.snapping import FURTHEST_ROAD_M
from trodden.roads.sphere import is_on_earth, to_space
from trodden.routing.closures import Regimes
from trodden.routing.ends import Ends, find_ends, find_matrix_ends
from trodden.routing.legs import Leg, legs_of
from trodden.routing.matrix import Matrix, MatrixRouter, MatrixSearch
from trodden.routing.router import Router
from trodden.routing.routes import Routes
from trodden.routing.shapes import trace
from trodden.timezones import LATEST_S, hour_of_week, hour_on_clock, since_1970_s
from trodden.traffic import LiveTraffic, edges_of_classes
from trodden.travel_times.learned import TravelTimes
from trodden.travel_times.local_zone import zone_at

MOST_ALTERNATIVES = 3
FASTEST = -1  # In place of a context
# Beyond one for each context, routers are kept for this many links in all, at about 16 bytes each.
_LINKS_KEPT = 30_000_000
MOST_CELLS = 10_000**2  # 1.6 GB
# An hour's factor is taken out of live speeds in steps of this, so that few routers are needed.
_LIVE_STEP = 1.02


@dataclass(frozen=True)
class Route:
    """A route, or the `reason` why there is none."""

    lon_lat: Floats  # (points, 2)
    distance_m: float
    duration_s: float  # By the learned times at its departure, or else at free flow
    cost_s: float  # How long it feels under the costs that chose it
    reason: str | None
    legs: tuple[Leg, ...] = ()  # Of a transit route
    duration_range_s: tuple[float, float] | None = None  # Holds 80% of trips, if times were learned

    def feature(self, name: str | int = 0, **more: Any) -> dict[str, Any]:
        """A GeoJSON feature with `name` as its `id` property."""
        if self.reason:
            geometry, facts = None, dict[str, Any](reason=self.reason)
        else:
            geometry = {"type": "LineString", "coordinates": self.lon_lat.tolist()}
            measures = "distance_m", "duration_s", "cost_s"
            facts = {measure: round(getattr(self, measure), 1) for measure in measures}
            if self.duration_range_s:
                low_s, high_s = (round(each, 1) for each in self.duration_range_s)
                facts |= {"duration_low_s": low_s, "duration_high_s": high_s}
            facts |= {"legs": [leg._asdict() for leg in self.legs]} if self.legs else {}
        return {
            "type": "Feature",
            "geometry": geometry,
            "properties": {"id": name, **more, **facts},
        }


class Planner:
    """Answers route queries under one set of costs, or one per context. Safe across threads."""

    def __init__(
        self,
        compiled: Map,
        costs: Costs | list[Costs],
        contexts: Contexts = Contexts(),
        times: TravelTimes | None = None,
        flows: Flows | None = None,
        derived: Derived = Derived(),
    ) -> None:
        """With `times`, the map must be the one that has them. `derived` must be for just these."""
        self.derived = derived
        self.durations, self._flows = times.durations if times else None, flows
        self._learned_times = times
        self.timezone = times.timezone if times else contexts.timezone
        if not self.timezone and any(rule.conditions for rule in compiled.roads.rules):
            self.timezone = zone_at(compiled.roads.segments.point)
        self.map, self.contexts = compiled, contexts
        self.costs = costs if isinstance(costs, list) else [costs]
        self.mode = compiled.roads.profile.mode
        self.regimes = Regimes(compiled.roads, self.timezone)
        links = len(compiled.hierarchy.link_head)
        kept = self.routers_kept = len(self.costs) + 1 + _LINKS_KEPT // (links + 1)
        self.roads_under = lru_cache(kept)(partial(kept_roads_under, derived, compiled.roads))
        # These do not refer to the planner, so its memory is freed as soon as it is replaced.
        by_context = self.costs

        @cache
        def fastest() -> Costs:
            return Costs(*derived.keep("fastest", partial(fastest_costs, compiled.roads)))

        @lru_cache(kept)
        def router(context: int, regime: bytes) -> Router:
            own = fastest() if context == FASTEST else by_context[context]
            return kept_router(derived.on(int(context)), compiled, own, regime)

        self._fastest, self._router = fastest, router
        self.matrix_router = lru_cache(2)(
            lambda context, regime: MatrixRouter(compiled.roads, router(context, regime), fastest())
        )

    def router(self, context: int, regime: bytes | None = None) -> Router:
        """Under one of `regimes`, or else the safe one."""
        return self._router(context, self.regimes.safe if regime is None else regime)

    @cached_property
    def times(self) -> Costs:
        """Of each edge and each turn, at no particular hour."""
        return self._fastest()

    @property
    def fastest(self) -> Router:
        return self.router(FASTEST)

    @cached_property
    def gauge(self) -> Gauge:
        """Measures costs against the times, by the traffic of these routes and the fastest."""
        flows = self._flows or flows_of(self.map.roads, self.router(0), self.fastest)
        return Gauge(self.map.roads, flows, self.times)

    def time_s(self, time: datetime | None) -> float:
        """Since 1970, or NaN if it is None or makes no difference. One without a zone is local."""
        return since_1970_s(time, self.timezone)

    def factors(self, time_s: Floats) -> Floats:
        """By how much each time of departure multiplies times and costs."""
        if not (self.durations and self.timezone):
            return np.ones(len(time_s))
        return self.durations.factor(hour_of_week(time_s, self.timezone))

    def factor(self, time: datetime | None) -> float:
        """One of `factors`, without the cost of arrays."""
        if not (0 <= (time_s := self.time_s(time)) < LATEST_S and self.durations and self.timezone):
            return 1.0
        hour = hour_on_clock(datetime.fromtimestamp(time_s, ZoneInfo(self.timezone)))
        return self.durations.factor(np.array(hour)).item()

    def durations_s(self, routes: Routes, factor: Floats) -> Floats:
        """Of trips along routes, given their `factors`."""
        return self.trip_s(routes.cost_s(self.times), factor)

    def trip_s(self, total_s: Floats, factor: Floats | float) -> Floats:
        """From the sums of routes' times to the durations of trips."""
        return total_s * self.durations.stretch(total_s) * factor if self.durations else total_s

    @classmethod
    def starting_profile(
        cls, source: MapSource, mode: str | Path = "car", layers: Layers = Layers()
    ) -> Self:
        """Routes on a map before anything is learned."""
        compiled = open_map(source, mode, layers)
        return cls(compiled, starting_costs(compiled.roads))

    def excluding(self, classes: Collection[str]) -> Planner:
        """A planner that uses no road of some classes: ferry, motorway or toll."""
        return self._altered(edges_of_classes(self.map.roads, classes))

    def read_traffic(self, path: str | Path) -> LiveTraffic:
        """The closures and live speeds in a table or a GeoJSON file."""
        from trodden.io.incident_files import read_incidents

        roads = self.map.roads
        return LiveTraffic(
            read_incidents(path, self.timezone or zone_at(roads.segments.point)), roads
        )

    def under(self, traffic: LiveTraffic, time: datetime | None = None) -> Planner:
        """A planner with the closures and speeds that hold at a time of departure, or else now."""
        return self.in_period(traffic, traffic.period(time), self.live_factor(time))

    def live_factor(self, time: datetime | None) -> float:
        """About `factor`, which a live speed already includes."""
        return float(_LIVE_STEP ** round(math.log(self.factor(time), _LIVE_STEP)))

    def in_period(self, traffic: LiveTraffic, period: int, factor: float) -> Planner:
        """See `under`."""
        if traffic.roads.segments is not self.map.roads.segments:
            raise InputError("That traffic was read for another map. Read it with this planner.")
        slower = traffic.slower(period, self.map.roads.edges.time_s * factor)
        return self._altered(traffic.closed(period), slower)

    def _altered(self, closed: Ints, slower: Floats | None = None) -> Planner:
        """A cost is a time times a preference, so it grows with the time."""
        roads, costs = self.map.roads, self.costs
        if slower is None and not len(closed):
            return self
        if slower is not None:
            roads = replace(roads, edges=roads.edges._replace(time_s=roads.edges.time_s * slower))
            costs = [Costs(each.edge_s * slower, each.turn_s) for each in costs]
        compiled = replace(self.map, roads=replace(roads, closed=np.union1d(roads.closed, closed)))
        altered = Planner(compiled, costs, self.contexts, self._learned_times, self._flows)
        altered.regimes = self.regimes
        return altered

    def matrix(
        self,
        origins: ArrayLike,
        destinations: ArrayLike | None = None,
        *,
        time: datetime | None = None,
        condition: str | None = None,
    ) -> Matrix:
        """The measures of the best route from each origin to each destination, on all cores.

        Places are (latitude, longitude) rows. Without `destinations`, they are the origins.
        """
        sources = points_of(origins)
        targets = sources if destinations is None else points_of(destinations)
        if len(sources) * len(targets) > MOST_CELLS:
            raise InputError(
                f"A matrix may have {MOST_CELLS:,} cells. Ask for some rows at a time."
            )
        context, regime = self.contexts.of(time, condition), self.regimes.at(self.time_s(time))
        ends = find_matrix_ends(self.roads_under(regime), sources, targets)
        search = MatrixSearch(self.matrix_router(context, regime), ends)
        return search.whole(partial(self.trip_s, factor=self.factor(time)))

    def route(
        self,
        origin: Sequence[float],
        destination: Sequence[float],
        *,
        time: datetime | None = None,
        condition: str | None = None,
    ) -> Route:
        """The best route between two (latitude, longitude) points."""
        when = self.contexts.of(time, condition), self.time_s(time)
        return self.routes([origin], [destination], *when)[0]

    def routes(
        self,
        origins: ArrayLike,
        destinations: ArrayLike,
        context: ArrayLike = 0,
        time_s: ArrayLike = math.nan,
    ) -> list[Route]:
        """The best route for each pair of (latitude, longitude) rows, found on all cores.

        `context` is one number for all or one for each, from `contexts.of` or `contexts.number`.
        So is `time_s`, the time of departure in seconds since 1970.
        """
        return [
            each[0] for each in self.with_alternatives(origins, destinations, 0, context, time_s)
        ]

    def with_alternatives(
        self,
        origins: ArrayLike,
        destinations: ArrayLike,
        most: int,
        context: ArrayLike = 0,
        time_s: ArrayLike = math.nan,
    ) -> list[list[Route]]:
        """For each pair, the best route and then up to `most` good ones that go other ways."""
        check_alternatives(most)
        sources, targets = points_of(origins), points_of(destinations)
        if len(sources) != len(targets):
            raise InputError(f"There are {len(sources)} origins but {len(targets)} destinations.")
        context = np.asarray(context)
        is_known = np.isin(context, range(len(self.costs))).all()
        if not is_known or context.shape not in ((), (1,), (len(sources),)):
            raise InputError(f"Give one context, or one a pair, from 0 to {len(self.costs) - 1}.")
        context = np.broadcast_to(context, len(sources))
        try:
            times_s = np.broadcast_to(np.asarray(time_s, np.float64), len(sources))
        except (TypeError, ValueError) as error:
            raise InputError("Give one time_s, or one a pair, in seconds since 1970.") from error
        found: dict[int, list[Route]] = {}
        factor, (regimes, which) = self.factors(times_s), self.regimes.grouped(times_s)
        kinds = which * len(self.costs) + context.astype(np.int64)
        for kind in np.unique(kinds).tolist():
            regime, number = regimes[kind // len(self.costs)], kind % len(self.costs)
            pairs, router = np.flatnonzero(kinds == kind), self.router(number, regime)
            ends = find_ends(self.roads_under(regime), sources[pairs], targets[pairs])
            first, routes = router.with_detours(*ends, most)
            described = self.describe(routes, ends, np.diff(first), number, factor[pairs])
            groups = (described[begin:end] for begin, end in itertools.pairwise(first.tolist()))
            found.update(zip(pairs.tolist(), groups, strict=True))
        return [found[pair] for pair in range(len(sources))]

    def describe(
        self, routes: Routes, ends: Ends, each: Ints | int, context: int, factor: Floats
    ) -> list[Route]:
        """The shapes and measures of routes, of which `each` in turn join the same ends.

        `factor` is that of each pair's time of departure.
        """
        roads, shapes = self.map.roads, trace(self.map.roads, routes)
        too_far = f"is over {FURTHEST_ROAD_M:.0f} m from any road on the map that the mode may use"
        reasons = np.select(
            [*(np.repeat(np.diff(end.first) == 0, each) for end in ends), ~routes.found],
            [f"the origin {too_far}", f"the destination {too_far}", "no road joins the two points"],
            "",
        )
        lon_lat, factor = shapes.lon_lat(), factor.repeat(each)
        duration_s = self.durations_s(routes, factor)
        ranges_s: list[Any] = [None] * len(reasons)
        if self.durations:
            ranges_s = [*map(tuple, np.column_stack(self.durations.range_s(duration_s)).tolist())]
        rows = zip(
            (lon_lat[begin:end] for begin, end in itertools.pairwise(shapes.first.tolist())),
            routes.total(roads.edges.length_m).tolist(),
            duration_s.tolist(),
            (routes.cost_s(self.costs[context]) * factor).tolist(),
            [reason or None for reason in reasons.tolist()],
            legs_of(roads, routes, duration_s) if self.mode == "transit" else [()] * len(reasons),
            ranges_s,
            strict=True,
        )
        return list(itertools.starmap(Route, rows))


def check_alternatives(most: int) -> None:
    """Refuse a number of alternatives that cannot be asked for."""
    if not isinstance(most, int | np.integer) or not 0 <= most <= MOST_ALTERNATIVES:
        raise InputError(f"Ask for 0 to {MOST_ALTERNATIVES} alternatives, not {most}.")


def points_of(places: ArrayLike) -> Floats:
    """Check rows of latitude and longitude, and make them points in space."""
    try:
        lat_lon = np.asarray(places, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("Places must be rows of two numbers: latitude, longitude.") from error
    if lat_lon.size and lat_lon.shape[1:] != (2,):
        raise InputError(f"Places must be rows of latitude, longitude, not shape {lat_lon.shape}.")
    lat, lon = lat_lon.reshape(-1, 2).T
    if not (is_valid := is_on_earth(lat, lon)).all():
        row = is_valid.argmin()
        raise InputError(f"{lat[row]},{lon[row]} is not a place. Give latitude, then longitude.")
    return to_space(lat, lon)
