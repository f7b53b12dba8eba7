"""Tags from which an engine reads the classes, limits and features of a compiled map.

They are typical of a road, and not those that were mapped: any unpaved one gets the same surface.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.roads.network import Passage, Roads, end_points
from trodden.roads.osm.tags import CARRIERS
from trodden.roads.profile import Tags, TurnFeatureName, matches
from trodden.roads.restrictions import Level
from trodden_server.exports.conditions import (
    Language,
    features_on,
    flat_speed_kmh,
    has_class,
    limit_kmh,
    quantity,
)
from trodden_server.exports.draft import one_line
from trodden_server.exports.fitting import has_turn_feature

_LONGEST_VALUE = 255  # OSM allows no more, and a graph can have any text
_CONTROLS: dict[TurnFeatureName, Tags] = {
    "crossing": {"highway": "crossing"},
    "signalled_crossing": {"crossing": "traffic_signals"},
    "stop": {"highway": "stop"},
    "signal": {"highway": "traffic_signals"},
}


def way_tags(roads: Roads, language: Language, chosen: Ints) -> Iterator[Tags]:
    """Of some segments, apart from access."""
    segments, edges = roads.segments, roads.edges
    tests = [feature.when or {} for feature, _ in features_on(roads)]
    # Lanes are known for each direction, and are mapped for both together.
    per_edge = quantity(roads, "@lanes")[0] * ~edges.is_copy
    is_mapped = (per_edge > 1) | _has_key(roads, "lanes")
    lanes = np.bincount(edges.segment, per_edge) * (np.bincount(edges.segment, is_mapped) > 0)
    limits_kmh = np.zeros((len(segments.way_id), 2))
    limits_kmh[edges.segment, 1 - edges.forward] = _limits_kmh(roads)

    @cache
    def typical(name: str, holds: bytes) -> Tags:
        tags = {"route": name} if name in CARRIERS else {"highway": name} if name != "pier" else {}
        unwanted = [test for test, is_so in zip(tests, holds, strict=True) if not is_so]
        for test in itertools.compress(tests, holds):
            options = (
                {key: value.replace("*", "yes")}
                for key, values in test.items()
                for value in values
                if key not in ("highway", "route", *tags) and not key.startswith("@")
                if language.tag(key, [value.replace("*", "yes")])
            )
            if not matches(test, tags):
                refused = [*unwanted, roads.profile.access.closed]
                tags |= next((t for t in options if not any(matches(r, t) for r in refused)), {})
        return tags

    for segment in chosen.tolist():
        edge = segments.first_edge[segment]
        name, holds = roads.names[segments.road_class[segment]], edges.features[edge] > 0
        measures = {
            "name": one_line(roads.names[segments.name[segment]])[:_LONGEST_VALUE],
            "lanes": round(lanes[segment]),
            "maxspeed:forward": round(limits_kmh[segment, 0]),
            "maxspeed:backward": round(limits_kmh[segment, 1]),
        }
        if segments.passage[segment] == Passage.FERRY:
            minutes, seconds = divmod(max(round(float(edges.time_s[edge])), 1), 60)
            measures["duration"] = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        known = {key: str(value) for key, value in measures.items() if value}
        yield {**typical(name, holds.tobytes()), **known}


def node_tags(roads: Roads, regime: bytes) -> dict[int, dict[str, str]]:
    """Lights, signs, crossings and gates for access only, by the id of their node."""
    segments, edges, turns = roads.segments, roads.edges, roads.turns
    tail, head = end_points(segments, edges.segment, edges.forward)
    node, tags = segments.point_id[head], defaultdict[int, dict[str, str]](dict)
    paths = (name for name, each in roads.profile.classes.items() if each.rank == 0)
    is_path, goes_on = has_class(roads, paths), np.diff(turns.first_out) > 0
    for name, own in _CONTROLS.items():
        meets = np.zeros(len(node), bool)
        meets[turns.from_edge[has_turn_feature(roads, name)]] = True
        # It is at an edge's end unless another edge that would notice it there does not.
        misses = goes_on & ~meets & (is_path | ("crossing" not in name))
        is_inside = np.isin(node, node[misses]) & (np.abs(head - tail) > 1)
        point = np.where(is_inside, (head + tail) // 2, head)[meets]
        for each in segments.point_id[point].tolist():
            tags[each] |= own
    given = roads.restrictions
    is_gated = np.frombuffer(regime, np.uint8)[given.turn_rule] == Level.ACCESS_ONLY
    for each in node[turns.from_edge[given.turn[is_gated]]].tolist():
        tags[each] |= {"barrier": "gate", "access": roads.profile.access.access_only[0]}
    return tags


def _has_key(roads: Roads, key: str) -> Bools:
    """For each edge, if a feature tells."""
    found = (column > 0 for each, column in features_on(roads) if each.when == {key: ["*"]})
    return next(found, np.zeros(len(roads.edges.time_s), bool))


def _limits_kmh(roads: Roads) -> Floats:
    """With those that are mapped but give the speed that the road's class would."""
    limits_kmh, share = limit_kmh(roads), roads.profile.speed_limit_share
    if not share:
        return limits_kmh
    is_usual = (limits_kmh == 0) & _has_key(roads, "maxspeed") & ~has_class(roads, CARRIERS)
    return np.where(is_usual, flat_speed_kmh(roads) / share, limits_kmh)
