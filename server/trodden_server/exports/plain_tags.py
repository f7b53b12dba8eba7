"""What the run's map has open, restated in tags that every engine reads alike."""

from typing import NamedTuple

import numpy as np

from trodden.roads.network import Roads
from trodden.roads.osm import quantities
from trodden.roads.osm.access import first_of, keys_for, node_rule, restriction_rules
from trodden.roads.osm.tags import CARRIERS, IMPLICIT_LIMITS
from trodden.roads.profile import Tags, matches
from trodden.roads.restrictions import Level, Rule
from trodden.routing.closures import bars_of, edge_levels
from trodden_server.exports.conditions import is_pushed, limit_kmh
from trodden_server.exports.directed_roads import barrier_nodes

_ALONG, _AGAINST, _PUSHED, _ACCESS_ONLY = 1, 2, 4, 8
_ONE_WAY = {_ALONG: "yes", _AGAINST: "-1", _ALONG | _AGAINST: "no"}
# These keys and their subkeys could close in an engine what the map has open.
_CLOSING = (
    *("access", "oneway", "conveying", "motorroad", "barrier", "locked"),
    *("maxheight", "maxwidth", "maxlength", "maxweight", "maxweightrating", "maxaxleload"),
)
_SIDES = ":forward", ":backward"


class Dialect(NamedTuple):
    """How one engine needs tags to be written."""

    limit_step_kmh: int = 1
    highest_limit_kmh: int = 150
    misread: tuple[str, ...] = ()  # Keys to leave out, with their subkeys
    open_key: str | None = None  # Opens a street with `yes`, instead of the mode's own keys


class PlainTags:
    """Under one regime. `ways` are those that are open, and no route passes the `barriers`."""

    def __init__(self, roads: Roads, regime: bytes, dialect: Dialect) -> None:
        self._access, self._dialect = roads.profile.access, dialect
        self._levels = dict(zip(roads.rules, regime, strict=True))
        # GraphHopper knows all motor vehicles as cars.
        names = self._access.vehicle
        self._own_keys = [names[0], *(["motorcar"] if "motor_vehicle" in names else [])]
        self._dropped = {*_CLOSING, *dialect.misread, *names, *self._own_keys}
        self.ways, self._limits_kmh = _open_ways(roads, regime)
        self.barriers = set(barrier_nodes(roads, bars_of(roads, regime).closed).tolist())

    def of_node(self, node: int, tags: Tags) -> dict[str, str]:
        if node in self.barriers:
            return self._kept(tags) | {"barrier": "fence", "access": "no"}
        if tags and self._level(node_rule(self._access, tags)) == Level.ACCESS_ONLY:
            return self._kept(tags) | {"barrier": "gate", "access": "destination"}
        return self._kept(tags)

    def of_way(self, way: int, tags: Tags) -> dict[str, str]:
        flags, plain, own = self.ways[way], self._kept(tags), self._own_keys[0]
        one_way = _ONE_WAY[flags & (_ALONG | _AGAINST)]
        is_carrier, open_key = tags.get("route") in CARRIERS, self._dialect.open_key
        opening = [open_key] if open_key and not is_carrier else self._own_keys
        plain |= dict.fromkeys(opening, "yes") | {"oneway": one_way}
        if flags & _ACCESS_ONLY:
            plain |= dict.fromkeys(self._own_keys, "destination")
        elif flags & _PUSHED:
            plain[own] = "dismount"
        elif tags.get(own) in ("designated", "unsuitable"):
            plain[own] = tags[own]
        if one_way != "no" and self._access.is_vehicle:
            contraflow = self._access.contraflow
            plain = {
                key: text for key, text in plain.items() if not matches(contraflow, {key: text})
            }
        elif one_way != "no":
            # BRouter keeps no other tag that gives a walker a direction.
            side = "forward" if one_way == "yes" else "backward"
            plain |= {f"oneway:{own}": one_way, "conveying": side}
        elif own == "bicycle":
            plain["oneway:bicycle"] = "no"
        if is_carrier:
            plain["route"] = "ferry"
        else:
            plain.setdefault("highway", "footway")  # A pier or a platform
        return plain | self._limits(way, tags)

    def of_relation(self, tags: Tags) -> dict[str, str]:
        """Of a turn restriction. Nothing unless it binds the mode."""
        for kind, rule in restriction_rules(self._access, tags).items():
            if self._level(rule) == Level.CLOSED:
                return {"type": "restriction", "restriction": kind}
        return {}

    def _level(self, rule: Rule) -> int:
        return self._levels.get(rule, max(rule.levels))

    def _kept(self, tags: Tags) -> dict[str, str]:
        stems = self._dropped | {"maxspeed"}
        return {key: text for key, text in tags.items() if key.partition(":")[0] not in stems}

    def _limits(self, way: int, tags: Tags) -> dict[str, str]:
        """As numbers, since engines lose codes such as DE:rural."""
        step, highest = self._dialect.limit_step_kmh, self._dialect.highest_limit_kmh
        limits = {}
        for side in _SIDES:
            text = first_of(tags, keys_for(self._access, "maxspeed", side) + IMPLICIT_LIMITS)
            if kmh := quantities.speed_kmh(text) or self._limits_kmh.get(way):
                # Halves go down, as 45 does in BRouter.
                limits[side] = str(min(max(round(kmh / step - 0.01), 1) * step, highest))
        if len(limits) == len(_SIDES) and len(set(limits.values())) == 1:
            return {"maxspeed": limits[_SIDES[0]]}
        return {f"maxspeed{side}": text for side, text in limits.items()}


def _open_ways(roads: Roads, regime: bytes) -> tuple[dict[int, int], dict[int, float]]:
    """The flags of each way, and the speed limit of those that have one in both directions."""
    edges, level = roads.edges, edge_levels(roads, regime)
    is_open = level != Level.CLOSED
    way, row = np.unique(roads.segments.way_id[edges.segment[is_open]], return_inverse=True)
    of_edge = np.where(edges.forward, _ALONG, _AGAINST) | _PUSHED * is_pushed(roads)
    flags, limit = np.zeros(len(way), np.int64), np.full(len(way), np.inf)
    np.bitwise_or.at(flags, row, (of_edge | _ACCESS_ONLY * (level == Level.ACCESS_ONLY))[is_open])
    np.minimum.at(limit, row, limit_kmh(roads)[is_open])
    return (
        dict(zip(way.tolist(), flags.tolist(), strict=True)),
        dict(zip(way[limit > 0].tolist(), limit[limit > 0].tolist(), strict=True)),
    )
