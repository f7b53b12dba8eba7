"""OSRM's table service. A large answer is worked out as it is sent, some rows at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic_core import to_json

from trodden.arrays import Floats
from trodden.io.matrix_files import in_tenths, json_member, json_rows
from trodden.planner import Planner
from trodden.roads.sphere import EARTH_RADIUS_M, lengths
from trodden.roads.sphere_kernels import from_lon_lat
from trodden.routing.ends import find_matrix_ends
from trodden.routing.matrix import MatrixRouter, MatrixSearch
from trodden_server.service.places import Restriction, check_has_places
from trodden_server.service.waypoints import closest_waypoints


class Table:
    """Making one raises whatever refusal there is, so that none comes in mid-answer."""

    def __init__(self, planner: Planner, router: MatrixRouter, restriction: Restriction) -> None:
        roads, options, points, _ = restriction
        self._planner, self._options = planner, options
        self._factor = planner.factor(options.depart_at)
        chosen = np.array(options.sources), np.array(options.destinations)
        self._points = [points[each] for each in chosen]
        ends = find_matrix_ends(roads, self._points[0], self._points[1])
        ends = ends._replace(
            main=restriction.of_ends(ends.main, *chosen),
            anywhere=ends.anywhere and restriction.of_ends(ends.anywhere, *chosen),
        )
        check_has_places(own := ends.own(), *chosen)
        self._waypoints = [closest_waypoints(roads, end) for end in own]
        if options.fallback_is_snapped:
            spots = ([each["location"] for each in side] for side in self._waypoints)
            self._points = [from_lon_lat(np.array(each)) for each in spots]
        self._search = MatrixSearch(router, ends)

    def pieces(self) -> Iterator[bytes]:
        """Of the JSON."""
        options = self._options
        head: dict[str, Any] = {"code": "Ok"}
        if not options.skip_waypoints:
            head |= zip(("sources", "destinations"), self._waypoints, strict=True)
        yield to_json(head)[:-1]
        # What must wait for the durations to be sent is kept small.
        distances: list[Floats] = []
        estimated: list[tuple[slice, Any]] = []

        def durations() -> Iterator[Floats]:
            for part in self._search.parts():
                total_s, distance_m = self._search.cells(part)
                duration_s = self._planner.trip_s(total_s, self._factor)
                if options.fallback_speed and (is_missing := np.isnan(total_s)).any():
                    np.copyto(distance_m, self._crow_flies_m(part), where=is_missing)
                    np.copyto(duration_s, distance_m / options.fallback_speed, where=is_missing)
                    estimated.append((part, is_missing))
                if "distance" in options.annotations:
                    distances.append(_narrow(in_tenths(distance_m)))
                yield in_tenths(duration_s * options.scale_factor)

        if "duration" in options.annotations:
            yield from json_member("durations", map(json_rows, durations()))
        else:
            yield from (b"" for _ in durations())
        if "distance" in options.annotations:
            yield from json_member("distances", (json_rows(d.astype(float)) for d in distances))
        if options.fallback_speed:
            cells = (np.argwhere(own) + np.array([part.start, 0]) for part, own in estimated)
            yield from json_member(
                "fallback_speed_cells", (to_json(c.tolist())[1:-1] for c in cells)
            )
        yield b"}"

    def _crow_flies_m(self, part: slice) -> Floats:
        chord_m = lengths(self._points[0][part, None] - self._points[1])
        across_m = 2 * EARTH_RADIUS_M
        return np.asarray(across_m * np.arcsin(np.minimum(chord_m / across_m, 1)))


def _narrow(whole: Floats) -> Floats:
    """In half the memory, where that is exact."""
    return whole if (whole >= 2**24).any() else whole.astype(np.float32)
