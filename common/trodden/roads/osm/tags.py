"""The speed and features that a way's tags give it, and what a node's tags put in the way."""

import math
from enum import IntFlag
from functools import cache
from typing import NamedTuple

from trodden.roads.network import Passage
from trodden.roads.osm import quantities
from trodden.roads.osm.access import (
    access_keys,
    access_value,
    first_of,
    is_pushed,
    keys_for,
    node_rule,
    one_way,
    way_rule,
)
from trodden.roads.osm.countries import LEGAL_SPEED
from trodden.roads.profile import Profile, Tags, matches
from trodden.roads.restrictions import CLOSED, FREE, Rule

SLOWEST_KMH, PUSHING_KMH = 1.0, 4.0
MOST_LANES = 8
NARROWEST_M, WIDEST_M = 0.5, 15.0
# Values of `route` that carry the traveller.
CARRIERS = "ferry", "shuttle_train"
# Ways that may have no `highway`, with their classes.
OTHER_WAYS = {
    ("man_made", "pier"): "pier",
    ("railway", "platform"): "platform",
    ("public_transport", "platform"): "platform",
}
IMPLICIT_LIMITS = ["maxspeed:type", "zone:maxspeed", "source:maxspeed"]
_SIDES = ":forward", ":backward"
_MOTORS = "motorcar", "motor_vehicle", "vehicle"
_LEVEL = {"bridge": ["*"], "tunnel": ["*"], "route": [*CARRIERS], "man_made": ["pier"]}


class Travel(NamedTuple):
    """One direction of one way. Features that come from outside the tags are still zero."""

    road_class: str
    passage: Passage
    speed_kmh: float
    rank: int
    is_level: bool  # It does not follow the ground
    features: list[float]
    rule: Rule = FREE

    @property
    def allowed(self) -> bool:
        return self.rule != CLOSED


class Control(IntFlag):
    """What a traveller meets at a node. Backward means against the way's own direction."""

    SIGNAL_FORWARD = 1
    SIGNAL_BACKWARD = 2
    STOP_FORWARD = 4
    STOP_BACKWARD = 8
    BARRIER = 16
    CROSSING = 32
    SIGNALLED_CROSSING = 64
    JUNCTION = 128  # Marked in a part of a map, which may lack some of the ways that meet


def class_of(tags: Tags) -> str:
    """The name under which a profile lists the way."""
    if tags.get("route") in CARRIERS:
        return tags["route"]
    if highway := tags.get("highway"):
        return highway
    return next((name for (key, value), name in OTHER_WAYS.items() if tags.get(key) == value), "")


def node_keys(profile: Profile) -> set[str]:
    """A node with none of these keys means nothing to the mode."""
    others = {key for key in profile.access.needs_permission if "@" not in key}
    return {"highway", "barrier", "crossing", *others, *access_keys(profile.access)}


class WayReader:
    """What one profile makes of ways' tags. A city has thousands of different sets of them, but
    far fewer different tags and sets of access tags, so those are each judged once.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile, access = profile, profile.access
        self._limit_keys = {
            side: keys_for(access, "maxspeed", side) + IMPLICIT_LIMITS for side in _SIDES
        }
        self._access_keys = {"highway", "route", "foot", "bicycle", *_MOTORS, *access_keys(access)}
        self._access_keys.update(*access.tag_tests, (key for key, _ in OTHER_WAYS))
        # Every key that `both_ways` reads.
        self.keys = self._access_keys.union(
            ["width", "est_width", "lanes", *("lanes" + side for side in _SIDES), LEGAL_SPEED],
            _LEVEL,
            *self._limit_keys.values(),
            *profile.tag_tests,
        )
        self._access, self._features_with = cache(self._judge_access), cache(self._match_features)
        features = enumerate(profile.edge_features.values())
        self._logs = [(place, each.log_of, each.over) for place, each in features if each.log_of]

    def both_ways(self, tags: Tags) -> tuple[Travel, Travel]:
        """Along a way of one of the profile's classes, and against it."""
        deciding = tuple(tag for tag in tags.items() if tag[0] in self._access_keys)
        along, against = (self._access(deciding, side) for side in _SIDES)
        forward = self._travel(tags, ":forward", *along)
        if any(key.endswith(_SIDES) for key in tags):
            return forward, self._travel(tags, ":backward", *against)
        return forward, forward._replace(rule=against[1])

    def _judge_access(self, pairs: tuple[tuple[str, str], ...], side: str) -> tuple[Tags, Rule]:
        """The derived tags, and the rule."""
        tags, access = dict(pairs), self._profile.access
        derived = {
            "@class": class_of(tags),
            "@access": access_value(access, tags, side),
            "@oneway": "yes" if one_way(access, tags) else "no",
        }
        if derived["@class"] == "ferry":
            # Mappers who name only walkers or cyclists mean that it takes no cars.
            is_small = first_of(tags, ["foot", "bicycle"]) and not first_of(tags, list(_MOTORS))
            derived["@ferry"] = "passenger" if is_small else "any"
        if is_pushed(access, tags | derived, side):
            derived["@access"] = "dismount"
        return derived, way_rule(access, tags | derived, side)

    def _match_features(self, key: str, value: str) -> list[int]:
        tests = (feature.when or {} for feature in self._profile.edge_features.values())
        return [at for at, test in enumerate(tests) if key in test and matches(test, {key: value})]

    def _travel(self, tags: Tags, side: str, derived: Tags, rule: Rule) -> Travel:
        profile, name, is_oneway = self._profile, derived["@class"], derived["@oneway"] == "yes"
        limit_kmh = quantities.speed_kmh(first_of(tags, self._limit_keys[side]))
        legal_kmh = limit_kmh or quantities.speed_kmh(tags.get(LEGAL_SPEED, "")) or 0
        speed_kmh = profile.speed_limit_share * legal_kmh or profile.classes[name].speed_kmh
        fastest_kmh = PUSHING_KMH if derived["@access"] == "dismount" else profile.fastest_kmh
        speed_kmh = max(speed_kmh if name in CARRIERS else min(speed_kmh, fastest_kmh), SLOWEST_KMH)
        lanes = _count(tags, "lanes" + side) or _count(tags, "lanes") / (1 if is_oneway else 2)
        width_m = quantities.length_m(first_of(tags, ["width", "est_width"]))
        numbers = {
            "@speed_kmh": speed_kmh,
            "@limit_kmh": limit_kmh and min(max(limit_kmh, 5), 150),
            "@lanes": min(max(lanes, 1), MOST_LANES),
            "@width_m": width_m and min(max(width_m, NARROWEST_M), WIDEST_M),
        }
        features = [0.0] * len(profile.edge_features)
        for tag in {**tags, **derived}.items():
            for place in self._features_with(*tag):
                features[place] = 1.0
        for place, number, over in self._logs:
            features[place] = math.log((numbers[number] or over) / over)
        passage = Passage.FERRY if name in CARRIERS else Passage.STREET
        rank = profile.classes[name].rank
        return Travel(name, passage, speed_kmh, rank, matches(_LEVEL, tags), features, rule)


def control_at(profile: Profile, tags: Tags) -> tuple[Control, Rule]:
    """The signals, signs, crossings and barriers that a node's tags describe, and who may pass."""
    control, highway = Control(0), tags.get("highway")
    direction = first_of(tags, ["traffic_signals:direction", "direction"])
    if highway == "traffic_signals":
        control = Control.SIGNAL_FORWARD | Control.SIGNAL_BACKWARD
    elif highway in ("stop", "give_way"):
        control = Control.STOP_FORWARD | Control.STOP_BACKWARD
    if direction == "forward":
        control &= Control.SIGNAL_FORWARD | Control.STOP_FORWARD
    elif direction == "backward":
        control &= Control.SIGNAL_BACKWARD | Control.STOP_BACKWARD
    if tags.get("crossing") == "traffic_signals" or tags.get("crossing:signals") == "yes":
        control |= Control.SIGNALLED_CROSSING
    elif highway == "crossing":
        control |= Control.CROSSING
    rule = node_rule(profile.access, tags)
    return control | Control.BARRIER if rule == CLOSED else control, rule


def _count(tags: Tags, key: str) -> int:
    text = tags.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 4 else 0
