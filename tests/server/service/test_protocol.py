"""What requests mean and what answers hold, with no server between."""

import itertools

import numpy as np
import polyline as reference
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from support.chosen_runs import run_on
from support.route_service import route_path
from support.small_maps import STREET, build, grid, lat_lon
from trodden_server.service.options import RefusalError
from trodden_server.service.query import read_query
from trodden_server.service.requests import Requests

EARTH = Geod(a=6_371_008.8, b=6_371_008.8)
TWO = "/route/v1/car/-29.998,45.002;-29.975,45.018"


@pytest.fixture(scope="module")
def requests(town):
    return Requests(run_on(town))


def ask(requests, target):
    path, _, options = target.partition("?")
    return requests.answer(read_query(path, options.encode()))


def through(compiled, places, options=""):
    points = [lat_lon(*place)[::-1] for place in places]
    return ask(Requests(run_on(compiled, {})), route_path(points, options))


def manoeuvres(answer):
    return [
        (*(step["maneuver"].get(key) for key in ("type", "modifier", "exit")), step["name"])
        for step in answer["routes"][0]["legs"][0]["steps"]
    ]


def test_repeating_an_option_adds_no_work():
    repeated = read_query(TWO, b"annotations=" + b",".join([b"nodes", b"speed"] * 4000))
    assert repeated.options.annotations == ("nodes", "speed")
    with pytest.raises(RefusalError, match="100 options at most"):
        read_query(TWO, b"steps=true&" * 5000)


@given(
    st.lists(st.tuples(st.integers(-90_00000, 90_00000), st.integers(-180_00000, 180_00000))),
    st.sampled_from([5, 6]),
)
def test_polylines_agree_with_a_published_library(points, decimals):
    lat_lon = np.array([(0, 0), (0, 0), *points]) / 1e5
    path = f"/route/v1/car/polyline{'6' * (decimals == 6)}({reference.encode(lat_lon, decimals)}"
    assert read_query(path + ")", b"").lon_lat == pytest.approx(lat_lon[:, ::-1])
    for end in ("_)", "?)", "~~~~~^~~~~~^)"):  # Cut short twice, and off the Earth
        with pytest.raises(RefusalError, match="Give coordinates as"):
            read_query(path + end, b"")


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("/route", "InvalidUrl"),
        (TWO.replace("route", "match"), "InvalidService"),
        (TWO.replace("v1", "v2"), "InvalidVersion"),
        (TWO + ";", "InvalidQuery"),
        (TWO + ";nan,1", "InvalidQuery"),
        (TWO + "?steps=yes", "InvalidQuery"),
        (TWO + "?colour=red", "InvalidQuery"),
        (TWO + "?depart_at=noon", "InvalidQuery"),
        ("/route/v1/car/-29.998,45.002", "InvalidOptions"),
        (TWO + "?radiuses=5", "InvalidOptions"),
        (TWO + "?bearings=400,10;", "InvalidOptions"),
        (TWO + ";10,91", "InvalidValue"),
        (TWO + "?waypoints=1;0", "InvalidValue"),
        (TWO + "?alternatives=4", "TooBig"),
        (TWO + ";10,10", "NoSegment"),
        (TWO + "?radiuses=0.01;", "NoSegment"),
    ],
)
def test_a_wrong_request_gets_osrms_code(requests, target, code):
    with pytest.raises(RefusalError) as refusal:
        ask(requests, target)
    assert refusal.value.code == code


def test_the_other_ways_to_write_a_request_mean_the_same(requests):
    places = reference.encode([(45.002, -29.998), (45.018, -29.975)])
    plain = ask(requests, TWO)
    assert ask(requests, f"/route/v1/car/polyline({places})") == plain
    assert ask(requests, TWO + ".json?hints=;&steps=false&approaches=;unrestricted") == plain


@given(st.integers(0, 2**32 - 1), st.integers(2, 5), st.sampled_from(["true", "false"]))
def test_steps_legs_and_annotations_add_up_to_the_line(town, requests, seed, count, straight):
    rng = np.random.default_rng(seed)
    points = rng.uniform([-29.999, 45.001], [-29.972, 45.02], (count, 2))
    points[-1] = points[rng.integers(count)]
    options = "?steps=true&annotations=true&overview=full&geometries=geojson&continue_straight="
    answer = ask(requests, route_path(points, options + straight))
    (route,), segments = answer["routes"], town.roads.segments
    line = route["geometry"]["coordinates"]
    assert route["distance"] == pytest.approx(EARTH.line_length(*zip(*line, strict=True)), abs=2)
    same = segments.point_segment[1:] == segments.point_segment[:-1]
    pieces = {
        frozenset(pair)
        for pair in np.c_[segments.point_id[:-1], segments.point_id[1:]][same].tolist()
    }
    joined = line[:1]
    for leg, (start, stop) in zip(
        route["legs"], itertools.pairwise(answer["waypoints"]), strict=True
    ):
        steps, notes = leg["steps"], leg["annotation"]
        assert [steps[at]["maneuver"]["location"] for at in (0, -1)] == [
            start["location"],
            stop["location"],
        ]
        joined += [point for step in steps[:-1] for point in step["geometry"]["coordinates"][1:]]
        for measure in ("distance", "duration", "weight"):
            assert sum(step[measure] for step in steps) == pytest.approx(leg[measure], abs=1)
            assert sum(notes[measure]) == pytest.approx(leg[measure], abs=0.5)
        assert len(notes["nodes"]) == len(notes["distance"]) + 1
        assert {frozenset(pair) for pair in itertools.pairwise(notes["nodes"])} <= pieces
    assert joined == line
    for point, waypoint in zip(points, answer["waypoints"], strict=True):
        away_m = EARTH.inv(*point, *waypoint["location"])[2]
        assert waypoint["distance"] == pytest.approx(away_m, abs=0.3)


def test_a_vehicle_keeps_its_direction_through_a_waypoint_by_the_cheapest_way():
    streets, places = build(*grid(3)), [(50, 0), (300, 0), (200, 100)]

    def length_m(options):
        return through(streets, places, options)["routes"][0]["distance"]

    assert length_m("?continue_straight=false") == pytest.approx(450, abs=1)
    assert length_m("") == pytest.approx(850, abs=1)
    silent = through(streets, places, "?waypoints=0;2&steps=true")
    assert (len(silent["waypoints"]), len(silent["routes"][0]["legs"])) == (2, 1)
    assert silent["routes"][0]["legs"][0]["distance"] == length_m("")


def test_a_bearing_picks_the_direction_and_even_a_further_road():
    streets = build(*grid(3))
    for bearing, start in ((90, (150, 0)), (270, (150, 0)), (0, (200, 5))):
        found = through(streets, [(150, 5), (400, 300)], f"?bearings={bearing},20;&steps=true")
        depart = found["routes"][0]["legs"][0]["steps"][0]["maneuver"]
        assert depart["bearing_after"] == bearing
        assert depart["location"] == pytest.approx(lat_lon(*start)[::-1], abs=2e-6)


def test_directions_name_turns_forks_and_roundabout_exits():
    def named(name, **tags):
        return STREET | {"name": name, **tags}

    nodes = {1: (0, 0), 2: (200, 0), 3: (400, 0), 4: (400, 300), 5: (600, 0), 6: (200, -100)}
    nodes |= {7: (340, 500), 8: (460, 500), 9: (460, 600), 10: (490, 630), 11: (460, 660)}
    nodes |= {12: (430, 630), 13: (600, 630), 14: (460, 800), 15: (460, 900)}
    ways = {
        1: ([1, 2, 3, 5], named("First")),
        2: ([2, 6], STREET),
        3: ([3, 4], named("Second")),
        4: ([4, 7], STREET),
        5: ([4, 8, 9], named("Third")),
        6: ([9, 10, 11, 12, 9], STREET | {"junction": "roundabout"}),
        7: ([10, 13], STREET),
        8: ([11, 14], named("Fourth")),
        9: ([14, 15], named("Fifth")),
    }
    found = through(build(nodes, ways), [(50, 0), (460, 880)], "?steps=true")
    assert manoeuvres(found) == [
        ("depart", None, None, "First"),
        ("turn", "left", None, "Second"),
        ("fork", "slight right", None, "Third"),
        ("roundabout", "slight right", 2, "Fourth"),
        ("exit roundabout", "slight right", None, "Fourth"),
        ("new name", "straight", None, "Fifth"),
        ("arrive", None, None, "Fifth"),
    ]
    leg = found["routes"][0]["legs"][0]
    assert leg["summary"] == "First, Third"
    (junction,) = leg["steps"][1]["intersections"]
    assert junction | {"location": 0} == {
        "location": 0,
        "bearings": [0, 90, 270],
        "entry": [True, True, False],
        "in": 2,
        "out": 0,
    }


def test_points_that_no_road_joins_have_no_route():
    nodes = {1: (0, 0), 2: (500, 0), 3: (0, 900), 4: (500, 900)}
    with pytest.raises(RefusalError, match="No road joins") as refusal:
        through(build(nodes, {1: ([1, 2], STREET), 2: ([3, 4], STREET)}), [(9, 0), (9, 900)])
    assert refusal.value.code == "NoRoute"


def test_a_waypoint_is_met_on_a_road_that_can_be_left_again():
    nodes, ways = grid(4)
    nodes |= {90: (200, -60)}
    streets = build(nodes, ways | {90: ([5, 90], STREET | {"oneway": "yes"})})
    found = through(streets, [(50, 0), (205, -50), (500, 0)])
    assert found["routes"][0]["distance"] == pytest.approx(450, abs=1)


def test_turning_back_at_a_silent_waypoint_is_told_and_never_jumps():
    options = "?waypoints=0;2&continue_straight=false&steps=true&overview=full&geometries=geojson"
    streets = build(*grid(3))
    found = through(streets, [(20, 0), (150, 0), (30, 0)], options)
    assert [move[1] for move in manoeuvres(found)] == [None, "uturn", None]
    (route,) = through(streets, [(20, 0), (100, 100), (30, 200)], options)["routes"]
    line = zip(*route["geometry"]["coordinates"], strict=True)
    assert EARTH.line_length(*line) == pytest.approx(route["distance"], abs=1)
