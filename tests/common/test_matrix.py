"""A matrix has, cell for cell, the figures of the routes."""

import json
from datetime import UTC, datetime

import networkx as nx
import numpy as np
import pytest

from support.chosen_runs import run_on, timed_run_on
from support.small_maps import STREET, build, grid, lat_lon
from trodden.errors import InputError
from trodden.io.matrix_files import json_rows
from trodden.irl.costs import Costs, starting_costs
from trodden.maps import open_map
from trodden.planner import Planner
from trodden.roads.sphere import to_degrees
from trodden.routing import matrix as matrix_module
from trodden.routing import metric


def by_routes(planner, origins, destinations, time=None):
    pairs = np.repeat(origins, len(destinations), 0), np.tile(destinations, (len(origins), 1))
    routes = planner.routes(*pairs, time_s=planner.time_s(time))
    cells = [
        (np.nan,) * 2 if each.reason else (each.duration_s, each.distance_m) for each in routes
    ]
    return np.transpose(cells).reshape(2, len(origins), len(destinations))


def places_on(compiled, count, seed):
    """Some are on corners, some near them, and a few are the same."""
    rng = np.random.default_rng(seed)
    corners = np.column_stack(to_degrees(rng.choice(compiled.roads.segments.point, count)))
    places = corners + rng.normal(0, 1, (count, 2)) * rng.choice([0, 1e-4, 2e-3], (count, 1))
    return np.r_[places, places[:3], places[:3] + 5e-5]


@pytest.mark.parametrize("seed", range(3))
def test_cells_are_the_routes_in_a_town_at_any_hour(town, seed, monkeypatch):
    monkeypatch.setattr(matrix_module, "CELLS_AT_ONCE", 500)
    planner, time = timed_run_on(town).planner, datetime(2027, 1, 4, 8 * seed, tzinfo=UTC)
    origins, destinations = places_on(town, 40, seed), places_on(town, 15 + seed, seed)
    found = planner.matrix(origins, destinations, time=time)
    np.testing.assert_allclose(found, by_routes(planner, origins, destinations, time), atol=1e-6)
    assert not np.allclose(found.duration_s, planner.matrix(origins, destinations).duration_s)


def test_of_routes_that_cost_the_same_a_cell_has_the_one_that_a_query_finds(town):
    roads = town.roads
    planner = Planner(town, Costs(np.ones(len(roads.edges.time_s)), 0.0 * roads.turns.to_edge))
    places = places_on(town, 60, 0)
    np.testing.assert_allclose(
        planner.matrix(places), by_routes(planner, places, places), atol=1e-6
    )


def test_the_wide_origins_of_a_very_large_map_give_the_same_routes(town, monkeypatch):
    places = places_on(town, 20, 0)
    narrow = run_on(town).planner.matrix(places)
    monkeypatch.setattr(metric, "_NARROW_ORIGINS", 0)
    np.testing.assert_array_equal(run_on(town).planner.matrix(places), narrow)


def test_cells_are_the_routes_on_a_real_map_with_rules(shared):
    compiled = open_map(shared / "data/porto/roads.osm.pbf")
    planner, places = run_on(compiled).planner, places_on(compiled, 70, 0)
    np.testing.assert_allclose(
        planner.matrix(places), by_routes(planner, places, places), atol=1e-6
    )


def test_distances_agree_with_networkx_on_the_streets_as_they_were_drawn():
    (nodes, ways), rng = grid(6), np.random.default_rng(0)
    nodes = {node: place + rng.uniform(-40, 40, 2) for node, place in nodes.items()}
    graph = nx.DiGraph()
    for way, ((a, b), tags) in ways.items():
        is_one_way = way % 7 == 0
        ways[way] = [a, b], tags | {"oneway": "yes" if is_one_way else "no"}
        length_m = np.hypot(*(nodes[a] - nodes[b]))
        graph.add_weighted_edges_from([(a, b, length_m), (b, a, length_m)][: 2 - is_one_way])
    compiled = build(nodes, ways)
    costs = Costs(compiled.roads.edges.length_m, 0.0 * compiled.roads.turns.to_edge)
    found = Planner(compiled, costs).matrix([lat_lon(*place) for place in nodes.values()])
    expected = nx.floyd_warshall_numpy(graph, [*nodes])
    np.testing.assert_allclose(found.distance_m, expected, atol=0.3)


def test_islands_and_points_off_the_map_have_what_their_routes_have():
    nodes, ways = grid(3)
    compiled = build(nodes | {90: (0, 1000), 91: (300, 1000)}, ways | {90: ([90, 91], STREET)})
    planner = Planner(compiled, starting_costs(compiled.roads))
    places = [lat_lon(*place) for place in ((9, 0), (300, 400), (10, 990), (200, 990), (0, 9000))]
    found = planner.matrix(places)
    np.testing.assert_allclose(found, by_routes(planner, places, places), atol=1e-6)
    assert found.distance_m[2, 3] == pytest.approx(190, abs=0.1)
    assert np.isnan(found.distance_m).sum() == 17


def test_an_empty_matrix_has_its_shape_and_an_immense_one_is_refused(town):
    planner, places = run_on(town).planner, places_on(town, 3, 0)
    assert planner.matrix([], places).duration_s.shape == (0, 9)
    assert planner.matrix(places, []).duration_s.shape == (9, 0)
    with pytest.raises(InputError, match="100,000,000 cells"):
        planner.matrix(np.zeros((10_001, 2)))


def test_tenths_are_written_as_json_reads_them():
    rng = np.random.default_rng(0)
    tenths = np.floor(10 ** rng.uniform(-1, 15, (40, 30)))
    tenths[0, :8] = 0, 9, 10, 99, 100, 999, 1000, np.nan
    for part in (tenths, tenths[:1, :1], tenths[:2, 7:8]):
        read = np.array(json.loads(b"[%b]" % json_rows(part.copy())), float)
        np.testing.assert_array_equal(read, part / 10)
