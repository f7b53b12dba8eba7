"""Who may go where. The map alone decides this."""

from collections.abc import Callable
from functools import partial

from trodden.roads.osm import quantities
from trodden.roads.osm.conditional import SUFFIX, conditional_values, rule_of
from trodden.roads.profile import Access, Tags, matches
from trodden.roads.restrictions import FREE, Level, Rule

_SIDES = "", ":forward", ":backward"
_ALONG, _AGAINST = ("yes", "true", "1"), ("-1", "reverse")
_SAYS_NOTHING = "", "unknown"
# Each key that limits a vehicle, with the measure that it limits.
_LIMITS: dict[str, tuple[str, Callable[[str], float | None]]] = {
    "maxheight": ("height_m", quantities.length_m),
    "maxwidth": ("width_m", quantities.length_m),
    "maxlength": ("length_m", quantities.length_m),
    "maxweight": ("weight_t", quantities.weight_t),
    "maxweightrating": ("weight_t", quantities.weight_t),
    "maxaxleload": ("axle_load_t", quantities.weight_t),
}


def access_keys(access: Access) -> set[str]:
    """Every key of a way that the functions here read, apart from those of tag tests."""
    limits = [key + end for key in _LIMITS for end in ("", ":physical")]
    keys = {
        "locked",
        *(name + side for name in (*access.vehicle, "access") for side in _SIDES),
        *(
            key
            for name in (*limits, "oneway")
            for side in _SIDES
            for key in keys_for(access, name, side)
        ),
    }
    for_ends = {f"{key}:{purpose}" for key in _LIMITS for purpose in access.access_only}
    return keys | for_ends | {key + SUFFIX for key in keys}


def first_of(tags: Tags, keys: list[str]) -> str:
    """The value of the first key that is there, or nothing."""
    for key in keys:
        if key in tags:
            return tags[key]
    return ""


def keys_for(access: Access, key: str, side: str = "") -> list[str]:
    """A key's variants for the vehicle and the direction, most specific first."""
    stems = [*(f"{key}:{name}" for name in access.vehicle), key]
    return [stem + end for stem in stems for end in (side, "")]


def access_value(access: Access, tags: Tags, side: str = "") -> str:
    """What the most specific access tag says."""
    return _by_name(access, tags, side) or first_of(tags, ["access" + side, "access"])


def one_way(access: Access, tags: Tags) -> str:
    """The one side that is open, as `:forward` or `:backward`; nothing for both; else `neither`."""
    value = first_of(tags, [f"oneway:{name}" for name in access.vehicle if name != "vehicle"])
    if not value and access.is_vehicle and not matches(access.contraflow, tags):
        implied = "yes" if matches(access.implied_oneway, tags) else ""
        value = first_of(tags, ["oneway:vehicle", "oneway"]) or implied
    if value == "reversible":
        return "neither"
    return ":forward" if value in _ALONG else ":backward" if value in _AGAINST else ""


def is_pushed(access: Access, tags: Tags, side: str) -> bool:
    """Whether a cyclist gets off here, for want of leave to ride."""
    return matches(access.pushed, tags) and _by_name(access, tags, side) in _SAYS_NOTHING


def way_rule(access: Access, tags: Tags, side: str) -> Rule:
    """When, and for whom, one direction of a way is open."""
    return rule_of(access, tags, partial(_way_level, access, side))


def node_rule(access: Access, tags: Tags) -> Rule:
    """When, and for whom, a node can be passed."""
    return rule_of(access, tags, partial(_node_level, access))


def restriction_rules(access: Access, tags: Tags) -> dict[str, Rule]:
    """For `no_left_turn`, `only_straight_on` and so on, when it binds the mode."""
    texts = [text for key, text in tags.items() if key.startswith("restriction")]
    kinds = [*texts, *(kind for text in texts for kind, _ in conditional_values(text))]

    def level(kind: str, plain: Tags) -> int:
        return Level.CLOSED if _restriction_kind(access, plain) == kind else Level.OPEN

    rules = {kind: rule_of(access, tags, partial(level, kind)) for kind in kinds if kind}
    return {kind: rule for kind, rule in rules.items() if rule != FREE}


def _way_level(access: Access, side: str, tags: Tags) -> int:
    is_excepted = tags.get(access.vehicle[0] + side) in ("yes", "designated")
    is_its_way = is_excepted or one_way(access, tags) in ("", side)
    if matches(access.closed, tags) or not (is_its_way and _fits(access, tags, side)):
        return Level.CLOSED
    if is_pushed(access, tags, side):
        return _level(access, first_of(tags, ["foot", "access"]))
    return _level_by_tags(access, tags, side)


def _node_level(access: Access, tags: Tags) -> int:
    if not _fits(access, tags, ""):
        return Level.CLOSED
    if (kind := tags.get("barrier", "no")) == "no":
        # The access tags of a crossing are for those who cross, and not for the road.
        is_crossing = "crossing" in tags or tags.get("highway") in ("crossing", "traffic_signals")
        return Level.OPEN if is_crossing else _level_by_tags(access, tags, "")
    is_unknown = access.passable is not None and kind not in access.passable
    is_shut = is_unknown or kind in access.barriers or tags.get("locked") == "yes"
    if is_shut and access_value(access, tags) in _SAYS_NOTHING:
        return Level.CLOSED
    return _level_by_tags(access, tags, "")


def _level_by_tags(access: Access, tags: Tags, side: str) -> int:
    level = _level(access, access_value(access, tags, side))
    if _by_name(access, tags, side) not in _SAYS_NOTHING:
        return level
    # A general `access=yes` does not open a footway to cars; only a tag that names them does.
    if matches(access.needs_permission, tags):
        return Level.CLOSED
    # A truck follows `motorcar` in this too.
    others = (tags[key] for key in access.needs_permission if key in tags and "@" not in key)
    return max([level, *(_level(access, value) for value in others)])


def _level(access: Access, value: str) -> int:
    """Of a list, the value that allows most."""
    values = {each.strip() for each in value.strip("; ").split(";")} - set(access.refused)
    if not values:
        return Level.CLOSED
    return Level.ACCESS_ONLY if values <= set(access.access_only) else Level.OPEN


def _restriction_kind(access: Access, tags: Tags) -> str:
    if any(name.strip() in access.vehicle for name in tags.get("except", "").split(";")):
        return ""
    kind = first_of(tags, [f"restriction:{name}" for name in access.vehicle])
    for_whom = tags.get("type", "").removeprefix("restriction").removeprefix(":") or "vehicle"
    if not kind and for_whom in access.vehicle:
        kind = tags.get("restriction", "")
    is_binding = kind.startswith(("no_", "only_")) and not kind.endswith("_on_red")
    return kind if is_binding else ""


def _by_name(access: Access, tags: Tags, side: str) -> str:
    return first_of(tags, [name + end for name in access.vehicle for end in (side, "")])


def _fits(access: Access, tags: Tags, side: str) -> bool:
    for key in {key.partition(":")[0] for key in tags} & _LIMITS.keys():
        measure, read = _LIMITS[key]
        size = getattr(access.size, measure)
        limits = (first_of(tags, keys_for(access, each, side)) for each in (key, f"{key}:physical"))
        if any(size > (read(limit) or size) for limit in limits):
            return False
    return True
