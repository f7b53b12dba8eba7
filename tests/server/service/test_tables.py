"""The table and nearest services, and the options that they share with routes."""

import json

import numpy as np
import polyline
import pytest
import shapely

from support.chosen_runs import run_on, timed_run_on
from support.route_service import route_path
from support.small_maps import STREET, build, grid, lat_lon, metres
from trodden.routing import matrix
from trodden_server.service.options import RefusalError
from trodden_server.service.outline import simplified
from trodden_server.service.query import read_query
from trodden_server.service.requests import Requests

PLACES = np.random.default_rng(0).uniform([-29.999, 45.001], [-29.972, 45.02], (9, 2))


def ask(requests, service, lon_lat, options=""):
    query = read_query(route_path(lon_lat, service=service), options.encode())
    return (
        json.loads(b"".join(requests.table(query)))
        if service == "table"
        else requests.answer(query)
    )


def at(*places):
    return [lat_lon(*place)[::-1] for place in places]


@pytest.fixture(scope="module")
def streets():
    """A grid whose way 1 leads north from the origin one way only, and an island."""
    nodes, ways = grid(3)
    ways |= {1: (ways[1][0], STREET | {"oneway": "yes", "name": "Up"}), 90: ([90, 91], STREET)}
    return Requests(run_on(build(nodes | {90: (0, 1000), 91: (300, 1000)}, ways), {}))


@pytest.mark.parametrize(
    ("shared_option", "name", "element"),
    [
        ("depart_at=2027-01-04T08:30", "radiuses", "900"),
        ("exclude=motorway,toll", "approaches", "curb"),
        ("exclude=none", "bearings", "90,89"),
    ],
)
def test_every_cell_is_the_figure_of_the_route_with_those_options(
    town, monkeypatch, shared_option, name, element
):
    def options(count):
        return f"{shared_option}&{name}={';'.join([element] * count)}"

    monkeypatch.setattr(matrix, "CELLS_AT_ONCE", 20)
    requests = Requests(timed_run_on(town))
    table = ask(requests, "table", PLACES, options(9) + "&annotations=distance,duration")
    for row, column in np.ndindex(9, 9):
        (route,) = ask(requests, "route", PLACES[[row, column]], options(2))["routes"]
        cell = table["durations"][row][column], table["distances"][row][column]
        assert cell == (route["duration"], route["distance"])


def test_sources_destinations_and_annotations_choose_from_the_whole_table(town):
    requests = Requests(run_on(town))
    whole = ask(requests, "table", PLACES, "annotations=duration,distance&sources=all")
    part = ask(requests, "table", PLACES, "sources=5;0;5&destinations=8;2&annotations=distance")
    assert part["distances"] == np.array(whole["distances"])[[5, 0, 5]][:, [8, 2]].tolist()
    assert part["destinations"] == [whole["destinations"][8], whole["destinations"][2]]
    assert "durations" not in part
    plain = ask(requests, "table", PLACES, "skip_waypoints=true")
    assert plain == {"code": "Ok", "durations": whole["durations"]}


def test_a_cell_with_no_route_is_null_or_else_estimated_as_the_crow_flies(streets):
    places = at((100, -20), (100, 1010))
    assert ask(streets, "table", places)["durations"] == [[0, None], [None, 0]]
    options = "fallback_speed=10&scale_factor=2&annotations=duration,distance"
    found = ask(streets, "table", places, options)
    assert found["fallback_speed_cells"] == [[0, 1], [1, 0]]
    assert [found["distances"][0][1], found["durations"][0][1]] == pytest.approx(
        [1030, 206], abs=0.2
    )
    snapped = ask(streets, "table", places, options + "&fallback_coordinate=snapped")
    assert snapped["distances"][1][0] == pytest.approx(1000, abs=0.2)
    assert [each["distance"] for each in snapped["sources"]] == pytest.approx([20, 10], abs=0.2)


@pytest.mark.parametrize(
    ("service", "count", "options", "code"),
    [
        ("table", 2, "sources=2", "InvalidOptions"),
        ("table", 2, "annotations=speed", "InvalidQuery"),
        ("table", 2, "fallback_speed=0", "InvalidOptions"),
        ("table", 2, "steps=true", "InvalidQuery"),
        ("table", 2, "radiuses=;1", "NoSegment"),
        ("table", 5001, "", "TooBig"),
        ("table", 10_001, "sources=0", "TooBig"),
        ("nearest", 1, "number=0", "InvalidOptions"),
        ("nearest", 1, "number=101", "TooBig"),
        ("nearest", 1, "radiuses=1", "NoSegment"),
    ],
)
def test_a_wrong_request_gets_osrms_code(streets, service, count, options, code):
    with pytest.raises(RefusalError) as refusal:
        ask(streets, service, at((100, 20)) * count, options)
    assert refusal.value.code == code


def test_a_posted_body_means_what_the_address_does():
    def posted(**values):
        return read_query("/table/v1/car", b"", json.dumps(values).encode())

    address = b"sources=1&bearings=;90,10&annotations=distance,duration&skip_waypoints=true"
    expected = read_query("/table/v1/car/1.5,2;3,-0.00001", address)
    given = {"sources": [1], "bearings": [None, [90, 10]], "annotations": ["distance", "duration"]}
    found = posted(coordinates=[[1.5, 2], [3, -1e-5]], skip_waypoints=True, format="json", **given)
    assert (found.options, found.lon_lat.tolist()) == (expected.options, expected.lon_lat.tolist())
    for wrong in ({}, {"coordinates": []}, {"coordinates": [[[1, 2]]]}, {"coordinates": {"a": 1}}):
        with pytest.raises(RefusalError):
            posted(**wrong)


def test_the_nearest_segments_are_those_that_shapely_finds(streets):
    nodes, ways = grid(3)
    lines = {frozenset(pair): shapely.LineString(map(nodes.get, pair)) for pair, _ in ways.values()}
    for place in np.random.default_rng(0).uniform(-50, 350, (10, 2)):
        found = ask(streets, "nearest", at(place), "number=6")["waypoints"]
        away_m = {pair: line.distance(shapely.Point(place)) for pair, line in lines.items()}
        distances_m = [each["distance"] for each in found]
        assert distances_m == pytest.approx(sorted(away_m.values())[:6], abs=0.2)
        assert distances_m == pytest.approx([away_m[frozenset(e["nodes"])] for e in found], abs=0.2)


def test_nearest_takes_a_bearing_an_island_and_several_points(streets):
    (south,) = ask(streets, "nearest", at((20, 10)), "bearings=180,20")["waypoints"]
    assert (south["nodes"], south["distance"]) == ([5, 4], pytest.approx(180, abs=0.2))
    (near,), (island,), off = ask(streets, "nearest", at((10, 100), (9, 990), (0, 5000)))[
        "waypoints"
    ]
    assert (near["name"], near["nodes"], off["code"]) == ("Up", [1, 2], "NoSegment")
    assert metres(island["location"]) == pytest.approx([9, 1000], abs=0.2)


def test_a_route_arrives_with_the_point_on_the_side_asked_for(streets):
    def heading(place, side):
        found = ask(streets, "route", at((210, 0), place), f"approaches=;{side}&steps=true")
        return found["routes"][0]["legs"][0]["steps"][-1]["maneuver"]["bearing_before"]

    assert [heading((300, 190), side) for side in ("curb", "opposite")] == [90, 270]
    assert [heading((300, 210), side) for side in ("curb", "opposite")] == [270, 90]
    assert [heading((-10, 100), side) for side in ("curb", "opposite")] == [0, 0]


def test_a_stop_on_a_street_that_is_closed_further_on_is_served_by_turning_back(tmp_path):
    nodes, ways = grid(3)
    nodes |= {90: (100, 0)}
    ways |= {2: ([1, 90], STREET), 90: ([90, 4], STREET)}
    run, path = run_on(build(nodes, ways), {}), tmp_path / "traffic.csv"
    path.write_text("way_id\n90\n")
    requests = Requests(run).under(run.planner.read_traffic(path))
    places = at((0, 100), (60, -9), (80, 9), (0, 50))
    options = "annotations=distance&approaches=;curb;curb;"
    expected = [[0, 160, 180, 50], [160, 0, 20, 110], [180, 20, 0, 130], [50, 110, 130, 0]]
    np.testing.assert_allclose(ask(requests, "table", places, options)["distances"], expected, 1e-2)
    legs = ask(requests, "route", places)["routes"][0]["legs"]
    assert [leg["distance"] for leg in legs] == pytest.approx([160, 20, 130], abs=0.2)


def test_legs_have_the_line_between_them_by_legs(streets):
    places = at((50, 0), (300, 200), (400, 350))
    (whole,) = ask(streets, "route", places, "overview=full")["routes"]
    (route,) = ask(streets, "route", places, "overview=by_legs")["routes"]
    first, second = (polyline.decode(leg["geometry"]) for leg in route["legs"])
    assert first + second[1:] == polyline.decode(whole["geometry"])
    assert "geometry" not in route


def test_a_simplified_line_is_the_one_that_geos_gives():
    for seed in range(20):
        line = np.random.default_rng(seed).normal(0.3, 1, (2 + 40 * seed, 2)).cumsum(axis=0) / 1e4
        tolerance = np.ptp(line, axis=0).max() / 1000
        expected = shapely.simplify(shapely.LineString(line), tolerance, preserve_topology=False)
        assert simplified(line).tolist() == shapely.get_coordinates(expected).tolist()
