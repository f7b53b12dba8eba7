"""What an engine can ask of a road's tags, and the edges of a map for which each answer is yes.

A compiled map keeps no tags, so the answers are read back from its classes and features.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats
from trodden.roads.network import Roads, place_on
from trodden.roads.osm.countries import country_at, implied_tags, needs_country
from trodden.roads.osm.tags import CARRIERS, PUSHING_KMH
from trodden.roads.profile import EdgeFeature, Profile, TagTest

PUSHING = {"@access": ["dismount"]}
# For entering an access-only area: more than any way round, so that routes do not pass through.
ENTRY_S = 3600
_LANES_EACH_WAY = 1.5, 2, 2.5, 3, 4
_GRADES_PERCENT = {"climb": (2, 4, 6, 8, 12), "descent": (2, 4, 8)}
_LIMITS_KMH = range(10, 130, 10)
_USUAL_LIMIT_KMH = 40.0


class Language(ABC):
    """An engine's way to write conditions for one mode. None is what it cannot ask."""

    # An engine rounds speed limits. Those up to this much over a multiple of 10 count as that.
    limit_slack_kmh: float

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    @abstractmethod
    def either(self, parts: list[str]) -> str: ...

    @abstractmethod
    def both(self, one: str, other: str) -> str: ...

    @abstractmethod
    def negated(self, part: str) -> str: ...

    @abstractmethod
    def tag(self, key: str, values: list[str]) -> str | None:
        """As in a profile's tag tests, for those of the values that the engine knows."""

    @abstractmethod
    def limit_over(self, kmh: int) -> str:
        """The speed limit is mapped, and rounds to more than a multiple of 10."""

    @abstractmethod
    def lanes_at_least(self, count: int) -> str:
        """Counting both directions."""

    def grade_at_least(self, slope: str, percent: int) -> str | None:
        """`slope` is climb or descent."""
        return None

    def test(self, test: TagTest) -> str | None:
        """For those of the keys that the engine knows."""
        parts = list(dict.fromkeys(filter(None, itertools.starmap(self.tag, test.items()))))
        return self.either(parts) if parts else None


class Condition(NamedTuple):
    """`start` is the log factor to keep where the map has no such road to fit it on."""

    text: str
    holds: Bools
    start: float = 0.0
    slows: bool = False  # It changes the travel time too


def conditions_on(roads: Roads, language: Language) -> list[Condition]:
    """Each text once."""
    found: dict[str, Condition] = {}
    for kind in _of_features, _of_classes, _of_limits, _of_lanes, _of_grades:
        for condition in kind(roads, language):
            if earlier := found.get(condition.text):
                found[condition.text] = earlier._replace(start=earlier.start + condition.start)
            elif condition.start or condition.holds.any():
                found[condition.text] = condition
    return list(found.values())


def unseen_features(roads: Roads, language: Language) -> list[str]:
    """Sentences on the features that occur on the map and that the engine does not see whole."""
    unseen, partly = [], []
    for feature, column in features_on(roads):
        if not column.any():
            continue
        known = [language.tag(*item) is not None for item in (feature.when or {}).items()]
        is_hidden_slope = feature.slope == "steep" and grade(roads, "climb") is None
        has_no_rule = feature.column or feature.log_of == "@width_m" or is_hidden_slope
        if has_no_rule or (known and not any(known)):
            unseen.append(feature.label)
        elif not all(known):
            partly.append(feature.label)
    headings = "Features that it cannot see, for which the others stand in", "Features seen in part"
    lists = zip(headings, (unseen, partly), strict=True)
    return [f"{heading}: {'; '.join(labels)}." for heading, labels in lists if labels]


def has_class(roads: Roads, names: Iterable[str]) -> Bools:
    """For each edge."""
    wanted = set(names)
    numbers = [n for n in np.unique(roads.segments.road_class).tolist() if roads.names[n] in wanted]
    return np.isin(roads.segments.road_class, numbers)[roads.edges.segment]


def flat_speed_kmh(roads: Roads) -> Floats:
    """For each edge, the speed that its class, its speed limit and any need to push give it."""
    profile = roads.profile
    limited_kmh = profile.speed_limit_share * limit_kmh(roads)
    speed_kmh = np.where(limited_kmh > 0, limited_kmh, _class_speed_kmh(roads))
    speed_kmh = np.where(is_pushed(roads), speed_kmh.clip(max=PUSHING_KMH), speed_kmh)
    timetabled_kmh = 3.6 * roads.edges.length_m / roads.edges.time_s
    is_ferry = has_class(roads, CARRIERS)
    return np.where(is_ferry, timetabled_kmh, np.minimum(speed_kmh, profile.fastest_kmh))


def is_pushed(roads: Roads) -> Bools:
    """For each edge."""
    found = (column > 0 for feature, column in features_on(roads) if feature.when == PUSHING)
    return next(found, np.zeros(len(roads.edges.time_s), bool))


def local_profile(roads: Roads) -> Profile:
    """With what the law in the middle of the map says of classes that no tag opens or closes."""
    profile, access = roads.profile, roads.profile.access
    if profile.speed_limit_share:
        return profile
    country = country_at(*place_on(roads))
    law = {
        name: implied_tags(profile, {"highway": name}, country).get(access.vehicle[0])
        for name in profile.classes
        if needs_country(profile, {"highway": name})
    }

    def amended(test: TagTest, *more: str) -> TagTest:
        names = [name for name in test.get("@class", []) if not law.get(name)]
        return test | {"@class": [*names, *more]}

    banned = (name for name, value in law.items() if value == "no")
    tests = {
        "needs_permission": amended(access.needs_permission, *banned),
        "pushed": amended(access.pushed),
    }
    return profile.model_copy(update={"access": access.model_copy(update=tests)})


def grade(roads: Roads, slope: str) -> Floats | None:
    """Metres of climb or of descent per metre, if the profile has that feature."""
    found = (column * each.over for each, column in features_on(roads) if each.slope == slope)
    return next(found, None)


def features_on(roads: Roads) -> Iterator[tuple[EdgeFeature, Floats]]:
    return zip(roads.profile.edge_features.values(), roads.edges.features.T, strict=True)


def quantity(roads: Roads, name: str) -> tuple[Floats, float]:
    """A feature's quantity, and the value that stands for unknown. Zeros if there is no feature."""
    for feature, column in features_on(roads):
        if feature.log_of == name:
            return np.round(feature.over * np.exp(column, dtype=np.float64), 2), feature.over
    return np.zeros(len(roads.edges.time_s)), 0.0


def _class_speed_kmh(roads: Roads) -> Floats:
    classes, number = roads.profile.classes, roads.segments.road_class
    used, row = np.unique(number, return_inverse=True)
    speeds = np.array([classes[roads.names[each]].speed_kmh for each in used.tolist()])
    return np.asarray(speeds[row][roads.edges.segment])


def limit_kmh(roads: Roads) -> Floats:
    """0 where no limit is mapped, or where it changes nothing."""
    profile = roads.profile
    if not profile.speed_limit_share:
        limits_kmh, unknown = quantity(roads, "@limit_kmh")
        return np.where(limits_kmh == unknown, 0.0, limits_kmh)
    speed_kmh, has_feature = quantity(roads, "@speed_kmh")
    if not has_feature:
        climb = grade(roads, "climb")
        climbing = 0.0 if climb is None else profile.climb_s_per_m * climb
        speed_kmh = np.round(3.6 / (roads.edges.time_s / roads.edges.length_m - climbing), 2)
    default_kmh = np.minimum(_class_speed_kmh(roads), profile.fastest_kmh)
    is_default = np.isclose(speed_kmh, default_kmh, atol=0.01)
    return np.where(is_default, 0.0, speed_kmh / profile.speed_limit_share)


def _of_features(roads: Roads, language: Language) -> Iterator[Condition]:
    for feature, column in features_on(roads):
        if feature.when and (text := language.test(feature.when)):
            yield Condition(text, column > 0, feature.start)


def _of_classes(roads: Roads, language: Language) -> Iterator[Condition]:
    """A class sets the speed only where no limit does, so it has a second condition for there."""
    has_limit, no_limit = limit_kmh(roads) > 0, language.negated(language.limit_over(0))
    for name in roads.profile.classes:
        if text := language.tag("@class", [name]):
            holds = has_class(roads, [name])
            yield Condition(text, holds)
            if roads.profile.speed_limit_share and (holds & has_limit).any():
                yield Condition(language.both(text, no_limit), holds & ~has_limit)


def _of_limits(roads: Roads, language: Language) -> Iterator[Condition]:
    """Steps away from the usual limit, so that one which the map lacks counts as the nearest."""
    limits_kmh, is_mapped = limit_kmh(roads), language.limit_over(0)
    usual_kmh = quantity(roads, "@limit_kmh")[1] or _USUAL_LIMIT_KMH
    for kmh in _LIMITS_KMH:
        text, is_over = language.limit_over(kmh), limits_kmh > kmh + language.limit_slack_kmh
        if kmh + language.limit_slack_kmh >= usual_kmh:
            yield Condition(text, is_over)
        else:
            text = language.both(is_mapped, language.negated(text))
            yield Condition(text, (limits_kmh > 0) & ~is_over)


def _of_lanes(roads: Roads, language: Language) -> Iterator[Condition]:
    """We count lanes in one direction, and engines count both."""
    lanes, one_way = quantity(roads, "@lanes")[0], language.tag("@oneway", ["yes"]) or "false"
    for least in _LANES_EACH_WAY:
        on_one_way = language.both(one_way, language.lanes_at_least(math.ceil(least)))
        text = language.either([language.lanes_at_least(round(2 * least)), on_one_way])
        yield Condition(text, lanes >= least)


def _of_grades(roads: Roads, language: Language) -> Iterator[Condition]:
    for slope, steps in _GRADES_PERCENT.items():
        if (found := grade(roads, slope)) is not None:
            for percent in steps:
                if text := language.grade_at_least(slope, percent):
                    yield Condition(text, 100 * found >= percent, slows=slope == "climb")
