"""Routes between coordinates, with their shapes, lengths and times."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.irl.contexts import Contexts
from trodden.irl.costs import Costs, starting_costs
from trodden.maps import Map, MapSource, open_map
from trodden.roads.layers import Layers
from trodden.roads.snapping import FURTHEST_ROAD_M
from trodden.roads.sphere import is_on_earth, to_space
from trodden.routing.ends import Ends, find_ends
from trodden.routing.legs import Leg, legs_of
from trodden.routing.routes import Routes
from trodden.routing.shapes import trace

MOST_ALTERNATIVES = 3


@dataclass(frozen=True)
class Route:
    """A route, or the `reason` why there is none."""

    lon_lat: Floats  # (points, 2)
    distance_m: float
    duration_s: float  # At free-flow speeds
    cost_s: float  # How long it feels under the costs that chose it
    reason: str | None
    legs: tuple[Leg, ...] = ()  # Of a transit route

    def feature(self, name: str | int = 0, **more: Any) -> dict[str, Any]:
        """A GeoJSON feature with `name` as its `id` property."""
        if self.reason:
            geometry, facts = None, dict[str, Any](reason=self.reason)
        else:
            geometry = {"type": "LineString", "coordinates": self.lon_lat.tolist()}
            measures = "distance_m", "duration_s", "cost_s"
            facts = {measure: round(getattr(self, measure), 1) for measure in measures}
            facts |= {"legs": [leg._asdict() for leg in self.legs]} if self.legs else {}
        return {
            "type": "Feature",
            "geometry": geometry,
            "properties": {"id": name, **more, **facts},
        }


class Planner:
    """Answers route queries under one set of costs, or one per context. Safe across threads."""

    def __init__(
        self, compiled: Map, costs: Costs | list[Costs], contexts: Contexts = Contexts()
    ) -> None:
        self.map, self.contexts = compiled, contexts
        self.costs = costs if isinstance(costs, list) else [costs]
        self.router = cache(lambda context: compiled.router(self.costs[context]))
        self.mode = compiled.roads.profile.mode

    @classmethod
    def starting_profile(
        cls, source: MapSource, mode: str | Path = "car", layers: Layers = Layers()
    ) -> Self:
        """Routes on a map before anything is learned."""
        compiled = open_map(source, mode, layers)
        return cls(compiled, starting_costs(compiled.roads))

    def route(
        self,
        origin: Sequence[float],
        destination: Sequence[float],
        *,
        time: datetime | None = None,
        condition: str | None = None,
    ) -> Route:
        """The best route between two (latitude, longitude) points."""
        return self.routes([origin], [destination], self.contexts.of(time, condition))[0]

    def routes(
        self, origins: ArrayLike, destinations: ArrayLike, context: ArrayLike = 0
    ) -> list[Route]:
        """The best route for each pair of (latitude, longitude) rows, found on all cores.

        `context` is one number for all or one for each, from `contexts.of` or `contexts.number`.
        """
        return [each[0] for each in self.with_alternatives(origins, destinations, 0, context)]

    def with_alternatives(
        self, origins: ArrayLike, destinations: ArrayLike, most: int, context: ArrayLike = 0
    ) -> list[list[Route]]:
        """For each pair, the best route and then up to `most` good ones that go other ways."""
        check_alternatives(most)
        sources, targets = points_of(origins), points_of(destinations)
        if len(sources) != len(targets):
            raise InputError(f"There are {len(sources)} origins but {len(targets)} destinations.")
        context, roads = np.asarray(context), self.map.roads
        is_known = np.isin(context, range(len(self.costs))).all()
        if not is_known or context.shape not in ((), (1,), (len(sources),)):
            raise InputError(f"Give one context, or one a pair, from 0 to {len(self.costs) - 1}.")
        context = np.broadcast_to(context, len(sources))
        found: dict[int, list[Route]] = {}
        for number in np.unique(context).tolist():
            pairs, router = np.flatnonzero(context == number), self.router(number)
            ends = find_ends(roads, sources[pairs], targets[pairs])
            first, routes = router.with_detours(*ends, most)
            described = self.describe(routes, ends, np.diff(first), number)
            groups = (described[begin:end] for begin, end in itertools.pairwise(first.tolist()))
            found.update(zip(pairs.tolist(), groups, strict=True))
        return [found[pair] for pair in range(len(sources))]

    def describe(self, routes: Routes, ends: Ends, each: Ints | int, context: int) -> list[Route]:
        """The shapes and measures of routes, of which `each` in turn join the same ends."""
        roads, shapes = self.map.roads, trace(self.map.roads, routes)
        too_far = f"is over {FURTHEST_ROAD_M:.0f} m from any road on the map that the mode may use"
        reasons = np.select(
            [*(np.repeat(np.diff(end.first) == 0, each) for end in ends), ~routes.found],
            [f"the origin {too_far}", f"the destination {too_far}", "no road joins the two points"],
            "",
        )
        lon_lat = shapes.lon_lat()
        rows = zip(
            (lon_lat[begin:end] for begin, end in itertools.pairwise(shapes.first.tolist())),
            routes.total(roads.edges.length_m).tolist(),
            routes.total(roads.edges.time_s).tolist(),
            routes.cost_s(self.costs[context]).tolist(),
            [reason or None for reason in reasons.tolist()],
            legs_of(roads, routes) if self.mode == "transit" else [()] * len(reasons),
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
