"""Cut an extract's ways into segments and edges."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trodden.arrays import Bools, Floats, Ints, offsets, ranges
from trodden.roads.layers import LayerMissesMapError
from trodden.roads.network import (
    Edges,
    Passage,
    Roads,
    Segments,
    Turns,
    end_points,
    points_along,
    segment_lengths_m,
)
from trodden.roads.osm.extract import DEGREES_PER_UNIT, Extract
from trodden.roads.osm.restrictions import unfold
from trodden.roads.osm.tags import Control
from trodden.roads.reach import joined_to, reach_of_main_networks
from trodden.roads.restrictions import ACCESS_ONLY, FREE, Restrictions, Rule
from trodden.roads.snapping import build_boxes
from trodden.roads.sphere import lengths, to_space
from trodden.roads.turns import EdgeFacts, build_turns

if TYPE_CHECKING:
    from trodden.roads.layers.way_columns import WayColumns

STRETCH_M = 800.0
SHORTEST_EDGE_M = 0.01


def build_roads(
    extract: Extract, elevation: Sequence[Path] = (), columns: WayColumns | None = None
) -> Roads:
    """The network of an extract that has at least one usable way."""
    names = {"": 0}
    segments, run, control = _cut_ways(extract, names)
    kinds = 2 * np.array(extract.run_kind)[run, None] + [0, 1]
    segment, backward = np.nonzero(np.array([travel.allowed for travel in extract.travel])[kinds])
    kind = kinds[segment, backward]
    length_m = np.maximum(segment_lengths_m(segments), SHORTEST_EDGE_M)
    rank = np.array([travel.rank for travel in extract.travel], np.int32)[kind]
    rules = {FREE: 0, ACCESS_ONLY: 1}
    # A map that lists no closed rule spares its first query a search for what that cuts off.
    of_travel = (each.rule if each.allowed else FREE for each in extract.travel)
    rule = np.array([rules.setdefault(each, len(rules)) for each in of_travel], np.int32)
    facts = EdgeFacts(segment, backward == 0, length_m[segment], rank, rule[kind])
    time_s = _times_s(extract, run, length_m, segment, kind)
    features = np.array([travel.features for travel in extract.travel], dtype=np.float32)[kind]
    unless_missed = suppress(*[LayerMissesMapError] * extract.is_part)
    if elevation:
        is_level = np.array([travel.is_level for travel in extract.travel])[kinds[:, 0]]
        with unless_missed:
            time_s += _add_slopes(extract, segments, facts, is_level, elevation, features)
    for position, feature in enumerate(extract.profile.edge_features.values()):
        if feature.column and columns:
            with unless_missed:
                features[:, position] = columns.values(feature, segments.way_id)[segment]

    turns, ruled = build_turns(extract, segments, facts, control)
    edge, is_copy, turns, ruled = _with_copies(extract, segments, facts, turns, ruled)
    leads_on, can_pass = reach_of_main_networks(len(edge), turns.from_edge, turns.to_edge)
    is_street = segments.passage[segment[edge]] == Passage.STREET
    restrictions = _restrictions(facts.rule[edge], is_street, turns, ruled, rules)
    features = features[edge]  # The largest array of all, so the first form of it goes now.
    edges = Edges(
        segment=segment[edge].astype(np.int32),
        forward=facts.forward[edge],
        length_m=facts.length_m[edge],
        time_s=time_s[edge],
        features=features,
        stretch=_stretches(segments, facts)[edge],
        is_copy=is_copy,
        can_leave=leads_on & is_street & ~is_copy,
        can_arrive=can_pass & is_street,
        can_pass=can_pass,
    )
    segments = segments._replace(first_edge=offsets(np.bincount(edges.segment)).astype(np.int32))
    parts = segments, edges, turns, build_boxes(segments), list(names)
    return Roads(extract.profile, *parts, rules=tuple(rules), restrictions=restrictions)


def _restrictions(
    edge_rule: Ints,
    is_street: Bools,
    turns: Turns,
    ruled: list[tuple[int, Rule]],
    rules: dict[Rule, int],
) -> Restrictions:
    """`rules` gains those of turns. Whoever takes a ferry or a bus has business at its terminal."""
    is_access_only = edge_rule == rules[ACCESS_ONLY]
    if is_access_only.any() and not is_street.all():
        edge_rule[joined_to(is_access_only, ~is_street, turns.from_edge, turns.to_edge)] = 0
    edge = np.flatnonzero(edge_rule).astype(np.int32)
    rows = [(turn, rules.setdefault(rule, len(rules))) for turn, rule in ruled]
    return Restrictions(edge, edge_rule[edge], *np.array(rows, np.int32).reshape(-1, 2).T.copy())


def _cut_ways(extract: Extract, names: dict[str, int]) -> tuple[Segments, Ints, Ints]:
    """Cut at shared nodes, barriers and gates. Also gives segments' runs and points' controls."""
    point_id, run_first = np.array(extract.point_id), np.array(extract.run_first_point)
    ids, node, uses = np.unique(point_id, return_inverse=True, return_counts=True)
    node_control = extract.controls_at(ids)
    is_cut = (uses > 1) | (node_control & (Control.BARRIER | Control.JUNCTION) > 0)
    is_cut = (is_cut | np.isin(ids, list(extract.gates)))[node]
    is_cut[run_first[:-1]] = is_cut[run_first[1:] - 1] = True
    cuts = np.flatnonzero(is_cut)
    begins = ~np.isin(cuts[:-1], run_first - 1)
    start, counts = cuts[:-1][begins], np.diff(cuts)[begins] + 1
    run = np.searchsorted(run_first, start, side="right") - 1

    def numbered(texts: list[str]) -> Ints:
        return np.array([names.setdefault(text, len(names)) for text in texts], np.int32)

    source, first_point = ranges(start, counts), offsets(counts)
    lat, lon = (np.array(units) * DEGREES_PER_UNIT for units in (extract.point_y, extract.point_x))
    point = to_space(lat[source], lon[source])
    step_m = np.concatenate([[0.0], lengths(np.diff(point, axis=0))])
    step_m[first_point[:-1]] = 0.0
    kind, travels = np.array(extract.run_kind)[run], extract.travel[::2]
    segments = Segments(
        first_point=first_point,
        first_edge=np.empty(0, np.int32),  # Known once the restrictions have made their copies
        way_id=np.array(extract.run_way_id)[run],
        name=numbered(extract.run_name)[run],
        road_class=numbered([travel.road_class for travel in travels])[kind],
        passage=np.array([travel.passage for travel in travels], np.int8)[kind],
        point=point,
        point_id=point_id[source],
        point_segment=np.repeat(np.arange(len(start), dtype=np.int32), counts),
        point_along_m=np.cumsum(step_m),
    )
    return segments, run, node_control[node[source]]


def _times_s(extract: Extract, run: Ints, length_m: Floats, segment: Ints, kind: Ints) -> Floats:
    """Of each edge, by its speed or by its share of a run that keeps to a timetable."""
    timetabled = (extract.times_s() / np.bincount(run, length_m))[run][segment]
    by_speed = 3.6 / np.array([travel.speed_kmh for travel in extract.travel])[kind]
    return np.asarray(length_m[segment] * np.where(np.isnan(timetabled), by_speed, timetabled))


def _add_slopes(
    extract: Extract,
    segments: Segments,
    facts: EdgeFacts,
    is_level: Bools,
    elevation: Sequence[Path],
    features: Floats,
) -> Floats:
    """Fill in the features of slope, and give the time that climbing adds to each edge."""
    from trodden.roads.layers.elevation import find_slopes  # GDAL is slow to load.

    slopes = find_slopes(segments, is_level, elevation)
    segment, side = facts.segment, np.where(facts.forward, 0, 1)
    is_street = segments.passage[segment] == Passage.STREET
    measures = {
        "climb": slopes.climb[segment, side] * is_street,
        "descent": slopes.climb[segment, 1 - side] * is_street,
        "steep": slopes.steep[segment, side] * is_street,
    }
    for position, feature in enumerate(extract.profile.edge_features.values()):
        if feature.slope:
            features[:, position] = measures[feature.slope] / feature.over
    return np.asarray(extract.profile.climb_s_per_m * measures["climb"] * facts.length_m)


def _with_copies(
    extract: Extract,
    segments: Segments,
    facts: EdgeFacts,
    turns: Turns,
    ruled: list[tuple[int, Rule]],
) -> tuple[Ints, Bools, Turns, list[tuple[int, Rule]]]:
    """For the final edges, in order of segment: the original of each, and whether it is a copy."""
    graph = unfold(extract.restrictions, turns, segments.way_id[facts.segment], facts.segment)
    order = np.argsort(graph.original, kind="stable")
    number = np.argsort(order).astype(np.int32)
    from_edge, to_edge = number[graph.from_edge], number[graph.to_edge]
    rows = np.argsort(from_edge, kind="stable")
    first_out = offsets(np.bincount(from_edge, minlength=len(order)))
    turns = Turns(first_out, from_edge[rows], to_edge[rows], turns.features[graph.turn[rows]])
    of_turn = defaultdict(list)
    for turn, rule in ruled:
        of_turn[turn].append(rule)
    heirs = np.flatnonzero(np.isin(graph.turn, list(of_turn))).tolist()
    ruled = graph.ruled + [(turn, rule) for turn in heirs for rule in of_turn[graph.turn[turn]]]
    place = np.empty_like(rows)
    place[rows] = np.arange(len(rows))
    ruled = [(int(place[turn]), rule) for turn, rule in ruled]
    return graph.original[order], order >= len(facts.segment), turns, ruled


def _stretches(segments: Segments, facts: EdgeFacts) -> Ints:
    """Number the groups of edges that share a street, a direction along it and a cell of space."""
    name = segments.name[facts.segment]
    street = np.where(name > 0, name.astype(np.int64) + 2**62, segments.way_id[facts.segment])
    street = np.unique(street, return_inverse=True)[1]
    tail, head = end_points(segments, facts.segment, facts.forward)
    heading = segments.point[head] - segments.point[tail]
    # The street's first edge says which of its two directions is which.
    reference = heading[np.unique(street, return_index=True)[1]][street]
    is_with = np.einsum("ij,ij->i", heading, reference) > 0
    cell = points_along(segments, facts.segment, facts.length_m / 2) // STRETCH_M
    cell_number = np.ravel_multi_index(tuple((cell + 2**13).astype(np.int64).T), (2**14,) * 3)
    cell_number = np.unique(cell_number, return_inverse=True)[1]
    key = (2 * street + is_with) * (cell_number.max() + 1) + cell_number
    return np.asarray(np.unique(key, return_inverse=True)[1], dtype=np.int32)
