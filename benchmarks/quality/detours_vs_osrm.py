"""Why some car routes are over 1.5 times as long as OSRM's, or the reverse."""

import re
import sys
from collections import Counter
from itertools import groupby, pairwise

import numpy as np
import osmium
from scipy.spatial import KDTree

from benchmarks.figures import DATA, record
from benchmarks.peers.routers import Osrm
from benchmarks.quality.legal_routes import PAIRS, TIMES, RawMap
from trodden.planner import Planner
from trodden.roads.osm.reader import tags_of
from trodden.roads.sphere import lengths, to_degrees, to_space

FAR_APART, OTHER_END_M = 1.5, 10.0
ROUNDING_DEGREES = 1.5e-6
TELLING = re.compile(
    "access|motor|vehicle|barrier|locked|constr|proposed|max[whl]|area|hov|route|smooth"
)


def in_space(lon_lat):
    return to_space(lon_lat[:, 1], lon_lat[:, 0])


def length_m(lon_lat):
    return lengths(np.diff(in_space(lon_lat), axis=0)).sum()


class Places:
    """Finds the OSM nodes along a line, since OSRM's routes come as coordinates."""

    def __init__(self, path):
        self.lat_lon, self.node_tags, self.step_tags = {}, {}, {}
        wanted = osmium.filter.KeyFilter("highway", "route", "barrier")
        for each in osmium.FileProcessor(path).with_locations().with_filter(wanted):
            tags = tags_of(each)
            if each.is_node():
                self.node_tags[each.id] = tags
            elif each.is_way() and tags.keys() & {"highway", "route"}:
                nodes = [(n.ref, (n.lat, n.lon)) for n in each.nodes if n.location.valid()]
                self.lat_lon.update(nodes)
                self.step_tags |= {frozenset((a[0], b[0])): tags for a, b in pairwise(nodes)}
        self._ids, self._tree = [*self.lat_lon], KDTree([*self.lat_lon.values()])

    def nodes_on(self, lon_lat):
        """Between its ends. Of nodes that rounding could swap, one that joins the last."""
        nodes = []
        for away, rows in zip(*self._tree.query(lon_lat[1:-1, ::-1], 3), strict=True):
            near = [self._ids[row] for row in rows[away <= away[0] + ROUNDING_DEGREES]]
            joined = (node for node in near if frozenset([*nodes[-1:], node]) in self.step_tags)
            nodes.append(next(joined, near[0]))
        return [node for node, _ in groupby(nodes)]


def obstacles(places, lines, router):
    """For each line, the tags at its first node that a router will not take it through."""
    paths = [places.nodes_on(line) for line in lines]
    turns = [[*zip(path, path[1:], path[2:], strict=False)] for path in paths]
    if not (every := sorted({turn for own in turns for turn in own})):
        return [None] * len(lines)
    before, at, after = np.moveaxis(
        np.array([[places.lat_lon[n] for n in turn] for turn in every]), 1, 0
    )
    ends = (before + at) / 2, (at + after) / 2
    is_blocked = {}
    for turn, line, *corners in zip(every, router(*ends), ends[0], at, ends[1], strict=True):
        direct = np.array(corners)[:, ::-1]
        is_blocked[turn] = len(line) < 2 or length_m(line) > length_m(direct) + 2 * OTHER_END_M

    def described(turn):
        ways = (places.step_tags.get(frozenset(step), {}) for step in pairwise(turn))
        node = places.node_tags.get(turn[1], {})
        pairs = (pair for tags in (node, *ways) for pair in tags.items())
        return ", ".join(sorted({"=".join(pair) for pair in pairs if TELLING.match(pair[0])}))

    blocked = ([described(turn) for turn in own if is_blocked[turn]] for own in turns)
    return [(max(each, key=len) or "a turn") if each else None for each in blocked]


def causes(path):
    planner, places, osrm = Planner.starting_profile(path), Places(path), Osrm(path)
    roads, rng, time_s = planner.map.roads, np.random.default_rng(0), planner.time_s(TIMES[0])

    def ours(*ends):
        return [route.lon_lat for route in planner.routes(*ends, 0, time_s)]

    # Between two nodes, since at a junction an engine may set out along any arm.
    pieces = rng.choice(roads.boxes.piece, (2, PAIRS))
    points = (roads.segments.point[pieces] + roads.segments.point[pieces + 1]) / 2
    ends = [np.stack(to_degrees(each), axis=1) for each in points]
    judge = RawMap(path).judge("car", TIMES[0])
    found, shorter = Counter(), {"Trodden": [], "OSRM": []}
    for own, line in zip(ours(*ends), osrm.routes(*ends), strict=True):
        if min(len(own), len(line)) < 2:
            continue
        ratio = (length_m(own) + 1) / (length_m(line) + 1)
        if 1 / FAR_APART <= ratio <= FAR_APART:
            found["alike"] += 1
        elif lengths(in_space(line[[0, -1]]) - in_space(own[[0, -1]])).max() > OTHER_END_M:
            found["an end on another road"] += 1
        elif ratio > 1 and (offences := judge(filter(None, [places.nodes_on(line)]))):
            found[f"OSRM is shorter, by an offence: {min(offences)}"] += 1
        else:
            shorter["OSRM" if ratio > 1 else "Trodden"].append(line if ratio > 1 else own)
    for name, other in (("Trodden", osrm.routes), ("OSRM", ours)):
        for tags in obstacles(places, shorter[name], other):
            why = f"through what the other closes: {tags}" if tags else "by its costs"
            found[f"{name} is shorter, {why}"] += 1
    print(f"{path.relative_to(DATA)}: {dict(found)}", flush=True)
    return found


if __name__ == "__main__":
    paths = [DATA / each for each in sys.argv[1:]] or sorted(DATA.glob("*/*.osm.pbf"))
    total = sum(map(causes, paths), Counter())
    record(
        "detours_vs_osrm",
        1 - total["alike"] / total.total(),
        f"Of {total.total():,} random car trips on {len(paths)} maps, the share whose route by the "
        f"starting profile is over {FAR_APART} times as long as OSRM's, or the reverse. By cause: "
        f"{dict(total)}.",
    )
