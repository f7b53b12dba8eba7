"""The road network as plain arrays.

A *segment* is a piece of an OSM way between two junctions. An *edge* is a segment travelled in one
allowed direction. A *turn* is an allowed move from one edge onto the next. Routing runs on the
graph whose nodes are edges and whose arcs are turns, so turns can cost time or be forbidden.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.roads.profile import Profile
from trodden.roads.restrictions import Restrictions, Rule
from trodden.roads.sphere import to_degrees

ATTRIBUTION = "\N{COPYRIGHT SIGN} OpenStreetMap contributors, ODbL"
# A connected part with fewer edges, unless it is the largest, is a scrap or a small island.
MAIN_NETWORK_EDGES = 400
# Nodes and ways that a graph gives no number get ids from here up.
FIRST_MADE_UP_ID = 1 << 61


class Passage(IntEnum):
    """How a segment is travelled. Routes start and end only on streets, which include paths."""

    STREET = 0
    FERRY = 1
    TO_STOP = 2
    WAIT = 3
    RIDE = 4
    GET_OFF = 5


class Segments(NamedTuple):
    """Segment s has the points `first_point[s]` up to `first_point[s + 1]`, ends included."""

    first_point: Ints
    first_edge: Ints  # Its edges are `first_edge[s]` up to `first_edge[s + 1]`
    way_id: Ints
    name: Ints  # In `Roads.names`, where 0 is no name. That of a wait is its stop's
    road_class: Ints  # In `Roads.names` too. That of a ride is its kind of vehicle
    passage: Ints
    point: Floats  # (points, 3), see `sphere`
    point_id: Ints
    point_segment: Ints
    point_along_m: Floats  # Rises over all segments in turn, and stands still between two


class Edges(NamedTuple):
    """One row per edge."""

    segment: Ints
    forward: Bools
    length_m: Floats
    time_s: Floats
    features: Floats  # (edges, the profile's edge features)
    stretch: Ints  # Edges of one street, in one direction, within about 800 m
    is_copy: Bools  # See `osm.restrictions`
    can_leave: Bools  # A street that leads to a main network, so a route may start here
    can_arrive: Bools
    can_pass: Bools  # Can be reached from a main network


class Turns(NamedTuple):
    """The turns out of edge e are `first_out[e]` up to `first_out[e + 1]`."""

    first_out: Ints
    from_edge: Ints
    to_edge: Ints
    features: Ints  # (turns, the profile's turn features), each 0 or 1


class BoxTree(NamedTuple):
    """Bounding boxes over the straight pieces of all segments; box b holds 2b and 2b + 1."""

    piece: Ints  # The first point of each piece, with close pieces side by side
    low: Floats  # (boxes, 3)
    high: Floats


class TurnTimes(NamedTuple):
    """For each turn feature: the time that it takes, and that plus the starting dislike of it."""

    delay_s: Floats
    penalty_s: Floats


@dataclass(frozen=True)
class Roads:
    """The network of one mode. It is at free flow, unless a run has given it learned times."""

    profile: Profile
    segments: Segments
    edges: Edges
    turns: Turns
    boxes: BoxTree
    names: list[str]
    turn_times: TurnTimes | None = None  # At free flow, turns take no time
    rules: tuple[Rule, ...] = ()
    restrictions: Restrictions = field(default_factory=Restrictions)
    # Edges that are closed for now, whatever their rules say. This is never stored.
    closed: Ints = field(default_factory=lambda: np.empty(0, np.int64))


def is_osm_id(ids: Ints) -> Bools:
    """False for the ids that were made up for a graph or for transit lines."""
    return (ids > 0) & (ids < FIRST_MADE_UP_ID)


def place_on(roads: Roads) -> tuple[float, float]:
    """The latitude and longitude of a point on some road, to stand for the whole map."""
    lat, lon = to_degrees(roads.segments.point[len(roads.segments.point) // 2])
    return float(lat), float(lon)


def segment_lengths_m(segments: Segments) -> Floats:
    """The length of each segment."""
    first = segments.first_point
    return segments.point_along_m[first[1:] - 1] - segments.point_along_m[first[:-1]]


def points_along(segments: Segments, segment: Ints, distance_m: Floats) -> Floats:
    """The places at given distances from the first points of given segments, shape (n, 3)."""
    along_m = segments.point_along_m
    first, last = segments.first_point[segment], segments.first_point[segment + 1] - 1
    wanted_m = along_m[first] + distance_m
    start = np.clip(np.searchsorted(along_m, wanted_m, side="right") - 1, first, last - 1)
    share = (wanted_m - along_m[start]) / np.maximum(along_m[start + 1] - along_m[start], 1e-9)
    step = segments.point[start + 1] - segments.point[start]
    return np.asarray(segments.point[start] + np.clip(share, 0, 1)[:, None] * step)


def points_on_edges(segments: Segments, edges: Edges, edge: Ints, share: Floats) -> Floats:
    """The places at given shares of the way along given edges, shape (n, 3)."""
    from_first_point = np.where(edges.forward[edge], share, 1 - share)
    return points_along(segments, edges.segment[edge], from_first_point * edges.length_m[edge])


def end_points(segments: Segments, segment: Ints, forward: Bools) -> tuple[Ints, Ints]:
    """The indices of the points at which segments are entered and left."""
    first, last = segments.first_point[segment], segments.first_point[segment + 1] - 1
    return np.where(forward, first, last), np.where(forward, last, first)
