import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.small_maps import STREET, build, grid, lat_lon, metres, route
from trodden.errors import InputError
from trodden.irl.costs import Costs, starting_costs
from trodden.planner import Planner
from trodden.roads.network import end_points
from trodden.roads.pairs import random_pairs
from trodden.roads.snapping import Snaps
from trodden.roads.sphere import lengths
from trodden.routing.alternatives import distinct, perturbed_routers, through
from trodden.routing.shapes import trace


def random_map(rng, size):
    """One way per link, some one-way, with bans. Also the turns that OSM's rules allow on it."""
    nodes = {node: tuple(rng.uniform(0, 2000, 2)) for node in range(1, size + 1)}
    links = {tuple(sorted(rng.choice(size, 2, replace=False) + 1)) for _ in range(2 * size)}
    ways, way_of = {}, {}
    for way, (a, b) in enumerate(sorted(links), 1):
        oneway = rng.choice(["no", "no", "yes", "-1"])
        ways[way] = [a, b], STREET | {"oneway": oneway}
        way_of |= dict.fromkeys(
            {"no": [(a, b), (b, a)], "yes": [(a, b)], "-1": [(b, a)]}[oneway], way
        )
    restrictions, allowed = [], set()
    for came in way_of:
        exits = [goes for goes in way_of if goes[0] == came[1]]
        if exits and (luck := rng.random()) < 0.4:
            named = exits[rng.integers(len(exits))]
            kind = "only_" if luck < 0.15 else "no_"
            tags = {"restriction": kind + ("u_turn" if named == came[::-1] else "left_turn")}
            restrictions.append((way_of[came], came[1], way_of[named], tags))
            exits = [goes for goes in exits if (goes == named) == (kind == "only_")]
        is_junction = sum(came[1] in link for link in links) > 2
        allowed |= {
            (came, goes) for goes in exits if goes != came[::-1] or is_junction or len(exits) == 1
        }
    return build(nodes, ways, restrictions), allowed


def places(rng, pairs, edge_count):
    first = np.r_[0, np.cumsum(rng.integers(1, 4, pairs))]
    edge = rng.integers(edge_count, size=first[-1]).astype(np.int32)
    share = rng.integers(0, 5, first[-1]) / 4
    return Snaps(first, edge, share, np.zeros(first[-1]), np.zeros(first[-1], np.int64))


def rows(snaps, pair):
    span = slice(*snaps.first[pair : pair + 2])
    return list(zip(snaps.edge[span], snaps.share[span], strict=True))


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), size=st.integers(2, 40), dearest=st.sampled_from([2, 1000]))
def test_routes_equal_networkx_on_random_graphs_with_turn_restrictions(seed, size, dearest):
    rng = np.random.default_rng(seed)
    compiled, allowed = random_map(rng, size)
    segments, edges, turns = compiled.roads.segments, compiled.roads.edges, compiled.roads.turns
    tail, head = (
        segments.point_id[end] for end in end_points(segments, edges.segment, edges.forward)
    )
    link = list(zip(tail, head, strict=True))
    moves = list(zip(turns.from_edge, turns.to_edge, strict=True))
    assert {(link[a], link[b]) for a, b in moves} == allowed

    costs = Costs(
        1.0 * rng.integers(1, dearest, len(link)), 1.0 * rng.integers(0, dearest, len(moves))
    )
    graph = nx.DiGraph()
    for edge, cost in enumerate(costs.edge_s):
        graph.add_edge(("in", edge), ("out", edge), weight=cost)
    for (a, b), cost in zip(moves, costs.turn_s, strict=True):
        graph.add_edge(("out", a), ("in", b), weight=cost)
    origins, destinations = places(rng, 30, len(link)), places(rng, 30, len(link))
    # Alone, or in any lane beside other costs.
    sets = [Costs(*map(rng.permutation, costs)) for _ in range(rng.choice([1, 3, 8, 10]))]
    sets[lane := rng.integers(len(sets))] = costs
    routes = compiled.routers(sets)[lane].between(origins, destinations)

    for pair, cost in enumerate(routes.cost_s(costs)):
        options = []
        for (a, start), (b, end) in itertools.product(
            rows(origins, pair), rows(destinations, pair)
        ):
            if a == b and start <= end:
                options.append((end - start) * costs.edge_s[a])
            if nx.has_path(graph, ("out", a), ("in", b)):
                between = nx.dijkstra_path_length(graph, ("out", a), ("in", b))
                options.append((1 - start) * costs.edge_s[a] + between + end * costs.edge_s[b])
        assert routes.found[pair] == bool(options)
        if options:
            assert cost == pytest.approx(min(options))
            steps = slice(*routes.first[pair : pair + 2])
            path = routes.edge[steps]
            assert [moves[turn] for turn in routes.turn[steps][1:]] == list(
                itertools.pairwise(path)
            )
            assert (path[0], routes.start_share[pair]) in rows(origins, pair)
            assert (path[-1], routes.end_share[pair]) in rows(destinations, pair)


def test_ranking_by_segment_gives_the_same_routes_and_about_as_many_links(monkeypatch):
    nodes, ways = grid(16)
    rng = np.random.default_rng(0)
    ways = {way: each for way, each in ways.items() if rng.random() < 0.8}
    by_segment = build(nodes, ways, mode="bike")
    monkeypatch.setattr("trodden.routing.hierarchy.RANKED_BY_SEGMENT", ())
    by_edge = build(nodes, ways, mode="bike")
    assert not np.array_equal(by_segment.hierarchy.rank, by_edge.hierarchy.rank)
    assert len(by_segment.hierarchy.link_head) < 1.15 * len(by_edge.hierarchy.link_head)
    for ends in rng.uniform(0, 3000, (5, 2, 2)):
        assert route(by_segment, *ends).cost_s == pytest.approx(route(by_edge, *ends).cost_s)


def test_a_route_starts_and_ends_part_way_along_edges():
    found = route(build(*grid(2, 400)), (100, -30), (430, 250))
    assert metres(found.lon_lat) == pytest.approx(
        np.array([[100, 0], [400, 0], [400, 250]]), abs=0.2
    )
    assert (found.distance_m, found.duration_s) == pytest.approx((550, 550 / (25 / 3.6)), abs=0.1)


def test_going_back_along_a_one_way_loop_goes_all_the_way_round():
    nodes = {1: (0, 0), 2: (400, 0), 3: (400, 400), 4: (0, 400)}
    loop = build(nodes, {1: ([1, 2, 3, 4, 1], STREET | {"oneway": "yes"})})
    assert route(loop, (100, 0), (300, 0)).distance_m == pytest.approx(200, abs=0.1)
    assert route(loop, (300, 0), (100, 0)).distance_m == pytest.approx(1400, abs=0.1)


def test_a_pair_with_no_route_gets_a_reason():
    nodes = {1: (0, 0), 2: (200, 0), 3: (0, 900), 4: (200, 900)}
    islands = build(nodes, {1: ([1, 2], STREET), 2: ([3, 4], STREET)})
    assert route(islands, (50, 0), (50, 900)).reason == "no road joins the two points"
    far = route(islands, (50, 0), (5000, 0))
    assert far.reason.startswith("the destination is over 1000 m")
    assert far.feature("x") == {
        "type": "Feature",
        "geometry": None,
        "properties": {"id": "x", "reason": far.reason},
    }


def test_places_are_checked_and_no_pairs_give_no_routes(town):
    planner = Planner(town, starting_costs(town.roads))
    assert planner.routes([], []) == []
    with pytest.raises(InputError, match="not a place"):
        planner.route((-122.4, 37.8), (0, 0))
    with pytest.raises(InputError, match="2 origins but 1 destinations"):
        planner.routes([(0, 0), (1, 1)], [(0, 0)])


def test_huge_costs_are_bounded_before_the_kernel_and_nan_is_refused():
    compiled = build(*grid(4))
    edge_s, turn_s = starting_costs(compiled.roads)
    found = Planner(compiled, Costs(edge_s * 1e30, turn_s)).route(lat_lon(0, 0), lat_lon(600, 600))
    assert found.distance_m == pytest.approx(1200, abs=0.1)
    with pytest.raises(ValueError, match="zero or more"):
        compiled.router(Costs(edge_s * np.nan, turn_s))


def test_threads_give_the_same_routes_and_shapes_have_the_routes_lengths(town):
    ends = random_pairs(town.roads, 4100, np.random.default_rng(0))
    router = town.router(starting_costs(town.roads))
    routes = router.between(*ends, threads=3)
    np.testing.assert_equal(routes, router.between(*ends, threads=1))
    first, line = trace(town.roads, routes)[:2]
    drawn = [lengths(np.diff(line[a:b], axis=0)).sum() for a, b in itertools.pairwise(first)]
    assert drawn == pytest.approx(routes.total(town.roads.edges.length_m), abs=0.01)


def test_alternatives_are_the_distinct_offers_in_order(town):
    rng, costs = np.random.default_rng(0), starting_costs(town.roads)
    ends = random_pairs(town.roads, 50, rng)
    candidates = [router.between(*ends) for router in perturbed_routers(town, costs, 8, 0.3, rng)]
    found = distinct(candidates)

    def path(routes, index):
        return tuple(routes.edge[routes.first[index] : routes.first[index + 1]])

    for pair in range(50):
        kept = [path(found.routes, index) for index in range(*found.first[pair : pair + 2])]
        assert kept == list(dict.fromkeys(path(offer, pair) for offer in candidates))
    assert 50 < found.first[-1] < 50 * len(candidates)


def test_a_route_through_a_via_is_joined_up_and_costs_its_two_halves(town):
    rng, costs, turns = np.random.default_rng(0), starting_costs(town.roads), town.roads.turns
    origins, destinations = random_pairs(town.roads, 40, rng)
    usable = np.flatnonzero(town.roads.edges.can_arrive & town.roads.edges.can_leave)
    edge = rng.choice(usable, 40).astype(np.int32)
    vias = Snaps(np.arange(41), edge, rng.random(40), np.zeros(40), np.zeros(40, np.int64))
    router = town.router(costs)
    routes = through(router, origins, vias, destinations)
    halves = router.between(origins, vias), router.between(vias, destinations)
    assert routes.cost_s(costs) == pytest.approx(sum(half.cost_s(costs) for half in halves))
    step = np.flatnonzero(routes.turn >= 0)
    assert (turns.from_edge[routes.turn[step]] == routes.edge[step - 1]).all()
