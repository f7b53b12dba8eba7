"""Who may go where, by the OSM wiki's worldwide defaults. The map alone decides this."""

from trodden.roads.osm import quantities
from trodden.roads.profile import Access, Tags, matches

_SIDES = "", ":forward", ":backward"
_ALONG, _AGAINST = ("yes", "true", "1"), ("-1", "reverse")
_SAYS_NOTHING = "", "unknown"
# Each key that limits a vehicle, with the measure that it limits.
_LIMITS = {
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
    return {
        *(name + side for name in (*access.vehicle, "access") for side in _SIDES),
        *(
            key
            for name in (*limits, "oneway")
            for side in _SIDES
            for key in keys_for(access, name, side)
        ),
    }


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


def may_travel(access: Access, tags: Tags, side: str) -> bool:
    """Whether one direction of a way is open."""
    if _refuses(access, access_value(access, tags, side)) or matches(access.closed, tags):
        return False
    # A general `access=yes` does not open a footway to cars; only a tag that names them does.
    if matches(access.needs_permission, tags) and _by_name(access, tags, side) in _SAYS_NOTHING:
        return False
    is_excepted = tags.get(access.vehicle[0] + side) in ("yes", "designated")
    return (is_excepted or one_way(access, tags) in ("", side)) and _fits(access, tags, side)


def may_pass(access: Access, tags: Tags) -> bool:
    """Whether the traveller gets past a node that has a `barrier` or a limit on size."""
    if not _fits(access, tags, ""):
        return False
    if "barrier" not in tags:
        return True
    if named := _by_name(access, tags, ""):
        return not _refuses(access, named)
    if general := tags.get("access"):
        return not _refuses(access, general)
    return tags["barrier"] not in access.barriers and tags.get("locked") != "yes"


def restriction_kind(access: Access, tags: Tags) -> str:
    """`no_left_turn`, `only_straight_on` and so on, or nothing if the mode is exempt."""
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


def _refuses(access: Access, value: str) -> bool:
    return all(each.strip() in access.refused for each in value.split(";"))


def _fits(access: Access, tags: Tags, side: str) -> bool:
    for key in {key.partition(":")[0] for key in tags} & _LIMITS.keys():
        measure, read = _LIMITS[key]
        size = getattr(access.size, measure)
        limits = (first_of(tags, keys_for(access, each, side)) for each in (key, f"{key}:physical"))
        if any(size > (read(limit) or size) for limit in limits):
            return False
    return True
