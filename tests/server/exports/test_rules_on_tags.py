from functools import cache

import numpy as np
import pytest
import rasterio
import yaml

from support.chosen_runs import random_weights, run_on
from support.engine_rules import VEHICLE_TYPES, BRouterProfile, CustomModel, encoded_values
from support.small_maps import M_PER_DEGREE, STREET, build, grid, lat_lon
from trodden.roads.layers import Layers
from trodden.roads.osm.tags import Control, WayReader, control_at
from trodden.roads.profile import load_profile
from trodden_server.exports import export

MODES = "car", "truck", "motorcycle", "bike", "foot"
# Tags that both engines see. None leaves the tag out.
CHOICES = {
    "highway": ["primary", "primary_link", "secondary", "residential", "service"],
    "maxspeed": [None, None, "30", "50", "70"],
    "lanes": [None, "2", "4"],
    "oneway": [None, None, "yes"],
    "surface": [None, "asphalt", "sett", "gravel"],
    "bridge": [None, None, "yes"],
    "access": [None, None, None, "destination"],
    "bicycle": [None, None, None, "dismount"],
}
NOT_HIGHWAYS = "ferry", "shuttle_train", "pier"
HIDDEN = "edge.lane_count", "edge.named"


@cache
def varied_ways():
    (nodes, ways), rng = grid(11), np.random.default_rng(1)
    for way, (members, _) in ways.items():
        tags = {key: values[rng.integers(len(values))] for key, values in CHOICES.items()}
        ways[way] = members, {key: value for key, value in tags.items() if value}
    return nodes, ways


@cache
def varied_run(mode):
    compiled = build(*varied_ways(), mode=mode)
    return run_on(compiled, random_weights(compiled.roads.profile) | dict.fromkeys(HIDDEN, 0.0))


def grid_of_junctions():
    """Engines charge for a bend too, so each corner gets a third arm."""
    nodes, ways = grid(4)
    for corner in 1, 4, 13, 16:
        x, y = nodes[corner]
        nodes[100 + corner] = x + (100 if x else -100), y
        ways[100 + corner] = [corner, 100 + corner], STREET
    return nodes, ways


def tags_of_edges(run, ways):
    edges = run.map.roads.edges
    way = run.map.roads.segments.way_id[edges.segment]
    return [
        (ways[each][1], bool(forward)) for each, forward in zip(way, edges.forward, strict=True)
    ]


def read(run, engine, folder):
    result = export(run, engine, folder)
    reader = {"graphhopper": CustomModel, "brouter": BRouterProfile}[engine]
    return reader((folder / result.files[0]).read_text()), result


def per_metre(rules, directed_tags):
    if isinstance(rules, CustomModel):
        return np.array([rules.weight_per_m(encoded_values(*each)) for each in directed_tags])
    return np.array([rules.way(*each)["costfactor"] for each in directed_tags])


def log_errors(run, prices):
    """Scaling all costs changes no route."""
    error = np.log(prices * run.map.roads.edges.length_m / run.costs.edge_s)
    return error - error.mean()


@pytest.mark.parametrize("engine", ["graphhopper", "brouter"])
@pytest.mark.parametrize("mode", MODES)
def test_rules_give_the_learned_costs_and_the_travel_speeds(engine, mode, tmp_path):
    run = varied_run(mode)
    rules, result = read(run, engine, tmp_path)
    directed, edges = tags_of_edges(run, varied_ways()[1]), run.map.roads.edges
    prices = per_metre(rules, directed)
    assert np.abs(log_errors(run, prices)).max() < 0.04
    assert np.abs(log_errors(run, edges.time_s / edges.length_m)).max() > 0.4
    assert result.agreement.explained > 0.99
    if engine == "brouter":
        assert prices.min() == pytest.approx(1, abs=0.001)
        speeds = [rules.way(*each)["maxspeed"] for each in directed]
    else:
        speeds = [rules.speed_kmh(encoded_values(*each)) for each in directed]
    assert speeds == pytest.approx(3.6 * edges.length_m / edges.time_s, rel=0.005)


@pytest.mark.parametrize("engine", ["graphhopper", "brouter"])
def test_a_hidden_feature_goes_to_the_class_that_has_it_and_the_rest_is_reported(engine, tmp_path):
    nodes, ways = grid(6)
    kinds = [{"highway": "primary", "ref": "A1"}] * 3 + [{"highway": "primary"}] + [STREET] * 4
    ways = {way: (members, kinds[way % 8]) for way, (members, _) in ways.items()}
    run = run_on(build(nodes, ways), {"edge.numbered": -0.8}, streets={1: (0.0, 0.0)})
    rules, result = read(run, engine, tmp_path)
    primary, street = per_metre(rules, [(kinds[0], True), (STREET, True)])
    # Three in four primary roads are numbered, and routes use those more than the fourth.
    assert -0.8 < np.log(primary / street / (25 / 50)) < -0.63

    error = log_errors(run, per_metre(rules, tags_of_edges(run, ways)))
    explained = 1 - error.var() / np.log(run.costs.edge_s).var()
    assert result.agreement.explained == pytest.approx(explained, abs=0.002)
    assert result.agreement.typical_error == pytest.approx(np.expm1(abs(error).mean()), abs=0.002)
    assert explained < 0.95
    assert "numbered roads" in result.readme()
    assert "single streets" in result.readme()


@pytest.mark.parametrize("engine", ["graphhopper", "brouter"])
def test_what_the_map_lacks_keeps_its_starting_cost(engine, tmp_path):
    rules, _ = read(run_on(build(*grid(3)), {}), engine, tmp_path)
    plain, gravel = per_metre(rules, [(STREET, True), (STREET | {"surface": "gravel"}, True)])
    assert gravel / plain == pytest.approx(np.exp(0.5), rel=0.01)
    ferry = {"route": "ferry"}
    if engine == "brouter":
        boarding_s = rules.way(ferry)["initialcost"] / plain * 3.6 / 25
    else:
        boarding_s = rules.turn_penalty(encoded_values(STREET), encoded_values(ferry), 0)
    assert boarding_s == pytest.approx(900, rel=0.01)


@pytest.mark.parametrize("engine", ["graphhopper", "brouter"])
def test_a_map_of_one_road_and_no_turn_gives_rules(engine, tmp_path):
    road = STREET | {"oneway": "yes"}
    run = run_on(build({1: (0, 0), 2: (100, 0)}, {1: ([1, 2], road)}))
    prices = per_metre(read(run, engine, tmp_path)[0], [(road, True), (road, False)])
    assert 0 < prices[0] < 10_000 <= prices[1]


def test_graphhopper_tells_left_from_right(tmp_path):
    run = run_on(build(*grid_of_junctions()), {"turn.left": np.log(5)})
    rules, _ = read(run, "graphhopper", tmp_path)
    street = encoded_values(STREET)
    left, straight, right = (rules.turn_penalty(street, street, angle) for angle in (-90, 0, 90))
    assert (left, straight, right) == pytest.approx((31, 1, 7), abs=0.8)


@pytest.mark.parametrize("mode", MODES)
def test_graphhopper_is_told_to_store_each_value_that_the_model_reads(mode, tmp_path):
    rules, _ = read(varied_run(mode), "graphhopper", tmp_path)
    config = yaml.safe_load((tmp_path / "config.yml").read_text())["graphhopper"]
    street, (profile,) = encoded_values(STREET), config["profiles"]
    rules.weight_per_m(street)
    rules.turn_penalty(street, street, 0)
    types = profile["turn_costs"]["vehicle_types"]
    assert types[0] == load_profile(mode).access.vehicle[0]
    assert set(types) <= VEHICLE_TYPES
    assert (tmp_path / config["datareader.file"]).is_file()
    needed = {name.replace("change_angle", "orientation") for name in rules.used - {"true"}}
    assert set(config["graph.encoded_values"].split(", ")) == needed
    assert (tmp_path / profile["custom_model_files"][0]).is_file()
    assert ("footway" in config["import.osm.ignored_highways"]) == (mode not in ("bike", "foot"))


def test_a_low_bridge_stops_a_truck_in_graphhopper_and_brouter_warns_of_stock_segments(
    tmp_path,
):
    low = encoded_values(STREET | {"maxheight": "3.5"})
    car, truck = (read(varied_run(mode), "graphhopper", tmp_path / mode)[0] for mode in MODES[:2])
    assert car.weight_per_m(low) < truck.weight_per_m(low) == np.inf
    assert "height" in export(varied_run("truck"), "brouter", tmp_path).usage


@pytest.mark.parametrize("mode", MODES)
def test_brouter_opens_the_ways_and_barriers_that_we_open(mode, tmp_path):
    rules, _ = read(varied_run(mode), "brouter", tmp_path)
    profile, rng, outcomes = load_profile(mode), np.random.default_rng(0), set()
    access = ["yes", "no", "private", "destination"]
    choices = dict.fromkeys(("access", "vehicle", "motorcar", "hgv", "bicycle", "foot"), access) | {
        "oneway": ["yes", "-1", "no", "reversible"],
        "oneway:bicycle": ["no", "yes"],
        "cycleway": ["opposite", "lane"],
        "junction": ["roundabout"],
    }
    for _ in range(150):
        tags = {key: str(rng.choice(of)) for key, of in choices.items() if rng.random() < 0.25}
        way = tags | {
            "highway": str(
                rng.choice([name for name in profile.classes if name not in NOT_HIGHWAYS])
            )
        }
        ours = tuple(travel.allowed for travel in WayReader(profile).both_ways(way))
        assert ours == tuple(rules.way(way, side)["costfactor"] < 9999 for side in (1, 0)), way
        node = tags | {"barrier": str(rng.choice(["gate", "bollard", "stile", "wall"]))}
        is_blocked = bool(control_at(profile, node)[0] & Control.BARRIER)
        assert is_blocked == (rules.node(node, STREET) >= 1_000_000), node
        outcomes |= {ours, is_blocked}
    assert outcomes >= {(True, True), (False, False), True, False}
    assert rules.way({"highway": "raceway"})["costfactor"] >= 10_000


def test_brouter_closes_by_values_that_its_table_has_and_by_those_that_it_lacks(tmp_path):
    rules, _ = read(varied_run("car"), "brouter", tmp_path)
    for value in "psv", "forestry", "taxi":
        assert rules.way(STREET | {"motor_vehicle": value})["costfactor"] >= 10_000
    for node in {"barrier": "gate", "access": "permit"}, {"barrier": "planter"}, {"access": "no"}:
        assert rules.node(node, STREET) >= 1_000_000
    assert rules.node({}, STREET) == rules.node({"barrier": "gate"}, STREET) == 0
    for limit, kmh in {"DE:rural": 100, "rural": 90, "25": 25}.items():
        assert rules.way(STREET | {"maxspeed": limit})["maxspeed"] == pytest.approx(0.8 * kmh)


@pytest.mark.parametrize(("mode", "key"), [("foot", "foot"), ("bike", "bicycle")])
def test_graphhopper_opens_a_bridleway_only_where_a_tag_does(mode, key, tmp_path):
    rules, _ = read(varied_run(mode), "graphhopper", tmp_path)
    path = {"highway": "bridleway"}
    named, plain = per_metre(rules, [(path | {key: "yes"}, True), (path, True)])
    assert named < plain == np.inf


def test_both_engines_charge_once_for_entering_an_access_only_area(tmp_path):
    inside = STREET | {"access": "destination"}
    rules, _ = read(varied_run("car"), "graphhopper", tmp_path / "graphhopper")
    street, area = encoded_values(STREET), encoded_values(inside)
    assert rules.turn_penalty(street, area, 0) - rules.turn_penalty(area, area, 0) == 3600
    rules, _ = read(varied_run("car"), "brouter", tmp_path / "brouter")
    assert rules.way(inside)["initialclassifier"] != rules.way(STREET)["initialclassifier"]
    assert rules.way(inside)["initialcost"] > 10_000


def test_the_overlap_counts_the_turns_that_a_perfect_fit_of_roads_hides(tmp_path):
    nodes, ways = grid(8)
    rng = np.random.default_rng(0)
    nodes = {node: tuple(place + rng.uniform(-30, 30, 2)) for node, place in nodes.items()}
    # GraphHopper cannot see traffic lights.
    lights = {node: {"highway": "traffic_signals"} for node in nodes if rng.random() < 0.3}
    weights = {"turn.signal": 3.0, "turn.left": -5.0, "turn.right": -5.0}
    run = run_on(build(nodes, ways, node_tags=lights, mode="foot"), weights)
    blind, turning, exact, bare = (
        export(run, engine, tmp_path / engine)
        for engine in ("graphhopper", "brouter", "osrm", "geojson")
    )
    assert blind.agreement.explained > 0.99
    assert blind.overlap == pytest.approx(bare.overlap, abs=0.01)
    assert blind.overlap + 0.1 < turning.overlap < exact.overlap == 1
    assert f"follow {blind.overlap:.0%} of the length" in blind.readme()


def test_brouter_charges_for_lights_and_turns_in_metres(tmp_path):
    signals = {node: {"highway": "traffic_signals"} for node in (6, 7)}
    run = run_on(build(*grid_of_junctions(), node_tags=signals), {"turn.signal": np.log(10)})
    rules, _ = read(run, "brouter", tmp_path)
    street, metres_per_s = rules.way(STREET), 25 / 3.6
    assert rules.node(signals[6], STREET) == pytest.approx(30 * metres_per_s, rel=0.03)
    assert street["turncost"] == pytest.approx(6 * metres_per_s, rel=0.1)


def test_hills_cost_more_in_both_engines_and_take_longer(tmp_path):
    """The ground rises 5% to the north."""
    cell = 100 / M_PER_DEGREE
    north, west = lat_lon(-500, 1500)
    heights = np.repeat(5.0 * np.arange(20, 0, -1, dtype=np.float32)[:, None], 20, axis=1)
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(cell, 0, west, 0, -cell, north)}
    with rasterio.open(
        tmp_path / "hill.tif", "w", "GTiff", 20, 20, 1, dtype="float32", **place
    ) as f:
        f.write(heights, 1)
    compiled = build(*grid(4), mode="bike", layers=Layers(elevation=tmp_path / "hill.tif"))
    run, edges = run_on(compiled, {"edge.climb": 0.5}), compiled.roads.edges
    up, flat = edges.time_s.argmax(), edges.time_s.argmin()
    dearer = run.costs.edge_s[up] / run.costs.edge_s[flat]
    assert dearer > 3

    rules, _ = read(run, "graphhopper", tmp_path / "graphhopper")
    rising, level = encoded_values(STREET, slope=5), encoded_values(STREET)
    assert rules.weight_per_m(rising) / rules.weight_per_m(level) == pytest.approx(dearer, rel=0.02)
    assert rules.speed_kmh(rising) == pytest.approx(3.6 * 200 / edges.time_s[up], rel=0.02)
    assert "elevation.provider" in (tmp_path / "graphhopper/config.yml").read_text()

    rules, _ = read(run, "brouter", tmp_path / "brouter")
    factor = rules.way(STREET)["costfactor"]
    assert 1 + 0.05 * rules.globals["uphillcost"] / factor == pytest.approx(dearer, rel=0.02)
