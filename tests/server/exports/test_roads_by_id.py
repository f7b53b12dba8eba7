import itertools
import json
import re

import geopandas
import networkx as nx
import numpy as np
import osmnx
import pytest

from support.chosen_runs import run_on
from support.small_maps import STREET, build, grid, lat_lon, metres
from trodden.errors import InputError
from trodden.maps import open_map
from trodden_server.exports import export

ODD_NAMES = "<b>&amp;</b> \"x\" 'y'", "[1, 2]", "{'a': 1}", "北京路\nRua"


@pytest.fixture(scope="module")
def tangle():
    """A grid with all that makes a pair of nodes ambiguous, and a tail through 30, 31, 32, 33."""
    nodes, ways = grid(4)
    nodes |= {20: (-50, 60), 21: (-50, 140), 30: (800, 600), 31: (900, 650), 32: (1000, 600)}
    nodes |= {33: (1200, 600), 34: (1400, 600)}
    way_of = {tuple(members): way for way, (members, _) in ways.items()}
    ways[way_of[5, 6]] = [6, 5], STREET | {"oneway": "-1"}
    ways[100] = [1, 20, 21, 2], STREET  # Beside the way from 1 to 2
    ways[101] = [3, 4], {"highway": "primary"}  # On the nodes of another way
    ways[102] = [16, 30, 31, 32], STREET
    ways[103] = [32, 33, 34], STREET
    ways[104] = [13, 16], STREET | {"access": "private"}
    for way, name in enumerate(ODD_NAMES, 1):
        ways[way] = ways[way][0], ways[way][1] | {"name": name}
    banned = way_of[2, 6], [way_of[6, 10]], way_of[10, 11], {"restriction": "no_left_turn"}
    node_tags = {31: {"highway": "traffic_signals"}, 33: {"barrier": "bollard"}}
    compiled = build(nodes, ways, [banned], node_tags=node_tags)
    assert compiled.roads.edges.is_copy.any()
    return nodes, ways, run_on(compiled, streets={100: (0.7, -0.4), way_of[6, 7]: (-0.5, 0.9)})


def table(path, keys):
    rows = [line.split(",") for line in path.read_text().splitlines()]
    assert all(re.fullmatch(r"\d+(\.\d+)?", cell) for row in rows for cell in row)
    found = {tuple(map(int, row[:keys])): tuple(map(float, row[keys:])) for row in rows}
    assert len(found) == len(rows)
    return found


def test_osrm_tables_price_each_route_as_we_do_and_time_it_by_speed(tangle, tmp_path):
    nodes, _, run = tangle
    export(run, "osrm", tmp_path)
    segments, turns = table(tmp_path / "segments.csv", 2), table(tmp_path / "turns.csv", 3)
    node_at, scales = {place: node for node, place in nodes.items()}, []
    for start, end in itertools.permutations([1, 2, 7, 10, 13, 20], 2):
        route = run.planner.route(lat_lon(*nodes[start]), lat_lon(*nodes[end]))
        places = map(tuple, metres(route.lon_lat).round())
        path = [node for node, _ in itertools.groupby(node_at[place] for place in places)]
        length_m = np.linalg.norm(np.diff([nodes[node] for node in path], axis=0), axis=1)
        speed_kmh, rate = np.array([segments[pair] for pair in itertools.pairwise(path)]).T
        passed = [turns.get(key, (0, 0)) for key in zip(path, path[1:], path[2:], strict=False)]
        time_s, weight = np.reshape(passed, (-1, 2)).sum(axis=0)
        assert time_s + (3.6 * length_m / speed_kmh).sum() == pytest.approx(route.duration_s, 1e-3)
        # A route that ends at a corner of the grid pays in OSRM for going on round it.
        if end != 13:
            scales.append((weight + (length_m / rate).sum()) / route.cost_s)
    assert scales == pytest.approx([scales[0]] * len(scales), rel=0.01)


def test_osrm_gets_one_row_for_shared_nodes_and_pays_for_lights_between_junctions(tangle, tmp_path):
    export(tangle[2], "osrm", tmp_path)
    segments, turns = table(tmp_path / "segments.csv", 2), table(tmp_path / "turns.csv", 3)
    assert segments[3, 4][0] == 50
    assert segments[6, 5] == (0, 0) < segments[5, 6]
    # OSRM drops the turn at 32, so the light before it must be in the road's rate.
    assert turns[31, 32, 33] == (0, 0)
    assert segments[30, 31][1] < 0.99 * segments[32, 33][1]


def test_the_osrm_profile_lists_the_open_ways_and_the_barriers(tangle, tmp_path):
    _, ways, run = tangle
    export(run, "osrm", tmp_path)
    text = (tmp_path / "profile.lua").read_text()
    flags = {int(way): int(flag) for way, flag in re.findall(r"^\[(\d+)\]=(\d),", text, re.M)}
    assert flags == {way: 2 if "oneway" in ways[way][1] else 3 for way in ways if way != 104}
    assert re.findall(r"\[(\d+)\]=true", text) == ["33"]


def test_a_turn_too_dear_for_osrm_is_cut_and_reported(tmp_path):
    result = export(run_on(build(*grid(3), mode="truck"), {"turn.u_turn": 3.0}), "osrm", tmp_path)
    assert (
        3000 < max(weight for _, weight in table(tmp_path / "turns.csv", 3).values()) < 2**15 / 10
    )
    assert "were cut" in result.not_carried[-1]


def test_osmnx_routes_by_the_printed_lines_and_keeps_parallel_roads(tangle, tmp_path, monkeypatch):
    _, _, run = tangle
    monkeypatch.chdir(tmp_path)
    scope = {"start": 1, "end": 2}
    exec("\n".join(export(run, "osmnx", ".").commands), scope)
    graph, edges = scope["graph"], run.map.roads.edges
    assert scope["route"] == [1, 2]
    assert graph.number_of_edges() == (~edges.is_copy).sum()
    assert {key: data["osmid"] for key, data in graph[1][2].items()} == {0: 1, 1: 100}
    assert (graph.has_edge(5, 6), graph.has_edge(6, 5)) == (True, False)
    for name, values in ("cost_s", run.costs.edge_s), ("travel_time", edges.time_s):
        found = sorted(value for *_, value in graph.edges(data=name))
        assert found == pytest.approx(sorted(values[~edges.is_copy]), rel=1e-5)
    lit = graph[16][32][0]
    assert lit["weight"] > lit["cost_s"] + 1
    assert metres(lit["geometry"].coords).round().tolist()[1:3] == [[800, 600], [900, 650]]
    assert {name.strip() for *_, name in graph.edges(data="name") if name} == set(ODD_NAMES)
    assert len(osmnx.routing.route_to_gdf(graph, [1, 2, 3], weight="weight")) == 2


def test_geojson_has_each_direction_once_with_its_own_factor(tangle, tmp_path):
    _, _, run = tangle
    export(run, "geojson", tmp_path)
    roads = geopandas.read_file(tmp_path / "roads.geojson")
    assert len(roads) == (~run.map.roads.edges.is_copy).sum()
    assert set(roads["name"].dropna()) == set(ODD_NAMES)
    along, against = roads[roads["way_id"] == 100].itertuples()
    assert along.factor / against.factor == pytest.approx(np.exp(0.7 + 0.4), rel=1e-4)
    assert along.cost_s / against.cost_s == pytest.approx(np.exp(0.7 + 0.4), rel=1e-4)
    assert along.starting_cost_s == along.time_s == pytest.approx(along.length_m * 3.6 / 25, 1e-4)
    assert metres(against.geometry.coords).round().tolist()[:2] == [[0, 200], [-50, 140]]
    assert roads["factor"].min() < 1 < roads["factor"].max()
    assert np.ptp(np.log(roads["cost_s"] / roads["time_s"] / roads["factor"])) < 1e-3


def test_a_graph_with_no_osm_ids_goes_anywhere_but_to_osrm(tmp_path):
    graph = nx.MultiGraph()
    for name, place in {"a": (0, 0), "b": (200, 0), "c": (200, 200)}.items():
        graph.add_node(name, **dict(zip("yx", lat_lon(*place), strict=True)))
    graph.add_edges_from(["ab", "bc"], **STREET, name="bell\x07 half\ud800")
    run = run_on(open_map(graph))
    with pytest.raises(InputError, match="--map"):
        export(run, "osrm", tmp_path / "osrm")
    assert not (tmp_path / "osrm").exists()
    for engine in "geojson", "osmnx", "graphhopper", "brouter":
        export(run, engine, tmp_path / engine)
    features = json.loads((tmp_path / "geojson/roads.geojson").read_text())["features"]
    assert [feature["properties"]["way_id"] for feature in features] == [None] * 4
    assert nx.is_strongly_connected(osmnx.load_graphml(tmp_path / "osmnx/roads.graphml"))
