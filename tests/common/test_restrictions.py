"""Routes obey turn restrictions, as judged by code that shares nothing with the importer."""

import itertools
from collections import defaultdict

import networkx as nx
import numpy as np
import osmium
import pytest

from support.small_maps import build, grid
from trodden.irl.cost_model import LogLinearCostModel
from trodden.irl.costs import Costs
from trodden.maps import open_map
from trodden.roads.network import points_on_edges
from trodden.roads.snapping import snap


def nodes_of(roads, edge):
    segment = roads.edges.segment[edge]
    nodes = roads.segments.point_id[slice(*roads.segments.first_point[segment : segment + 2])]
    return (nodes if roads.edges.forward[edge] else nodes[::-1]).tolist()


def holds_any(path, parts):
    stretches = itertools.combinations(range(len(path) + 1), 2)
    return any(tuple(path[start:end]) in parts for start, end in stretches)


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_restrictions_via_ways_give_the_shortest_lawful_route(seed):
    rng, (nodes, ways) = np.random.default_rng(seed), grid(4)
    streets = nx.Graph((*pair, {"way": way}) for way, (pair, _) in ways.items())
    restrictions, banned = [], set()
    for _ in range(14):
        path = [int(rng.choice(list(nodes)))]
        while len(path) < rng.integers(4, 6) and (onward := set(streets[path[-1]]) - set(path)):
            path.append(int(rng.choice(sorted(onward))))
        if len(path) < 4:
            continue
        first, *vias, last = (streets[a][b]["way"] for a, b in itertools.pairwise(path))
        is_only = rng.random() < 0.15
        restrictions.append((first, vias, last, {"restriction": "only_x" if is_only else "no_x"}))
        if is_only:
            banned |= {
                (*path[:end], other)
                for end in range(2, len(path))
                for other in set(streets[path[end - 1]]) - {path[end]}
            }
        else:
            banned.add(tuple(path))
    compiled = build(nodes, ways, restrictions)
    roads = compiled.roads
    assert roads.edges.is_copy.any()

    def fewest_blocks(start):
        """Breadth first over the last four nodes passed, to each directed block."""
        blocks, seen, waiting = {start: 0}, {start}, [(start, 0)]
        for path, count in waiting:
            for onward in streets[path[-1]]:
                longer = (*path, onward)
                turns_back_at_a_bend = onward == path[-2] and streets.degree[path[-1]] == 2
                if turns_back_at_a_bend or holds_any(longer, banned):
                    continue
                blocks.setdefault(longer[-2:], count + 1)
                if longer[-4:] not in seen:
                    seen.add(longer[-4:])
                    waiting.append((longer[-4:], count + 1))
        return blocks

    router = compiled.router(
        Costs(np.ones(len(roads.edges.segment)), np.zeros(len(roads.turns.to_edge)))
    )
    block = [tuple(nodes_of(roads, edge)) for edge in range(len(roads.edges.segment))]
    originals = np.flatnonzero(~roads.edges.is_copy)
    middles = points_on_edges(roads.segments, roads.edges, originals, np.full(len(originals), 0.5))
    destinations = snap(roads, middles, np.ones(len(block), bool))
    for start in originals:
        origins = snap(
            roads,
            np.repeat(middles[originals == start], len(originals), 0),
            np.arange(len(block)) == start,
        )
        routes, expected = router.between(origins, destinations), fewest_blocks(block[start])
        for number, end in enumerate(originals):
            edges = routes.edge[routes.first[number] : routes.first[number + 1]]
            path = [block[start][0], *(block[edge][1] for edge in edges)]
            assert not holds_any(path, banned)
            best = min(expected.get(each, np.inf) for each in (block[end], block[end][::-1]))
            assert (len(edges) - 1 if len(edges) else np.inf) == best


def raw_rules(path):
    """From the OSM file alone: each way's allowed steps, and restrictions by way and node."""
    steps, rules = {}, defaultdict(list)
    for element in osmium.FileProcessor(str(path), osmium.osm.WAY | osmium.osm.RELATION):
        tags = element.tags
        if element.is_way() and any(
            key in tags for key in ("highway", "route", "man_made", "public_transport")
        ):
            along = set(itertools.pairwise(node.ref for node in element.nodes))
            against = {step[::-1] for step in along}
            implied = tags.get("junction") == "roundabout" or tags.get("highway") == "motorway"
            oneway = tags.get("oneway", "yes" if implied else "no")
            steps[element.id] = {"yes": along, "true": along, "1": along, "-1": against}.get(
                oneway, along | against
            )
        elif element.is_relation() and "restriction" in tags:
            member = {each.role: each.ref for each in element.members}
            rules[member.get("from"), member["via"]].append((tags["restriction"], member.get("to")))
    return steps, rules


def offences(roads, routes, steps, rules):
    """Counts wrong-way steps, forbidden turns, and the turns that a restriction had a say in."""
    way = roads.segments.way_id[roads.edges.segment].tolist()
    wrong_way = sum(
        not steps[way[edge]].issuperset(itertools.pairwise(nodes_of(roads, edge)))
        for edge in np.unique(routes.edge)
    )
    follows = np.ones(len(routes.edge), bool)
    follows[routes.first[:-1][routes.found]] = False
    pairs = np.unique(np.c_[np.roll(routes.edge, 1), routes.edge][follows], axis=0)
    forbidden = ruled = 0
    for before, after in pairs.tolist():
        coming, going = nodes_of(roads, before), nodes_of(roads, after)
        assert coming[-1] == going[0]
        for kind, to_way in rules.get((way[before], going[0]), []):
            is_named = way[after] == to_way
            if to_way == way[before]:
                is_named &= (going[1] == coming[-2]) == kind.endswith("u_turn")
            ruled += 1
            forbidden += is_named == kind.startswith("no_") and to_way is not None
    return wrong_way, forbidden, ruled


def test_random_car_routes_on_malta_break_no_rule_under_any_weights(shared):
    path, rng = shared / "data/maps/malta.osm.pbf", np.random.default_rng(0)
    steps, rules = raw_rules(path)

    def drive(mode, weight_sets):
        compiled, totals = open_map(path, mode), np.zeros(3, int)
        roads = compiled.roads
        for _ in range(weight_sets):
            weights = rng.normal(0, 1, len(roads.profile.weight_names))
            origins, destinations = (
                snap(
                    roads, roads.segments.point[rng.choice(len(roads.segments.point), 1000)], usable
                )
                for usable in (roads.edges.can_leave, roads.edges.can_arrive)
            )
            routes = compiled.router(LogLinearCostModel(roads).costs(weights)).between(
                origins, destinations
            )
            assert routes.found.mean() > 0.9
            totals += offences(roads, routes, steps, rules)
        return totals

    wrong_way, forbidden, ruled = drive("car", 3)
    assert (wrong_way, forbidden) == (0, 0)
    assert ruled > 130
    # Walkers are bound by neither, which shows that the check can fail.
    assert (drive("foot", 1) > 0).all()
