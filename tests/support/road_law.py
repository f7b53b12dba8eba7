"""Judge routes by the ids of their nodes and a raw OSM file. It shares no code with the importer.

It knows the common tags, and gives a route the benefit of the doubt on any other.
"""

import re
from array import array
from collections import Counter, defaultdict
from itertools import islice, pairwise

import numpy as np
import osmium
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

NAMES = {
    "car": ["motorcar", "motor_vehicle", "vehicle", "access"],
    "truck": ["hgv", "motor_vehicle", "vehicle", "access"],
    "motorcycle": ["motorcycle", "motor_vehicle", "vehicle", "access"],
    "bike": ["bicycle", "vehicle", "access"],
    "foot": ["foot", "access"],
}
TONNES = {"car": 1.8, "truck": 40, "motorcycle": 0.3}
SHUT = {"no", "private", "agricultural", "forestry", "emergency", "restricted", "permit"}
SHUT |= {"use_sidepath"}
LOCAL = {"destination", "delivery", "customers"}
DAYS = ["Mo", "Tu", "We", "Th", "Fr", "Sa", "Su"]
OPEN, ACCESS_ONLY, CLOSED = range(3)
_SIDES, _FERRIES = (":forward", ":backward"), ("ferry", "shuttle_train")
_SAYS_NOTHING = re.compile(r"(\w+_)?name|ref|source|note|tiger:|wiki|addr:")
_DAY, _CLOCK = "(?:Mo|Tu|We|Th|Fr|Sa|Su)", r"\d\d:\d\d-\d\d:\d\d"


def holds(condition, mode, time):
    """None unless it is a weight, or days of the week and hours."""
    if found := re.fullmatch(r"weight ?> ?([\d.]+)", condition):
        return TONNES.get(mode, 0) > float(found[1])
    result, minute = False, 60 * time.hour + time.minute
    for part in condition.split(";"):
        found = re.fullmatch(rf" *((?:{_DAY}[-,]?)*) *((?:{_CLOCK},? *)*)", part)
        if not found:
            return None
        days = set()
        for span in (found[1] or "Mo-Su").split(","):
            first, last = DAYS.index(span[:2]), DAYS.index(span[-2:])
            days |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
        for span in re.findall(_CLOCK, found[2]) or ["00:00-24:00"]:
            begin, end = (60 * int(each[:2]) + int(each[3:]) for each in span.split("-"))
            end += 1440 * (end <= begin)
            result |= time.weekday() in days and begin <= minute < end
            result |= (time.weekday() - 1) % 7 in days and minute + 1440 < end
    return result


def at_time(tags, mode, time):
    """The tags as they stand then. What is in doubt says `unknown`."""
    tags = dict(tags)
    for key in [key for key in tags if key.endswith(":conditional")]:
        for value, condition in re.findall(r"([^;@]+)@ *(\([^)]*\)|[^;]*)", tags[key]):
            if (verdict := holds(condition.strip("() "), mode, time)) is not False:
                tags[key.removesuffix(":conditional")] = value.strip() if verdict else "unknown"
    return tags


def level(tags, mode, side=""):
    named = [tags[name + end] for name in NAMES[mode] for end in (side, "") if name + end in tags]
    values = {each.strip() for each in named[0].split(";")} if named else {"yes"}
    if mode == "bike" and "bicycle" not in tags and tags.get("foot") in ("yes", "designated"):
        values = {"yes"}  # It may be pushed.
    weight = re.fullmatch(r"[\d.]+", tags.get("maxweight:hgv", tags.get("maxweight", "")))
    is_heavy = weight and TONNES.get(mode, 0) > float(weight[0])
    is_dangerous = tags.get("via_ferrata_scale", "0") != "0" or "alpine" in tags.get(
        "sac_scale", ""
    )
    if values <= SHUT or is_dangerous or (is_heavy and "maxweight:destination" not in tags):
        return CLOSED
    return ACCESS_ONLY if values <= SHUT | LOCAL else OPEN


def way_level(tags, mode, side):
    is_motor, highway = mode in TONNES, tags.get("highway", "")
    is_named = any(name in tags for name in NAMES[mode][:-1])
    wrong_way = {"yes": ":backward", "-1": ":forward"}.get(tags.get("oneway"))
    is_exempt = any(f"oneway:{name}" in tags for name in NAMES[mode]) or (
        mode == "bike" and any(re.match("cycleway|bicycle:", key) for key in tags)
    )
    if side == wrong_way and mode != "foot" and not is_exempt:
        return CLOSED
    if not is_named and re.match(
        "foot|path|steps|cycle|pedes" if is_motor else "motorway", highway
    ):
        return CLOSED
    return level(tags, mode, side)


def node_level(tags, mode):
    is_named = any(name in tags for name in NAMES[mode])
    if tags.get("barrier") in ("yes", "wall", *["bollard", "block"] * (mode in TONNES)):
        return level(tags, mode) if is_named else CLOSED
    return level(tags, mode) if "barrier" in tags else OPEN


class RawMap:
    """A *step* joins two successive nodes of a way. Nodes are numbered by their place in `_ids`."""

    def __init__(self, path):
        self._nodes, self._ways, self._relations, kinds = {}, {}, [], {}
        wanted = "highway", "route", "man_made", "railway", "public_transport", "barrier", "type"
        for each in osmium.FileProcessor(path).with_filter(osmium.filter.KeyFilter(*wanted)):
            tags = {tag.k: tag.v for tag in islice(each.tags, len(each.tags))}
            if each.is_node() and "barrier" in tags:
                self._nodes[each.id] = tags
            elif each.is_way() and tags.keys() & wanted[:5] and len(each.nodes) > 1:
                telling = tuple(tag for tag in tags.items() if not _SAYS_NOTHING.match(tag[0]))
                nodes = array("q", [node.ref for node in each.nodes])
                self._ways[each.id] = kinds.setdefault(telling, len(kinds)), nodes
            elif each.is_relation() and tags.get("type") == "restriction":
                self._relations.append((tags, [(m.role, m.type, m.ref) for m in each.members]))
        self._kinds = [*map(dict, kinds)]
        kind, lines = zip(*self._ways.values(), strict=True)
        self._ids, node = np.unique(np.concatenate(lines), return_inverse=True)
        way = np.repeat(np.arange(len(lines)), [*map(len, lines)])
        at = np.flatnonzero(way[1:] == way[:-1])
        # Every step along its way, and then every step against it.
        self._tail, self._head = np.r_[node[at], node[at + 1]], np.r_[node[at + 1], node[at]]
        self._kind = np.array(kind)[way[at]]
        self._pairs, self._pair = np.unique(self._key(self._tail, self._head), return_inverse=True)

    def judge(self, mode, time):
        """A function that counts the paths which commit each kind of offence, at a local time."""
        kinds = [at_time(tags, mode, time) for tags in self._kinds]
        by_side = [[way_level(tags, mode, side) for tags in kinds] for side in _SIDES]
        step_level = np.array(by_side)[:, self._kind].ravel()
        # The last is for a pair of nodes that no way joins.
        pair_level = np.full(len(self._pairs) + 1, CLOSED)
        np.minimum.at(pair_level, self._pair, step_level)
        gates = {at: at_time(tags, mode, time) for at, tags in self._nodes.items()}
        is_shut = np.isin(self._ids, [at for at in gates if node_level(gates[at], mode) == CLOSED])
        is_main, banned = self._main_network(step_level, mode), self._banned_turns(mode, time)
        has_ban = np.isin(self._ids, [via for _, via, _ in banned])
        on_ferry = np.zeros(len(self._ids), bool)
        on_ferry[self._tail[self._steps_where(lambda tags: tags.get("route") in _FERRIES)]] = True

        def offences(paths):
            found = Counter()
            for ids in paths:
                path = _place_in(self._ids, ids)
                if path.min() < 0:
                    found["closed way"] += 1
                    continue
                levels = pair_level[_place_in(self._pairs, self._key(path[:-1], path[1:]))]
                turns = (tuple(ids[at : at + 3]) for at in np.flatnonzero(has_ban[path[1:-1]]))
                found["closed way"] += CLOSED in levels
                found["closed node"] += True in is_shut[path[1:-1]] & (path[:-2] != path[2:])
                found["banned turn"] += not banned.isdisjoint(turns)
                is_through = _is_through(levels, is_main[path])
                found["through access only"] += is_through and not on_ferry[path].any()
            return +found

        return offences

    def _key(self, tail, head):
        return tail * len(self._ids) + head

    def _steps_where(self, test):
        return np.tile(np.array([bool(test(tags)) for tags in self._kinds])[self._kind], 2)

    def _main_network(self, step_level, mode):
        """Which nodes are on it, by ways that are surely open to the mode."""
        classes = "(motorway|trunk|)(_link)?" if mode in TONNES else "path|footway"
        classes = re.compile(f"{classes}|(primary|secondary|tertiary)(_link)?|residential")
        is_sure = self._steps_where(
            lambda tags: classes.fullmatch(tags.get("highway", "-")) and "motorcar" not in tags
        )
        is_sure &= (step_level == OPEN) & ~np.isin(self._ids, [*self._nodes])[self._head]
        steps = np.ones(is_sure.sum()), (self._tail[is_sure], self._head[is_sure])
        graph = coo_array(steps, shape=(len(self._ids),) * 2)
        part = connected_components(graph, connection="strong")[1]
        return part == np.bincount(part).argmax()

    def _banned_turns(self, mode, time):
        banned = set()
        for tags, members in self._relations if mode != "foot" else ():
            tags, roles = at_time(tags, mode, time), defaultdict(list)
            for role, kind, ref in members:
                roles[role, kind].append(ref)
            keys = [*(f"restriction:{name}" for name in NAMES[mode]), "restriction"]
            kind = next((tags[key] for key in keys if key in tags), "")
            is_exempt = set(re.split("; *", tags.get("except", ""))) & set(NAMES[mode])
            via = [*roles["via", "n"], None][0]
            before, after = (self._beside(via, roles[role, "w"]) for role in ("from", "to"))
            if re.match("no_(left|right|straight)(?!.*red)", kind) and not is_exempt:
                banned |= {(a, via, b) for a in before for b in after if len(before) == 1}
        return banned

    def _beside(self, via, ways):
        lines = [self._ways[way][1] for way in ways if way in self._ways]
        return {a if b == via else b for line in lines for a, b in pairwise(line) if via in (a, b)}


def _place_in(known, values):
    """In a sorted array, or else -1."""
    place = np.searchsorted(known, values).clip(max=len(known) - 1)
    return np.where(known[place] == values, place, -1)


def _is_through(levels, is_main):
    """Whether it enters and leaves an access-only area between two nodes of the main network.

    A path's first and last nodes do not count, since a route may stop short of them. An area may
    lie on both sides of a main road, and all of it serves a trip that needs any of it.
    """
    on_main = np.flatnonzero(is_main[1:-1]) + 1
    gates = np.flatnonzero(np.diff(levels == ACCESS_ONLY, prepend=False, append=False))
    enters, leaves = gates[::2], gates[1::2]
    return len(on_main) > 0 and bool(((enters >= on_main[0]) & (leaves <= on_main[-1])).any())
