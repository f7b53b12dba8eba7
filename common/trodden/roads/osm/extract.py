"""The ways that one mode may use, as they are gathered from any source of maps."""

from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.roads.osm import quantities
from trodden.roads.osm.countries import country_at, implied_tags, needs_country
from trodden.roads.osm.tags import CARRIERS, Control, Travel, WayReader, class_of, control_at
from trodden.roads.profile import Profile, Tags
from trodden.roads.restrictions import CLOSED, FREE, Rule

DEGREES_PER_UNIT = 1e-7
# A node's id, then its longitude and latitude in units. None stands for one that the map lacks.
Point = tuple[int, int, int] | None


def point_at(node: int, lat: float, lon: float) -> Point:
    """From degrees."""
    return node, round(lon / DEGREES_PER_UNIT), round(lat / DEGREES_PER_UNIT)


class Restriction(NamedTuple):
    """A turn restriction by OSM ids. It is via one node, or else via some ways."""

    kind: str
    from_ways: list[int]
    via_node: int | None
    via_ways: list[int]
    to_ways: list[int]
    rule: Rule = CLOSED  # Of the turns that it forbids


class Extract:
    """Ways as runs of points. A way with missing nodes gives several runs.

    `travel[2 * kind]` and `travel[2 * kind + 1]` describe a run's two directions.
    """

    def __init__(self, profile: Profile, *, is_part: bool = False) -> None:
        self.is_part = is_part  # Of a larger map, so a layer may well miss it
        self.profile, self._reader = profile, WayReader(profile)
        # Where no test tells names apart, it only matters that a way has one.
        self._unread = {
            key: (key, "yes")
            for key in ("name", "ref")
            if all(test.get(key, ["*"]) == ["*"] for test in profile.tag_tests)
        }
        self.point_id, self.point_x, self.point_y = array("q"), array("i"), array("i")
        self.run_first_point = [0]
        self.run_way_id: list[int] = []
        self.run_kind: list[int] = []
        self.run_name: list[str] = []
        self.run_time_s: dict[int, float] = {}  # Of the runs that keep to a timetable
        self.travel: list[Travel] = []
        self.controls: dict[int, Control] = {}
        self.gates: dict[int, Rule] = {}  # Nodes that are neither always open nor always closed
        self.restrictions: list[Restriction] = []
        self._kinds: dict[tuple[tuple[str, str], ...], int] = {}
        self._controls_by_tags: dict[tuple[tuple[str, str], ...], tuple[Control, Rule]] = {}

    def add_node(self, node: int, tags: Tags) -> None:
        """Only nodes with tags need adding."""
        key = tuple(tags.items())
        if (found := self._controls_by_tags.get(key)) is None:
            found = self._controls_by_tags[key] = control_at(self.profile, tags)
        control, rule = found
        if control:
            self.controls[node] = control
        if rule not in (FREE, CLOSED):
            self.gates[node] = rule

    def add_way(self, way: int, tags: Tags, points: Sequence[Point]) -> None:
        """A way that is closed to the mode is passed over."""
        if class_of(tags) not in self.profile.classes:
            return
        if needs_country(self.profile, tags) and (first := next(filter(None, points), None)):
            country = country_at(first[2] * DEGREES_PER_UNIT, first[1] * DEGREES_PER_UNIT)
            tags = {**tags, **implied_tags(self.profile, tags, country)}
        # Ways that differ only in tags that do not matter share one evaluation of the profile.
        read, unread = self._reader.keys, self._unread
        key = tuple([unread.get(tag[0], tag) for tag in tags.items() if tag[0] in read])
        if (kind := self._kinds.get(key)) is None:
            kind = self._kinds[key] = self.add_kind(*self._reader.both_ways(dict(key)))
        if self.travel[2 * kind].allowed or self.travel[2 * kind + 1].allowed:
            is_ferry = tags.get("route") in CARRIERS
            time_s = quantities.duration_s(tags.get("duration", "")) if is_ferry else None
            self.add_run(way, kind, tags.get("name") or tags.get("ref") or "", points, time_s)

    def add_kind(self, forward: Travel, backward: Travel) -> int:
        """Gives the number of the new kind."""
        self.travel += forward, backward
        return len(self.travel) // 2 - 1

    def add_run(
        self, way: int, kind: int, name: str, points: Iterable[Point], time_s: float | None = None
    ) -> None:
        """`time_s` is for the whole way, so it is dropped if a node is missing."""
        previous = None
        for point in points:
            if point is None:
                self._end_run(way, kind, name, time_s := None)
            elif point[0] != previous:
                self.point_id.append(point[0])
                self.point_x.append(point[1])
                self.point_y.append(point[2])
            previous = point and point[0]
        self._end_run(way, kind, name, time_s)

    def controls_at(self, nodes: Ints) -> Ints:
        """What each of some nodes puts in the way."""
        control, has_one = np.zeros(len(nodes), np.uint8), np.isin(nodes, list(self.controls))
        control[has_one] = [self.controls[node] for node in nodes[has_one].tolist()]
        return control

    def times_s(self) -> Floats:
        """Of each run by its timetable, or NaN."""
        time_s = np.full(len(self.run_kind), np.nan)
        time_s[list(self.run_time_s)] = list(self.run_time_s.values())
        return time_s

    def _end_run(self, way: int, kind: int, name: str, time_s: float | None) -> None:
        first = self.run_first_point[-1]
        if len(self.point_id) - first < 2:
            del self.point_id[first:], self.point_x[first:], self.point_y[first:]
            return
        if time_s is not None:
            self.run_time_s[len(self.run_kind)] = time_s
        self.run_first_point.append(len(self.point_id))
        self.run_way_id.append(way)
        self.run_kind.append(kind)
        self.run_name.append(name)
