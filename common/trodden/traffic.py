"""Closures and live speeds on one map, and the classes of road that a route can exclude."""

import logging
import math
import time
from collections.abc import Collection
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints, ranges
from trodden.errors import InputError
from trodden.roads.network import Passage, Roads
from trodden.roads.snapping import pieces_within
from trodden.roads.sphere import lengths
from trodden.roads.sphere_kernels import from_lon_lat, to_lon_lat
from trodden.timezones import since_1970_s

if TYPE_CHECKING:
    import shapely

CLASSES = "ferry", "motorway", "toll"
# Each incident counts once for each edge that it covers.
MOST_COVERED = 50_000_000
# A side of an area is straight in degrees, and so is curved in space unless it is this short.
_SIDE_DEGREES = 1.0
_log = logging.getLogger(__name__)


class Incidents(NamedTuple):
    """A row for each closure or speed. Its place is a way, a polygon or a circle."""

    timezone: str  # Of times that name none
    way_id: Ints  # Or 0
    direction: Ints  # 1 along the way, -1 against it, 0 for both
    areas: dict[int, shapely.Geometry]  # By row, in longitude and latitude
    radius_m: Floats  # Of an area that is a point
    speed_kmh: Floats  # 0 closes. In an area it is an upper limit
    from_s: Floats  # Since 1970, or infinite
    until_s: Floats


class LiveTraffic:
    """Incidents on the edges of one map. A *period* is a time in which none begins or ends."""

    def __init__(self, incidents: Incidents, roads: Roads) -> None:
        self.incidents, self.roads = incidents, roads
        self._row, self._edge = _edges_of(incidents, roads)
        self.has_speeds = bool(incidents.speed_kmh.any())
        missed = np.bincount(self._row, minlength=len(incidents.way_id)) == 0
        times_s = incidents.from_s[~missed], incidents.until_s[~missed]
        self._changes_s = np.unique(np.concatenate([[-np.inf], *times_s]))
        self.unmatched = int(missed.sum())
        if self.unmatched:
            ways = incidents.way_id[missed]
            _log.warning(
                "%s of %s closures and speeds touch no road of this map%s.",
                f"{self.unmatched:,}",
                f"{len(incidents.way_id):,}",
                f", such as that of way {ways.max()}" if ways.any() else "",
            )

    def period(self, departure: datetime | None = None) -> int:
        """Without a time, that of now."""
        time_s = since_1970_s(departure, self.incidents.timezone) if departure else time.time()
        return self.period_at(time_s)

    def period_at(self, time_s: float) -> int:
        return int(self._changes_s.searchsorted(time_s, "right")) - 1

    def closed(self, period: int) -> Ints:
        """The edges that are closed."""
        row, edge = self._in_force(period)
        return np.unique(edge[self.incidents.speed_kmh[row] == 0])

    def slower(self, period: int, usual_s: Floats) -> Floats | None:
        """Each edge's live time over its usual one, if any differs. The slowest incident wins."""
        row, edge = self._in_force(period)
        is_open = self.incidents.speed_kmh[row] > 0
        row, edge = row[is_open], edge[is_open]
        time_s = usual_s.copy()
        time_s[edge[self.incidents.way_id[row] != 0]] = 0
        live_s = self.roads.edges.length_m[edge] * 3.6 / self.incidents.speed_kmh[row]
        np.maximum.at(time_s, edge, live_s.astype(time_s.dtype))
        ratio = np.divide(time_s, usual_s, out=np.ones_like(time_s), where=usual_s > 0)
        return ratio if (ratio != 1).any() else None

    def _in_force(self, period: int) -> tuple[Ints, Ints]:
        time_s, incidents = self._changes_s[period], self.incidents
        holds = ((incidents.from_s <= time_s) & (time_s < incidents.until_s))[self._row]
        return self._row[holds], self._edge[holds]


def edges_of_classes(roads: Roads, classes: Collection[str]) -> Ints:
    """The edges of some of `CLASSES`, which are as in OSRM's car profile."""
    if isinstance(classes, str) or {*classes} - {*CLASSES}:
        raise InputError(f"The classes that can be excluded are {', '.join(CLASSES)}.")
    segments, edges = roads.segments, roads.edges
    kinds = {"motorway": ["motorway", "motorway_link"], "ferry": ["ferry"]}
    wanted = {kind for name in classes for kind in kinds.get(name, ())}
    is_in = np.isin(
        segments.road_class, [n for n, name in enumerate(roads.names) if name in wanted]
    )
    is_in |= (segments.passage == Passage.FERRY) & ("ferry" in classes)
    is_in = is_in[edges.segment]
    if "toll" in classes:
        if "toll" not in (features := [*roads.profile.edge_features]):
            raise InputError(
                "This run's profile has no feature named toll, so none can be excluded."
            )
        is_in |= edges.features[:, features.index("toll")] > 0
    return np.flatnonzero(is_in)


def _edges_of(incidents: Incidents, roads: Roads) -> tuple[Ints, Ints]:
    """Pairs of an incident's row and an edge that it covers."""
    segments, by_way = roads.segments, np.flatnonzero(incidents.way_id)
    named = np.flatnonzero(np.isin(segments.way_id, incidents.way_id[by_way]))
    named = named[np.argsort(segments.way_id[named], kind="stable")]
    begin, end = (
        segments.way_id[named].searchsorted(incidents.way_id[by_way], side)
        for side in ("left", "right")
    )
    _check_covered(size := int((end - begin).sum()))
    rows = [by_way.repeat(end - begin)]
    found: list[Ints] = [named[ranges(begin, end - begin)]]
    every = np.ones(len(roads.edges.segment), np.bool_)
    for number, area in incidents.areas.items():
        inside = np.unique(
            segments.point_segment[_pieces_in(roads, area, incidents.radius_m[number], every)]
        )
        _check_covered(size := size + len(inside))
        rows.append(np.full(len(inside), number))
        found.append(inside)
    segment = np.concatenate(found)
    counts = segments.first_edge[segment + 1] - segments.first_edge[segment]
    row, edge = np.concatenate(rows).repeat(counts), ranges(segments.first_edge[segment], counts)
    fits = incidents.direction[row] != np.where(roads.edges.forward[edge], -1, 1)
    return row[fits], edge[fits]


def _check_covered(segments: int) -> None:
    if 2 * segments > MOST_COVERED:
        raise InputError(
            f"The closures and speeds cover over {MOST_COVERED:,} edges, counting each overlap. "
            "Leave out those that have ended."
        )


def _pieces_in(roads: Roads, area: shapely.Geometry, radius_m: float, every: Bools) -> Ints:
    import shapely

    outline = from_lon_lat(shapely.get_coordinates(shapely.segmentize(area, _SIDE_DEGREES)))
    if not math.isnan(radius_m):
        return pieces_within(roads, outline[0], radius_m, every)
    middle = from_lon_lat(shapely.get_coordinates(shapely.centroid(shapely.envelope(area))))[0]
    near = pieces_within(roads, middle, 1.01 * float(lengths(outline - middle).max()), every)
    ends = to_lon_lat(roads.segments.point[np.c_[near, near + 1].ravel()]).reshape(-1, 2, 2)
    shapely.prepare(area)
    return near[shapely.intersects(area, shapely.linestrings(ends))]
