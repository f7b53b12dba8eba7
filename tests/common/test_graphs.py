from itertools import pairwise

import networkx as nx
import numpy as np
import osmium
import osmnx as ox
import pytest
from shapely import LineString

from trodden.errors import InputError
from trodden.irl.costs import Costs
from trodden.maps import open_map
from trodden.planner import Planner
from trodden.roads.osm import graphml
from trodden.roads.osm.graphs import graph_nodes, graph_ways, read_graphml

#  10  9---8        6 is a signal. 1-2-3 is two ways, and 3-5-6 is one-way.
#    \ |   |        6-7-1 is drawn against its traffic, and 6-8-9-6 is a loop.
#      6---+
#    7   5
#  1---2---3---4
PLACES = {1: (0, 0), 2: (-1, 2), 3: (0, 4), 4: (0, 6), 5: (2, 4), 6: (3, 2), 7: (2, 0)}
PLACES |= {8: (5, 4), 9: (5, 2), 10: (4, 0), 11: (0, -2)}
PLACES = {node: (round(45 + y / 1e3, 6), round(9 + x / 1e3, 6)) for node, (y, x) in PLACES.items()}
WAYS = {
    21: ([1, 2], {"highway": "residential", "maxspeed": "25 mph", "access": "destination"}),
    22: ([2, 3], {"highway": "service", "maxspeed": "30", "access": "private"}),
    23: ([4, 3], {"highway": "primary", "name": "St John's Way"}),
    24: ([3, 5, 6], {"highway": "primary", "oneway": "yes"}),
    25: ([1, 7, 6], {"highway": "primary", "oneway": "-1"}),
    26: ([6, 8, 9, 6], {"highway": "residential"}),
    27: ([6, 10], {"highway": "residential"}),
    28: ([1, 11], {"highway": "residential"}),
}


def tag_lines(tags):
    return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())


@pytest.fixture
def osm(tmp_path):
    lines = [
        f'<node id="{node}" lat="{lat}" lon="{lon}">'
        f"{tag_lines({'highway': 'traffic_signals'} if node == 6 else {})}</node>"
        for node, (lat, lon) in PLACES.items()
    ]
    for way, (nodes, tags) in WAYS.items():
        refs = "".join(f'<nd ref="{node}"/>' for node in nodes)
        lines.append(f'<way id="{way}">{refs}{tag_lines(tags)}</way>')
    (tmp_path / "map.osm").write_text(f'<osm version="0.6">{"".join(lines)}</osm>')
    return tmp_path / "map.osm"


def moves(ways):
    """Each step that may be taken, between nodes known by their places."""
    node_at = {place: node for node, place in PLACES.items()}
    steps = []
    for way in ways:
        nodes = [node_at[round(lat, 6), round(lon, 6)] for _, lat, lon in way.points]
        steps += pairwise(nodes)
        if way.tags.get("oneway") != "yes":
            steps += pairwise(nodes[::-1])
    return sorted(steps)


def legal_moves(*, walking=False):
    steps = []
    for nodes, tags in WAYS.values():
        for line, against in (nodes, "-1"), (nodes[::-1], "yes"):
            if walking or tags.get("oneway") != against:
                steps += pairwise(line)
    return sorted(steps)


def street(kind=nx.DiGraph, **attributes):
    graph = kind()
    graph.add_node("a", lon=9.0, lat=45.0)
    graph.add_node("b", lon=9.01, lat=45.0)
    graph.add_edge("a", "b", **attributes)
    return graph


@pytest.mark.parametrize("simplify", [True, False], ids=["simplified", "whole"])
@pytest.mark.parametrize("saved", [False, True], ids=["object", "graphml"])
@pytest.mark.parametrize(
    "change",
    [lambda graph: graph, ox.project_graph, ox.convert.to_undirected],
    ids=["plain", "projected", "undirected"],
)
def test_osmnx_graphs_allow_the_moves_of_their_map(osm, tmp_path, simplify, saved, change):
    graph = change(ox.graph_from_xml(osm, simplify=simplify))
    if saved:
        ox.save_graphml(graph, tmp_path / "map.graphml")
        graph = read_graphml(tmp_path / "map.graphml")
    ways = list(graph_ways(graph))
    assert moves(ways) == legal_moves()
    assert len(ways) == (7 if simplify else 12)
    assert graph_nodes(graph) == {6: {"highway": "traffic_signals"}}
    (named,) = [way for way in ways if way.id == 23]
    assert named.tags == WAYS[23][1] | {"oneway": "no"}
    assert [point[0] for point in named.points] == [4, 3]
    points = {point for way in ways for point in way.points}
    assert len({point[0] for point in points}) == len(points) == len(PLACES)
    assert all(0 < point[0] < 2**62 for point in points)
    joined = {"highway": "service", "maxspeed": "30", "access": "private", "oneway": "no"}
    assert [way.tags for way in ways if way.id in (21, 22)][-1] == joined


def test_a_walk_network_is_two_way(osm):
    graph = ox.graph_from_xml(osm, bidirectional=True)
    assert moves(graph_ways(graph)) == legal_moves(walking=True)


def test_a_graph_with_one_arc_for_every_way_keeps_its_two_way_streets(osm, monkeypatch):
    monkeypatch.setattr(ox.settings, "all_oneway", True)
    assert moves(graph_ways(ox.graph_from_xml(osm, simplify=False))) == legal_moves()


def test_an_arc_whose_twin_was_removed_is_one_way_and_its_sides_follow_it(osm):
    graph = ox.graph_from_xml(osm)
    graph.remove_edge(4, 3)
    graph.edges[3, 4, 0]["maxspeed:backward"] = "20"
    (way,) = [way for way in graph_ways(graph) if way.id == 23]
    assert [point[0] for point in way.points] == [3, 4]
    assert (way.tags["oneway"], way.tags["maxspeed:forward"]) == ("yes", "20")


@pytest.mark.parametrize(
    ("attributes", "tags"),
    [
        ({"access": ["yes", "no", "destination"]}, {"access": "no"}),
        ({"hgv": "['delivery', nan, np.str_('agricultural')]"}, {"hgv": "agricultural"}),
        ({"osmid": [1, 2], "access": "no", "bicycle": "yes"}, {"access": "no"}),
        ({"osmid": [1, 2], "access": "no", "hgv": "delivery"}, {"access": "no"}),
        ({"osmid": [1, 2], "oneway:bicycle": "no"}, {}),
        ({"osmid": 1, "access": "no", "foot": "yes"}, {"access": "no", "foot": "yes"}),
        ({"highway": ["primary", "steps", "footway"]}, {"highway": "steps"}),
        ({"highway": ["primary", "construction"]}, {"highway": "construction"}),
        ({"highway": ["motorway", "road"]}, {"foot": "no", "bicycle": "no"}),
        ({"maxheight": ["4", "12'6\"", "default"]}, {"maxheight": "12'6\""}),
        ({"maxweight": ["12", "7500 kg"]}, {"maxweight": "7500 kg"}),
        (
            {"reversed": [True, False], "hgv:forward": "no"},
            {"hgv:forward": "no", "hgv:backward": "no"},
        ),
        (
            {"lit": np.True_, "toll": False, "lanes": 2.0},
            {"lit": "yes", "toll": "no", "lanes": "2"},
        ),
        ({"name": "[no name]", "ref": np.nan, "geometry": np.nan}, {"name": "[no name]"}),
    ],
)
def test_attributes_become_tags_that_open_no_closed_road(attributes, tags):
    (way,) = graph_ways(street(oneway=True, **attributes))
    assert way.tags == {"highway": "road", "oneway": "yes"} | tags


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_plain_graphs_keep_their_ids_when_edited_or_saved(kind, tmp_path):
    graph = street(kind, weight=1)
    graph.add_edge("b", "a", weight=2)
    graph.nodes["b"]["barrier"] = "bollard"
    way = next(graph_ways(graph))
    assert way.tags == {"highway": "road", "oneway": "no"}
    assert graph_nodes(graph) == {way.points[1][0]: {"barrier": "bollard"}}

    edited = kind()
    edited.add_nodes_from([0, -4, (1, 2), 2**70], lon=9.0, lat=45.1)
    edited.update(graph)
    edited.add_edges_from([(0, -4), ((1, 2), 2**70)])
    nx.write_graphml(edited, tmp_path / "plain.graphml")
    ways = list(graph_ways(read_graphml(tmp_path / "plain.graphml")))
    assert way in ways
    assert sorted(ways) == sorted(graph_ways(edited))
    assert all(0 < point[0] < 2**62 for way in ways for point in way.points)


def test_opposite_arcs_that_differ_are_two_one_way_streets():
    graph = street()
    graph.add_edge("b", "a", access="no")
    assert [(way.tags["oneway"], way.tags.get("access")) for way in graph_ways(graph)] == [
        ("yes", None),
        ("yes", "no"),
    ]


def test_geometry_drawn_backwards_is_turned_unless_it_alone_gives_the_direction():
    line = LineString([(9.01, 45), (9.007, 45.1), (9.003, 45.1), (9, 45)])
    for kind, lons in (nx.DiGraph, [9, 9.003, 9.007, 9.01]), (nx.Graph, [9.01, 9.007, 9.003, 9]):
        (way,) = graph_ways(street(kind, geometry=line, oneway="yes"))
        assert [point[2] for point in way.points] == lons


def projected(**graph_attributes):
    graph = nx.Graph([(1, 2)], **graph_attributes)
    nx.set_node_attributes(graph, {1: {"x": 5e5, "y": 5e6}, 2: {"x": 5e5, "y": 5.1e6}})
    return graph


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph(), "has no edges"),
        (nx.path_graph(2), "no coordinates for node 0"),
        (projected(), "name its projection"),
        (projected(crs="mine"), "crs 'mine'"),
        (street(geometry="POINT (1 2"), "not one line, from node 'a' to 'b'"),
        (street(nx.Graph, oneway=True), "has no direction"),
    ],
)
def test_a_graph_that_cannot_be_placed_is_explained(graph, message):
    with pytest.raises(InputError, match=message):
        list(graph_ways(graph))


GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="x" for="node" attr.name="x" attr.type="double"/>
<key id="y" for="node" attr.name="y" attr.type="double"><default>45</default></key>
<key id="a" for="edge" attr.name="access" attr.type="string"><default>no</default></key>
<graph edgedefault="directed">
<node id="1"><data key="x">9</data></node><node id="2"><data key="x">9.1</data></node>
<edge source="1" target="2"/></graph></graphml>"""


def test_the_defaults_of_graphml_keys_apply(tmp_path):
    (path := tmp_path / "map.graphml").write_text(GRAPHML)
    (way,) = graph_ways(read_graphml(path))
    assert (way.tags["access"], way.points) == ("no", [(1, 45, 9), (2, 45, 9.1)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "cannot be read as GraphML"),
        (b"<osm/>", "cannot be read as GraphML"),
        (GRAPHML[:-30].encode(), "cannot be read as GraphML"),
        (GRAPHML.replace("9.1", "east").encode(), "cannot be read as GraphML"),
        (GRAPHML.replace('<data key="x">9</data>', "").encode(), "no coordinates for node '1'"),
        (f'<!DOCTYPE graphml [<!ENTITY e "9">]>{GRAPHML}'.encode("utf-16"), "defines XML entities"),
        (GRAPHML.encode() + b" " * 5000, "is larger than"),
    ],
    ids=["empty", "other", "cut", "not a number", "no place", "entities", "large"],
)
def test_wrong_graphml_is_explained(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(graphml, "MOST_BYTES", 5000)
    (path := tmp_path / "map.graphml").write_bytes(text)
    with pytest.raises(InputError, match=rf"map\.graphml .*{message}"):
        list(graph_ways(read_graphml(path)))


def test_a_graph_and_its_graphml_route_as_the_osm_file_does(town_file, tmp_path):
    with osmium.SimpleWriter(xml := tmp_path / "town.osm") as writer:
        for element in osmium.FileProcessor(town_file, osmium.osm.NODE | osmium.osm.WAY):
            writer.add(element)
    graph = ox.graph_from_xml(xml, simplify=False, retain_all=True)
    ox.save_graphml(ox.project_graph(graph), tmp_path / "town.graphml")
    ends = np.random.default_rng(0).uniform([45.001, -29.998], [45.02, -29.972], (2, 100, 2))

    def quickest_s(source):
        compiled = open_map(source)
        costs = Costs(compiled.roads.edges.time_s, np.zeros(len(compiled.roads.turns.to_edge)))
        return [route.duration_s for route in Planner(compiled, costs).routes(*ends)]

    expected = pytest.approx(quickest_s(xml), abs=0.1)
    assert quickest_s(graph) == expected
    assert quickest_s(tmp_path / "town.graphml") == expected
