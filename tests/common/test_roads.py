import gzip

import numpy as np
import pytest
import shapely

from support.small_maps import STREET, build, grid, lat_lon, metres, osm_elements, osm_text, route
from trodden import maps
from trodden.errors import InputError
from trodden.planner import Planner
from trodden.roads.network import points_on_edges
from trodden.roads.snapping import SLACK_M, snap
from trodden.roads.sphere import to_degrees, to_space


def test_turns_are_told_apart_at_a_crossroads_with_a_light():
    nodes = {1: (0, 0), 2: (0, -200), 3: (-200, 0), 4: (0, 200), 5: (200, 0)}
    main = {"highway": "primary", "name": "Main"}
    ways = {1: ([2, 1], STREET), 2: ([1, 4], STREET), 3: ([1, 3], main), 4: ([1, 5], main)}
    roads = build(nodes, ways, node_tags={1: {"highway": "traffic_signals"}}).roads
    way = roads.segments.way_id[roads.edges.segment]
    turns, names = roads.turns, np.array(list(roads.profile.turn_features))
    from_south = np.flatnonzero((way[turns.from_edge] == 1) & roads.edges.forward[turns.from_edge])
    found = {way[turns.to_edge[t]]: set(names[turns.features[t] > 0]) for t in from_south}
    assert found == {
        1: {"signal", "u_turn"},
        2: {"signal", "junction", "cross_major"},
        3: {"signal", "junction", "left", "to_major", "name_change"},
        4: {"signal", "junction", "right", "to_major", "name_change"},
    }


def test_a_way_is_cut_where_its_nodes_are_missing():
    nodes = {1: (0, 0), 2: (100, 0), 4: (300, 0), 5: (400, 0)}
    roads = build(nodes, {1: ([1, 2, 2, 3, 4, 5, 6], STREET)}).roads
    assert roads.edges.length_m == pytest.approx([100] * 4, abs=0.1)


def test_compressed_xml_in_any_order_gives_the_same_map(tmp_path):
    elements = list(osm_elements(*grid(4)))
    ways_first = sorted(elements, key=lambda text: not text.startswith("<way"))
    (tmp_path / "a.osm").write_text(osm_text(elements))
    (tmp_path / "b.osm.gz").write_bytes(gzip.compress(osm_text(ways_first).encode()))
    plain, other = (maps.open_map(tmp_path / name).roads for name in ("a.osm", "b.osm.gz"))
    assert len(plain.edges.segment) == 48
    np.testing.assert_equal(plain.turns, other.turns)


def test_snapping_agrees_with_shapely(town):
    roads, rng = town.roads, np.random.default_rng(0)
    lat, lon = to_degrees(roads.segments.point)

    def flat(lat, lon):
        return np.c_[(lon + 30) * np.cos(np.radians(45.01)), lat - 45] * 111_195.08

    shapes = shapely.linestrings(flat(lat, lon), indices=roads.segments.point_segment)
    places = rng.uniform(lat.min(), lat.max(), 300), rng.uniform(lon.min(), lon.max(), 300)
    found = snap(roads, to_space(*places), np.ones(len(roads.edges.segment), bool))
    feet = flat(*to_degrees(points_on_edges(roads.segments, roads.edges, found.edge, found.share)))
    for index, place in enumerate(flat(*places)):
        away = shapely.distance(shapes, shapely.points(place))[roads.edges.segment]
        rows = slice(*found.first[index : index + 2])
        surely, perhaps = (
            set(np.flatnonzero(away < away.min() + SLACK_M + e)) for e in (-0.2, 0.2)
        )
        assert surely <= set(found.edge[rows]) <= perhaps
        assert found.distance_m[rows] == pytest.approx(away[found.edge[rows]], abs=0.2)
        assert np.linalg.norm(feet[rows] - place, axis=1) == pytest.approx(
            found.distance_m[rows], abs=0.2
        )


def test_a_scrap_of_road_beside_the_network_is_not_snapped_to():
    nodes, ways = grid(4)
    compiled = build(nodes | {90: (50, 60), 91: (150, 60)}, ways | {99: ([90, 91], STREET)})
    assert metres(route(compiled, (100, 59), (600, 600)).lon_lat[0]) == pytest.approx(
        [100, 0], abs=0.2
    )


def test_a_road_across_the_180th_meridian_is_short(tmp_path):
    nodes = [
        '<node id="1" lat="-16.8" lon="179.998"/>',
        '<node id="2" lat="-16.8" lon="-179.998"/>',
    ]
    (tmp_path / "a.osm").write_text(osm_text([*nodes, *osm_elements({}, {1: ([1, 2], STREET)})]))
    found = Planner.starting_profile(tmp_path / "a.osm").route((-16.8, 179.999), (-16.8, -179.999))
    assert found.distance_m == pytest.approx(212.9, abs=0.5)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.osm", "<osm", "cannot be read as an OpenStreetMap file"),
        ("a.osm.pbf", "not a map at all", "cannot be read as an OpenStreetMap file"),
        ("a.txt", "", "cannot be read as an OpenStreetMap file"),
        ("a.osm", '<osm version="0.6"/>', "has no road"),
    ],
)
def test_a_bad_map_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.* {message}"):
        maps.open_map(tmp_path / name)


def test_maps_are_cached_by_content_and_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("TRODDEN_CACHE", str(tmp_path))
    compiled, compile_map = [], maps.compile_map
    monkeypatch.setattr(maps, "compile_map", lambda *a: compiled.append(a) or compile_map(*a))
    for name, side in (("a.osm", 3), ("b.osm", 3), ("a.osm", 4)):
        (tmp_path / name).write_text(osm_text(osm_elements(*grid(side))))
        assert len(maps.open_map(tmp_path / name).roads.edges.segment) == 4 * side * (side - 1)
    assert len(compiled) == 2
    for file in maps.cache_folder().iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert (
        Planner.starting_profile(tmp_path / "a.osm")
        .route(lat_lon(0, 0), lat_lon(0, 400))
        .distance_m
        > 0
    )
    assert len(compiled) == 3


def test_a_small_island_routes_within_itself_and_says_why_not_beyond():
    nodes, ways = grid(5)
    island = {90: (1500, 0), 91: (1900, 0), 92: (1900, 300)}
    compiled = build(nodes | island, ways | {99: ([90, 91, 92], STREET)})
    assert route(compiled, (1500, 0), (1900, 200)).distance_m == pytest.approx(600, abs=1)
    assert route(compiled, (1500, 0), (0, 0)).reason == "no road joins the two points"
    assert "destination is over 1000 m" in route(compiled, (1500, 0), (0, 5000)).reason


def test_a_walk_across_a_country_is_found():
    nodes = {node: (50_000 * node, 0) for node in range(1, 42)}
    compiled = build(
        nodes, {node: ([node, node + 1], STREET) for node in range(1, 41)}, mode="foot"
    )
    found = route(compiled, nodes[1], nodes[41])
    assert (found.distance_m, found.duration_s) == pytest.approx((2e6, 2e6 / 4.8 * 3.6), rel=1e-4)


def test_a_crossing_costs_those_on_the_path_and_not_those_on_the_road():
    nodes = {1: (0, 0), 2: (-99, 0), 3: (99, 0), 4: (0, -99), 5: (0, 99)}
    ways = {1: ([2, 1, 3], STREET), 2: ([4, 1, 5], {"highway": "footway"})}
    tags = {"highway": "crossing", "crossing": "traffic_signals"}
    roads = build(nodes, ways, node_tags={1: tags}, mode="foot").roads
    column = roads.turns.features[:, list(roads.profile.turn_features).index("signalled_crossing")]
    assert set(roads.segments.way_id[roads.edges.segment[roads.turns.from_edge[column > 0]]]) == {2}
