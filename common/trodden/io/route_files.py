"""Routes as GeoJSON and as GPX."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from pydantic_core import to_json

from trodden.explanation import in_km, in_minutes
from trodden.planner import Route
from trodden.roads.network import ATTRIBUTION

# Each pair's id, and its best route followed by any alternatives.
type Found = Iterator[tuple[int | str, list[Route]]]

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_geojson(found: Found, members: Mapping[str, Any]) -> Iterator[bytes]:
    """A FeatureCollection with some `members` of its own, piece by piece."""
    head = {"type": "FeatureCollection", "attribution": ATTRIBUTION, **members}
    yield to_json(head).removesuffix(b"}") + b',"features":['
    comma = b""
    for name, routes in found:
        for rank, route in enumerate(routes):
            yield comma + to_json(route.feature(name, **{"alternative": rank} if rank else {}))
            comma = b","
    yield b"]}\n"


def as_gpx(found: Found, notes: Sequence[str]) -> Iterator[bytes]:
    """A track for each route: a device follows a track as it is, but plans a GPX route again."""
    head = (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<gpx version="1.1" creator="Trodden" xmlns="http://www.topografix.com/GPX/1/1">\n'
        f"<metadata><desc>{_text(' '.join([f'{ATTRIBUTION}.', *notes]))}</desc></metadata>\n"
    )
    return map(str.encode, itertools.chain([head], _tracks(found), ["</gpx>\n"]))


def _tracks(found: Found) -> Iterator[str]:
    for name, routes in found:
        for rank, route in enumerate(routes):
            title = f"{name}, alternative {rank}" if rank else str(name)
            measures = f"{in_km(route.distance_m)} in {in_minutes(route.duration_s)}"
            words = f"No route: {route.reason}" if route.reason else measures
            yield f"<trk><name>{_text(title)}</name><desc>{_text(words)}</desc><trkseg>\n"
            # GPX has no longitude of 180, but has -180.
            for lon, lat in route.lon_lat.tolist():
                yield f'<trkpt lat="{lat:.6f}" lon="{-lon if lon == 180 else lon:.6f}"/>\n'
            yield "</trkseg></trk>\n"


def _text(words: str) -> str:
    return escape(_NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", words))
