"""Lay transit lines over a walking network, as more ways of the same extract.

    street node -> entrance -(wait)-> aboard -(ride)-> aboard -(get off)-> exit -> street node

A stop's entrance and exit serve all its lines, so turns grow with the lines and not with their
square. The wait is half the headway: this plans by frequency, not by timetable.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from trodden.arrays import Ints, adjacency
from trodden.errors import InputError
from trodden.roads.network import MAIN_NETWORK_EDGES, Passage
from trodden.roads.osm.extract import DEGREES_PER_UNIT, Extract, Point, point_at
from trodden.roads.osm.tags import Travel, features_of
from trodden.roads.sphere import to_space
from trodden.roads.transit.gtfs import TransitLine

FURTHEST_STOP_M = 300.0
GETTING_OFF_S = 5.0
_WALKING_KMH = 4.8


def add_lines(extract: Extract, lines: Sequence[TransitLine]) -> None:
    """Stops that are far from any street are ridden through."""
    builder = _Builder(extract)
    if not sum(builder.add(number, line) for number, line in enumerate(lines, 1)):
        raise InputError(
            "No line of the GTFS feeds has two stops on the map. Give a map and feeds of one area."
        )


class _Builder:
    """Its nodes and ways have negative ids, which no OSM file can bring."""

    def __init__(self, extract: Extract) -> None:
        self._extract, self._ids = extract, itertools.count(-1, -1)
        self._kinds: dict[str, int] = {}
        self._doors: dict[str, tuple[Point, Point]] = {}
        self._streets = _on_main_networks(extract)
        lat, lon = (np.array(units)[self._streets] for units in (extract.point_y, extract.point_x))
        self._nearest = KDTree(to_space(lat * DEGREES_PER_UNIT, lon * DEGREES_PER_UNIT))

    def add(self, number: int, line: TransitLine) -> bool:
        """Whether the line has two stops on the map."""
        away_m, street = map(np.asarray, self._nearest.query(to_space(line.lat, line.lon)))
        served = np.flatnonzero(away_m <= FURTHEST_STOP_M).tolist()
        if len(served) < 2:
            return False
        first, last, add_run = served[0], served[-1], self._extract.add_run
        aboard = [self._point(*place) for place in zip(line.lat, line.lon, strict=True)]
        for hop in range(first, last):
            points = [
                aboard[hop],
                *itertools.starmap(self._point, line.shapes[hop]),
                aboard[hop + 1],
            ]
            add_run(
                -number, self._kind(line.vehicle, Passage.RIDE), line.name, points, line.ride_s[hop]
            )
        for stop in served:
            entrance, way_out = self._doors_of(line, stop, int(self._streets[street[stop]]))
            name = line.stop_names[stop]
            if line.can_board[stop] and stop != last:
                kind = self._kind("wait", Passage.WAIT)
                add_run(-number, kind, name, [entrance, aboard[stop]], line.headway_s / 2)
            if line.can_alight[stop] and stop != first:
                kind = self._kind("get_off", Passage.GET_OFF)
                add_run(-number, kind, name, [aboard[stop], way_out], GETTING_OFF_S)
        return True

    def _doors_of(self, line: TransitLine, stop: int, street: int) -> tuple[Point, Point]:
        if (key := line.stop_keys[stop]) not in self._doors:
            extract, kind = self._extract, self._kind("to_stop", Passage.TO_STOP)
            node = extract.point_id[street], extract.point_x[street], extract.point_y[street]
            entrance, way_out = (self._point(line.lat[stop], line.lon[stop]) for _ in range(2))
            extract.add_run(0, kind, "", [node, entrance])
            extract.add_run(0, kind, "", [way_out, node])
            self._doors[key] = entrance, way_out
        return self._doors[key]

    def _point(self, lat: float, lon: float) -> Point:
        return point_at(next(self._ids), lat, lon)

    def _kind(self, name: str, passage: Passage) -> int:
        if name not in self._kinds:
            # A ferry line is ridden like any other, unlike a ferry that is mapped as a way.
            tags = {"@ride": name} if passage is Passage.RIDE else {"@class": name}
            features = features_of(self._extract.profile, tags, {})
            travel = Travel(True, name, passage, _WALKING_KMH, 0, True, features)
            self._kinds[name] = self._extract.add_kind(travel, travel._replace(allowed=False))
        return self._kinds[name]


def _on_main_networks(extract: Extract) -> Ints:
    """The points of streets that are joined to many others."""
    ids, node = np.unique(extract.point_id, return_inverse=True)
    counts = np.diff(extract.run_first_point)
    passage = np.array([travel.passage for travel in extract.travel[::2]])[extract.run_kind]
    begin = np.repeat(extract.run_first_point[:-1], counts)
    graph = adjacency(len(ids), node, node[begin]).astype(np.float64)
    part = connected_components(graph, directed=False)[1][node]
    sizes = np.bincount(part)
    is_main = sizes[part] >= min(2 * MAIN_NETWORK_EDGES, int(sizes.max()))
    return np.flatnonzero(is_main & np.repeat(passage == Passage.STREET, counts))
