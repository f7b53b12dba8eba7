"""The options of each service as text, from an address or from the JSON body of a POST."""

import re
from typing import Any, Literal
from urllib.parse import parse_qsl

from pydantic_core import from_json

MOST_OPTIONS = 100
ANNOTATIONS = "distance", "duration", "weight", "speed", "nodes", "datasources"
NUMBER = r"[-+]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"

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

_WHOLE = "[0-9]{1,9}"
_INDICES = f"{_WHOLE}(?:;{_WHOLE})*"
# These have an element for each coordinate, which may be empty.
FOR_EACH = {
    "bearings": f"{_WHOLE},{_WHOLE}",
    "radiuses": f"unlimited|{NUMBER}",
    "hints": "[^;]+",
    "approaches": "unrestricted|curb|opposite",
}


def _some_of(*words: str) -> str:
    word = f"(?:{'|'.join(words)})"
    return f"true|false|{word}(?:,{word})*"


_GENERAL = {
    "condition": ".*",
    "depart_at": ".*",
    "exclude": r"[\w,]*",
    "generate_hints": "true|false",
    "skip_waypoints": "true|false",
    "snapping": "default|any",
    **{name: f"(?:{one})?(?:;(?:{one})?)*" for name, one in FOR_EACH.items()},
}
_ROUTE = {
    "alternatives": f"true|false|{_WHOLE}",
    "annotations": _some_of(*ANNOTATIONS),
    "continue_straight": "default|true|false",
    "geometries": "polyline|polyline6|geojson",
    "overview": "simplified|full|false|by_legs",
    "steps": "true|false",
    "waypoints": _INDICES,
}
_TABLE = {
    "annotations": _some_of("duration", "distance"),
    "destinations": f"all|{_INDICES}",
    "fallback_coordinate": "input|snapped",
    "fallback_speed": NUMBER,
    "scale_factor": NUMBER,
    "sources": f"all|{_INDICES}",
}
GRAMMARS = {
    service: {name: re.compile(pattern) for name, pattern in sorted((own | _GENERAL).items())}
    for service, own in {
        "route": _ROUTE,
        "table": _TABLE,
        "nearest": {"number": _WHOLE},
        "compare": _ROUTE,
    }.items()
}


class RefusalError(Exception):
    """The request gets one of OSRM's codes. The message never repeats a coordinate."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def options_in_address(query_string: bytes) -> dict[str, str]:
    _check_count(query_string.count(b"&") + 1)
    return dict(parse_qsl(query_string.decode("latin-1"), keep_blank_values=True))


def options_in_body(body: bytes) -> dict[str, str]:
    """As an address would spell them, with `coordinates` among them."""
    try:
        given = from_json(body)
    except ValueError:
        given = None
    if not isinstance(given, dict) or "coordinates" not in given:
        raise RefusalError("InvalidQuery", "The body must be a JSON object with coordinates.")
    _check_count(len(given))
    return {
        name: _spelled(value, "," if name in ("annotations", "exclude") else ";,")
        for name, value in given.items()
        if (name, value) != ("format", "json") and value not in (None, [])
    }


def check_options(service: str, given: dict[str, str]) -> None:
    grammar = GRAMMARS[service]
    for name, value in given.items():
        if name not in grammar:
            raise RefusalError("InvalidQuery", f"The options are: {', '.join(grammar)}.")
        if not grammar[name].fullmatch(value):
            raise RefusalError("InvalidQuery", f"The value of {name} is malformed.")


def _check_count(count: int) -> None:
    if count > MOST_OPTIONS:
        raise RefusalError("TooBig", f"Give {MOST_OPTIONS} options at most.")


def _spelled(value: Any, separators: str) -> str:
    """`separators` has one for each level of lists."""
    if isinstance(value, list) and separators:
        return separators[0].join([_spelled(each, separators[1:]) for each in value])
    if isinstance(value, list | dict):
        raise RefusalError("InvalidQuery", "A value is nested too deeply.")
    return value if isinstance(value, str) else "" if value is None else str(value).lower()
