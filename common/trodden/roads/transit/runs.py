"""Add the nodes and ways of transit to an extract, with negative ids that no OSM file can bring."""

import itertools
from collections.abc import Iterable, Iterator

from trodden.roads.network import Passage
from trodden.roads.osm.extract import Extract, Point, point_at
from trodden.roads.osm.tags import Travel
from trodden.roads.profile import matches
from trodden.roads.restrictions import CLOSED

GETTING_OFF_S = 5.0
WALKING_KMH = 4.8


class Runs:
    """Each is one-way."""

    def __init__(self, extract: Extract) -> None:
        self.extract, self._ids = extract, itertools.count(-1, -1)
        self._kinds: dict[tuple[Passage, str], int] = {}

    def new_id(self) -> int:
        return next(self._ids)

    def point(self, lat: float, lon: float) -> Point:
        return point_at(next(self._ids), lat, lon)

    def points(self, x: list[int], y: list[int]) -> Iterator[Point]:
        """From the extract's units."""
        return zip(self._ids, x, y, strict=False)

    def add(
        self,
        way: int,
        passage: Passage,
        name: str,
        points: Iterable[Point],
        time_s: float | None = None,
        *,
        vehicle: str = "",
    ) -> None:
        """Without a time it is walked. A ride needs a vehicle."""
        if (kind := self._kinds.get((passage, vehicle))) is None:
            road_class = vehicle or passage.name.lower()
            # A ferry line is ridden like any other, unlike a ferry that is mapped as a way.
            tags = {"@ride" if vehicle else "@class": road_class}
            tests = (each.when or {} for each in self.extract.profile.edge_features.values())
            features = [float(matches(test, tags)) for test in tests]
            travel = Travel(road_class, passage, WALKING_KMH, 0, True, features)
            kind = self.extract.add_kind(travel, travel._replace(rule=CLOSED))
            self._kinds[passage, vehicle] = kind
        self.extract.add_run(way, kind, name, points, time_s)
