"""GeoJSON for GIS: a line for each direction of each road."""

import json
from collections.abc import Iterator

from trodden.roads.network import ATTRIBUTION, is_osm_id
from trodden_server.exports.directed_roads import directed_roads
from trodden_server.exports.draft import Draft, Subject

FILE = "roads.geojson"


def draft(subject: Subject) -> Draft:
    """Any mode, on any map."""
    return Draft(
        files={FILE: _collection(subject)},
        usage=(
            f"Open {FILE} in a GIS and colour it by `factor`: above 1, the road feels longer than "
            "it takes. Lines run in the direction of travel, so offset them "
            "to see both."
        ),
        commands=[],
        not_carried=["The costs of turns, turn restrictions and barriers: it holds roads only."],
    )


def _collection(subject: Subject) -> Iterator[str]:
    encode, roads = json.JSONEncoder(separators=(",", ":")).encode, subject.roads
    facts = {
        "type": "FeatureCollection",
        "description": subject.title,
        "privacy": subject.run.privacy.headline,
        "attribution": ATTRIBUTION,
    }
    yield encode(facts).removesuffix("}") + ',"features":['
    has_osm_id = is_osm_id(roads.segments.way_id)[roads.edges.segment]
    for number, road in enumerate(directed_roads(subject)):
        properties = road._asdict()
        edge, line = properties.pop("edge"), properties.pop("lon_lat")
        properties["way_id"] = road.way_id if has_osm_id[edge] else None
        properties["name"] = road.name or None
        geometry = {"type": "LineString", "coordinates": line}
        feature = {"type": "Feature", "properties": properties, "geometry": geometry}
        yield (",\n" if number else "\n") + encode(feature)
    yield "\n]}\n"
