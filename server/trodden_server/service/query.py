"""Reads a request in OSRM's form: /service/v1/profile/coordinates?option=value."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from pypolyline.cutil import decode_polyline

from trodden.arrays import Floats, Ints
from trodden.kernels import inner_kernel
from trodden.planner import MOST_ALTERNATIVES
from trodden_server.service.options import (
    ANNOTATIONS,
    FOR_EACH,
    GRAMMARS,
    RefusalError,
    check_options,
    options_in_address,
    options_in_body,
)

MOST_COORDINATES, MOST_NEAREST = 500, 100
LONGEST_SIDE = 5000  # A table may have as many cells as a square of this side
MOST_IN_TABLE = 2 * LONGEST_SIDE
# Clients repeat their options, so short ones are read once.
_LONGEST_REMEMBERED = 200

_PATH = re.compile(r"/(\w+)/v([0-9]+)/[\w-]+(?:/(.*))?", re.ASCII | re.DOTALL)
_DEGREES = "[-+.0-9eE]++"
_PLACES = re.compile(f"{_DEGREES},{_DEGREES}(?:;{_DEGREES},{_DEGREES})*+")
# The decoder would take a line that is cut short.
_POLYLINE = re.compile(r"polyline(6?)\(((?:(?:[_-~]{0,6}[?-^]){2})*)\)")


@dataclass(frozen=True)
class Options:
    """Those of all the services. A request has only its own service's."""

    waypoints: Sequence[int]  # The coordinates at which legs begin and end
    radiuses_m: Floats | None
    bearings: Mapping[int, tuple[int, int]]  # By coordinate: the heading, and how far off it may be
    approaches: Ints | None  # 1 for the kerb's side, -1 for the opposite one, 0 for either
    exclude: frozenset[str]
    alternatives: int
    annotations: tuple[str, ...]
    continue_straight: bool | None
    geometries: str
    overview: str
    steps: bool
    skip_waypoints: bool
    depart_at: datetime | None
    condition: str | None
    sources: Sequence[int]
    destinations: Sequence[int]
    fallback_speed: float | None  # In metres a second
    fallback_is_snapped: bool
    scale_factor: float
    number: int

    @cached_property
    def has_details(self) -> bool:
        """Whether legs have more than their measures."""
        return self.steps or bool(self.annotations) or self.overview == "by_legs"

    @cached_property
    def restricts_places(self) -> bool:
        return bool(self.bearings) or self.radiuses_m is not None or self.approaches is not None


class Query(NamedTuple):
    """A request whose every value has been checked."""

    service: str
    lon_lat: Floats
    options: Options


def read_query(path: str, query_string: bytes, body: bytes | None = None) -> Query:
    """`path` is already percent-decoded. A POST has a `body`."""
    if not (parts := _PATH.fullmatch(path)) or bool(parts[3]) != (body is None):
        raise RefusalError(
            "InvalidUrl", "GET /route/v1/PROFILE/LON,LAT;LON,LAT, or POST to /route/v1/PROFILE."
        )
    service, version, places = parts.groups()
    if service not in GRAMMARS:
        raise RefusalError("InvalidService", "Of OSRM's, route, table and nearest are served.")
    if version != "1":
        raise RefusalError("InvalidVersion", "Only v1 is served.")
    if body is not None:
        given = options_in_address(query_string) | options_in_body(body)
        lon_lat = _coordinates(service, given.pop("coordinates", ""))
        return Query(service, lon_lat, _options(service, given, len(lon_lat)))
    lon_lat = _coordinates(service, places.removesuffix(".json"))
    read = _of_address.__wrapped__ if len(query_string) > _LONGEST_REMEMBERED else _of_address
    return Query(service, lon_lat, read(service, query_string, len(lon_lat)))


@lru_cache(256)
def _of_address(service: str, query_string: bytes, count: int) -> Options:
    return _options(service, options_in_address(query_string), count)


def _options(service: str, given: dict[str, str], count: int) -> Options:
    check_options(service, given)
    each = {name: given[name].split(";") for name in FOR_EACH if given.get(name)}
    for name, values in each.items():
        if len(values) != count:
            raise RefusalError("InvalidOptions", f"{name} needs an element for each coordinate.")
    alternatives = given.get("alternatives", "false")
    alternatives = {"false": "0", "true": "1"}.get(alternatives, alternatives)
    if int(alternatives) > MOST_ALTERNATIVES:
        raise RefusalError("TooBig", f"Ask for {MOST_ALTERNATIVES} alternatives at most.")
    if not (number := int(given.get("number", "1"))):
        raise RefusalError("InvalidOptions", "number must be 1 or more.")
    if number > MOST_NEAREST:
        raise RefusalError("TooBig", f"Ask for the nearest {MOST_NEAREST} at most.")
    sources, destinations = (_indices(name, given, count) for name in ("sources", "destinations"))
    if len(sources) * len(destinations) > LONGEST_SIDE**2:
        raise RefusalError(
            "TooBig", f"A table may have {LONGEST_SIDE**2:,} cells. Ask for some rows at a time."
        )
    annotations = given.get("annotations", "duration" if service == "table" else "false")
    sides = [{"curb": 1, "opposite": -1}.get(side, 0) for side in each.get("approaches", ())]
    return Options(
        waypoints=_waypoints(given["waypoints"], count) if "waypoints" in given else range(count),
        radiuses_m=_radiuses(each["radiuses"]) if "radiuses" in each else None,
        bearings=_bearings(each.get("bearings", [])),
        approaches=np.array(sides) if any(sides) else None,
        exclude=frozenset(given.get("exclude", "").split(",")) - {"", "none"},
        alternatives=int(alternatives),
        annotations={"false": (), "true": ANNOTATIONS}.get(
            annotations, (*dict.fromkeys(annotations.split(",")),)
        ),
        continue_straight={"true": True, "false": False}.get(given.get("continue_straight", "")),
        geometries=given.get("geometries", "polyline"),
        overview=given.get("overview", "simplified"),
        steps=given.get("steps") == "true",
        skip_waypoints=given.get("skip_waypoints") == "true",
        depart_at=_time(given.get("depart_at")),
        condition=given.get("condition"),
        sources=sources,
        destinations=destinations,
        fallback_speed=_positive("fallback_speed", given),
        fallback_is_snapped=given.get("fallback_coordinate") == "snapped",
        scale_factor=_positive("scale_factor", given) or 1.0,
        number=number,
    )


def _coordinates(service: str, text: str) -> Floats:
    most = {"table": MOST_IN_TABLE, "compare": 2}.get(service, MOST_COORDINATES)
    lon_lat, is_too_long = None, text.count(";") >= most
    try:
        if not is_too_long and _PLACES.fullmatch(text):
            lon_lat = np.array([*map(float, text.replace(";", ",").split(","))]).reshape(-1, 2)
        elif encoded := _POLYLINE.fullmatch(text):
            lon_lat = np.array(decode_polyline(encoded[2].encode(), 6 if encoded[1] else 5))
    except ValueError, RuntimeError:  # What is not a number, or is encoded and is not a place
        pass
    if is_too_long or (lon_lat is not None and len(lon_lat) > most):
        raise RefusalError("TooBig", f"Give {most:,} coordinates at most.")
    if lon_lat is None or not len(lon_lat):
        raise RefusalError("InvalidQuery", "Give coordinates as LON,LAT;LON,LAT or polyline(...).")
    if len(lon_lat) < 2 and service in ("route", "compare"):
        raise RefusalError("InvalidOptions", "Give at least two coordinates.")
    if not _are_places(lon_lat):
        raise RefusalError("InvalidValue", "A coordinate is not a place. Give longitude first.")
    return lon_lat


@inner_kernel
def _are_places(lon_lat: Floats) -> bool:
    wrong = 0
    for row in range(len(lon_lat)):
        wrong += abs(lon_lat[row, 0]) > 180 or abs(lon_lat[row, 1]) > 90
    return wrong == 0


def _indices(name: str, given: dict[str, str], count: int) -> Sequence[int]:
    if (text := given.get(name, "all")) == "all":
        return range(count)
    if text.count(";") >= MOST_IN_TABLE:
        raise RefusalError("TooBig", f"Give {MOST_IN_TABLE:,} {name} at most.")
    chosen = [*map(int, text.split(";"))]
    if max(chosen) >= count:
        raise RefusalError("InvalidOptions", f"{name} has an index past the last coordinate.")
    return chosen


def _positive(name: str, given: dict[str, str]) -> float | None:
    if name in given and not 1e-6 <= float(given[name]) <= 1e6:
        raise RefusalError("InvalidOptions", f"{name} must be from 0.000001 to 1000000.")
    return float(given[name]) if name in given else None


def _waypoints(text: str, count: int) -> list[int]:
    chosen = [*map(int, text.split(";"))]
    if chosen != sorted({*chosen}) or (chosen[0], chosen[-1]) != (0, count - 1):
        raise RefusalError(
            "InvalidValue", "waypoints must rise from the first coordinate to the last."
        )
    return chosen


def _radiuses(values: list[str]) -> Floats:
    radiuses_m = [np.inf if value in ("", "unlimited") else float(value) for value in values]
    if min(radiuses_m) < 0:
        raise RefusalError("InvalidOptions", "A radius is below zero.")
    return np.array(radiuses_m)


def _bearings(values: list[str]) -> dict[int, tuple[int, int]]:
    parts = {at: value.partition(",") for at, value in enumerate(values) if value}
    bearings = {at: (int(heading), int(spread)) for at, (heading, _, spread) in parts.items()}
    if any(heading > 360 or spread > 180 for heading, spread in bearings.values()):
        raise RefusalError("InvalidOptions", "A bearing is up to 360, and its range up to 180.")
    return bearings


def _time(text: str | None) -> datetime | None:
    try:
        # A plus sign that was not escaped arrives as a space.
        return datetime.fromisoformat(re.sub(r"(:\d\d) (?=\d)", r"\1+", text)) if text else None
    except ValueError:
        raise RefusalError("InvalidQuery", "Write depart_at like 2027-01-04T08:30.") from None
