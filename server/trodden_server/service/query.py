"""Reads a request in OSRM's form: /service/v1/profile/coordinates?option=value."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from urllib.parse import parse_qsl

import numpy as np
from pypolyline.cutil import decode_polyline

from trodden.arrays import Floats
from trodden.planner import MOST_ALTERNATIVES

MOST_COORDINATES, MOST_OPTIONS = 500, 100
SERVICES = "route", "compare"
ANNOTATIONS = "distance", "duration", "weight", "speed", "nodes", "datasources"

Code = Literal[
    "InvalidUrl",
    "InvalidService",
    "InvalidVersion",
    "InvalidOptions",
    "InvalidQuery",
    "InvalidValue",
    "NoSegment",
    "NoRoute",
    "TooBig",
]

_NUMBER = r"[-+]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"
_WHOLE = "[0-9]{1,9}"
_PATH = re.compile(r"/(\w+)/v([0-9]+)/[\w-]+/(.+?)(?:\.json)?", re.ASCII | re.DOTALL)
_PLACES = re.compile(f"{_NUMBER},{_NUMBER}(?:;{_NUMBER},{_NUMBER})*")
# The decoder would take a line that is cut short.
_POLYLINE = re.compile(r"polyline(6?)\(((?:(?:[_-~]{0,6}[?-^]){2})*)\)")
_ANNOTATION = f"(?:{'|'.join(ANNOTATIONS)})"
# These have an element for each coordinate, which may be empty.
_FOR_EACH = {
    "bearings": f"{_WHOLE},{_WHOLE}",
    "radiuses": f"unlimited|{_NUMBER}",
    "hints": "[^;]+",
    "approaches": "unrestricted|curb|opposite",
}
_GRAMMAR = {
    name: re.compile(pattern)
    for name, pattern in {
        "alternatives": f"true|false|{_WHOLE}",
        "annotations": f"true|false|{_ANNOTATION}(?:,{_ANNOTATION})*",
        "condition": ".*",
        "continue_straight": "default|true|false",
        "depart_at": ".*",
        "exclude": r"[\w,]*",
        "generate_hints": "true|false",
        "geometries": "polyline|polyline6|geojson",
        "overview": "simplified|full|false",
        "skip_waypoints": "true|false",
        "snapping": "default|any",
        "steps": "true|false",
        "waypoints": f"{_WHOLE}(?:;{_WHOLE})*",
        **{name: f"(?:{one})?(?:;(?:{one})?)*" for name, one in _FOR_EACH.items()},
    }.items()
}


class RefusalError(Exception):
    """The request gets one of OSRM's codes. The message never repeats a coordinate."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Query:
    """A request whose every value has been checked."""

    service: str
    lon_lat: Floats
    waypoints: list[int]  # The coordinates at which legs begin and end
    radiuses_m: list[float] | None
    bearings: dict[int, tuple[int, int]]  # By coordinate: the heading, and how far off it may be
    alternatives: int
    annotations: tuple[str, ...]
    continue_straight: bool | None
    geometries: str
    overview: str
    steps: bool
    skip_waypoints: bool
    depart_at: datetime | None
    condition: str | None


def read_query(path: str, query_string: bytes) -> Query:
    """`path` is already percent-decoded."""
    if not (parts := _PATH.fullmatch(path)):
        raise RefusalError("InvalidUrl", "Ask for /route/v1/PROFILE/LON,LAT;LON,LAT.")
    service, version, places = parts.groups()
    if service not in SERVICES:
        raise RefusalError("InvalidService", "Of OSRM's services, only route is served.")
    if version != "1":
        raise RefusalError("InvalidVersion", "Only v1 is served.")
    lon_lat, given = _coordinates(places), _options(query_string) if query_string else {}
    count = len(lon_lat)
    each = {name: given[name].split(";") for name in _FOR_EACH if given.get(name)}
    for name, values in each.items():
        if len(values) != count:
            raise RefusalError("InvalidOptions", f"{name} needs an element for each coordinate.")
    if given.get("exclude") or {*each.get("approaches", ())} - {"", "unrestricted"}:
        raise RefusalError("InvalidValue", "Neither exclude nor a side to approach is supported.")
    alternatives = given.get("alternatives", "false")
    alternatives = {"false": "0", "true": "1"}.get(alternatives, alternatives)
    if int(alternatives) > MOST_ALTERNATIVES:
        raise RefusalError("TooBig", f"Ask for {MOST_ALTERNATIVES} alternatives at most.")
    annotations = given.get("annotations", "false")
    return Query(
        service=service,
        lon_lat=lon_lat,
        waypoints=_waypoints(given.get("waypoints"), count),
        radiuses_m=_radiuses(each["radiuses"]) if "radiuses" in each else None,
        bearings=_bearings(each.get("bearings", [])),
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
    )


def _options(query_string: bytes) -> dict[str, str]:
    if query_string.count(b"&") >= MOST_OPTIONS:
        raise RefusalError("TooBig", f"Give {MOST_OPTIONS} options at most.")
    given = dict(parse_qsl(query_string.decode("latin-1"), keep_blank_values=True))
    for name, value in given.items():
        if name not in _GRAMMAR:
            raise RefusalError("InvalidQuery", f"The options are: {', '.join(_GRAMMAR)}.")
        if not _GRAMMAR[name].fullmatch(value):
            raise RefusalError("InvalidQuery", f"The value of {name} is malformed.")
    return given


def _coordinates(text: str) -> Floats:
    lon_lat = None
    if _PLACES.fullmatch(text):
        lon_lat = np.array([*map(float, text.replace(";", ",").split(","))]).reshape(-1, 2)
    elif encoded := _POLYLINE.fullmatch(text):
        with suppress(RuntimeError):  # A coordinate is not a place.
            lon_lat = np.array(decode_polyline(encoded[2].encode(), 6 if encoded[1] else 5))
    if lon_lat is None:
        raise RefusalError("InvalidQuery", "Give coordinates as LON,LAT;LON,LAT or polyline(...).")
    if len(lon_lat) > MOST_COORDINATES:
        raise RefusalError("TooBig", f"Give {MOST_COORDINATES} coordinates at most.")
    if len(lon_lat) < 2:
        raise RefusalError("InvalidOptions", "Give at least two coordinates.")
    if any(abs(lon) > 180 or abs(lat) > 90 for lon, lat in lon_lat.tolist()):
        raise RefusalError("InvalidValue", "A coordinate is not a place. Give longitude first.")
    return lon_lat


def _waypoints(text: str | None, count: int) -> list[int]:
    chosen = [*map(int, text.split(";"))] if text else [*range(count)]
    if chosen != sorted({*chosen}) or (chosen[0], chosen[-1]) != (0, count - 1):
        raise RefusalError(
            "InvalidValue", "waypoints must rise from the first coordinate to the last."
        )
    return chosen


def _radiuses(values: list[str]) -> list[float]:
    radiuses_m = [np.inf if value in ("", "unlimited") else float(value) for value in values]
    if min(radiuses_m) < 0:
        raise RefusalError("InvalidOptions", "A radius is below zero.")
    return radiuses_m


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
