import itertools
import random
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from support.chosen_runs import run_on
from trodden.errors import InputError
from trodden.irl.costs import Costs
from trodden_client.irl.mirror_score import MirrorScorer
from trodden_client.tracks.people import read_people
from trodden_sim import Config, GraphMap
from trodden_sim.account import marks_of
from trodden_sim.population import read_trips

KINDS = nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph


def lattice(kind, seed=0):
    """With tags that would close it to cars, and with some edges one-way or doubled."""
    rng, graph = random.Random(seed), kind()
    for row, column in itertools.product(range(6), repeat=2):
        graph.add_node(f"{row}-{column}", lat=50 + 0.003 * row, lon=8 + 0.004 * column)
    for ends in nx.grid_2d_graph(6, 6).to_directed().edges:
        for _ in range(rng.choice([0, 1, 1, 1, 1, 2])):
            data = {"travel_time": rng.uniform(20, 200), "shade": rng.random(), "access": "no"}
            graph.add_edge(*("{}-{}".format(*end) for end in ends), **data)
    return graph


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_routes_cost_what_networkx_finds_under_the_same_costs(kind, seed):
    graph = lattice(kind, seed)
    own = GraphMap(graph)
    run = run_on(own.map, {"edge.shade": 1.0})
    run = replace(run, costs_by_context=[Costs(run.costs.edge_s, 0 * run.costs.turn_s)])
    costs = own.edge_costs(run)
    assert costs.keys() == set(graph.edges)
    factors = [np.log(costs[key] / data["travel_time"]) for key, data in graph.edges.items()]
    assert np.corrcoef(factors, [data["shade"] for data in graph.edges.values()])[0, 1] > 0.9999

    nx.set_edge_attributes(graph, costs, "cost")
    for origin in [*graph][::5]:
        least = nx.single_source_dijkstra_path_length(graph, origin, weight="cost")
        for destination in graph:
            nodes = own.route(run, origin, destination)
            if destination not in least:
                assert nodes is None
                continue
            assert (nodes[0], nodes[-1]) == (origin, destination)
            assert nx.path_weight(graph, nodes, "cost") == pytest.approx(least[destination], abs=1)


def test_the_track_of_a_route_mirrors_that_route():
    own = GraphMap(graph := lattice(nx.Graph))
    routes = [nx.shortest_path(graph, "0-0", end, weight="travel_time") for end in ("5-5", "2-5")]
    (trips,) = read_trips(own.tracks({"a": routes}), own.map.roads, Config())
    run = run_on(own.map, {})
    router = own.map.router(Costs(run.costs.edge_s, 0 * run.costs.turn_s))
    found = router.between(*trips.ends(own.map.roads))
    assert MirrorScorer(own.map.roads, trips).scores(found, np.arange(2)).min() > 0.95


def test_people_who_take_the_same_route_are_not_taken_for_one():
    own = GraphMap(graph := lattice(nx.Graph))
    tracks = own.tracks(dict.fromkeys(range(30), (nx.shortest_path(graph, "0-0", "5-5"),)))
    marks = np.concatenate(marks_of(read_people(tracks)))
    assert len(set(marks)) == len(marks)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda graph: GraphMap(None), "a networkx graph"),
        (lambda graph: GraphMap(nx.path_graph(3)), "Node 0 has no place"),
        (lambda graph: GraphMap(graph, ["slope"]), "No edge of the graph has the attribute"),
        (lambda graph: GraphMap(graph, ["access"]), "has access 'no'"),
        (lambda graph: GraphMap(graph, []), "numeric edge attributes"),
        (lambda graph: GraphMap(graph).tracks({"a": [["0-0", "5-5"]]}), "no such edge"),
        (lambda graph: GraphMap(graph).tracks({"a": [["0-0", "x"]]}), "no node 'x'"),
        (lambda graph: GraphMap(graph).tracks({"a": ["0-0", "0-1"]}), "a list of two nodes"),
        (lambda graph: GraphMap(graph).tracks({}), "no routes"),
        (
            lambda graph: GraphMap(graph).edge_costs(
                run_on(GraphMap(lattice(nx.Graph, 1)).map, {})
            ),
            "not trained on this graph",
        ),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt(lattice(nx.Graph))
