"""Access-only areas, rules by time, and what differs by country."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from support.chosen_runs import run_on
from support.road_law import RawMap, holds
from support.route_nodes import nodes_of_routes
from support.route_service import route_path
from support.small_maps import STREET, build, grid, lat_lon, osm_elements, osm_text
from trodden.errors import InputError
from trodden.explanation import Explainer
from trodden.irl.costs import Costs, starting_costs
from trodden.maps import Map, MapInParts, open_map
from trodden.planner import Planner
from trodden.roads.layers import Layers
from trodden.roads.osm.countries import country_at
from trodden.roads.osm.extract import Extract, point_at
from trodden.roads.osm.quantities import duration_s, speed_kmh
from trodden.roads.profile import load_profile
from trodden.roads.restrictions import Level
from trodden.roads.sphere import to_degrees
from trodden.routing.closures import Regimes
from trodden_server.exports import export
from trodden_server.service.query import read_query
from trodden_server.service.requests import Requests

# A short way of two parts from 1 to 3, and one of 2.4 km round.
NODES = {1: (0, 0), 2: (200, 0), 3: (400, 0), 4: (0, 1e3), 5: (400, 1e3), 6: (-99, 0), 7: (499, 0)}
ROUND = {3: ([1, 4, 5, 3], STREET), 4: ([6, 1], STREET), 5: ([3, 7], STREET)}
ENDS = lat_lon(-90, 0), lat_lon(490, 0)
PEAK, NIGHT = map(datetime.fromisoformat, ("2027-01-11T08:00", "2027-01-11T23:00"))
BY_DAY = "(Mo-Fr 07:00-19:00)"


def short_way(tags):
    return NODES, {1: ([1, 2], STREET | tags), 2: ([2, 3], STREET | tags), **ROUND}


def planner_on(compiled):
    return Planner(compiled, starting_costs(compiled.roads))


def goes_direct(planner):
    """At the peak, at night, and at an unknown time."""
    return [planner.route(*ENDS, time=time).distance_m < 700 for time in (PEAK, NIGHT, None)]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"motor_vehicle:conditional": f"no @ {BY_DAY}"}, [False, True, False]),
        (
            {"access:conditional": "destination @ Sa 10:00-12:00; Mo 07:00-09:00"},
            [False, True, False],
        ),
        ({"access": "no", "access:conditional": f"yes @ {BY_DAY}"}, [True, False, False]),
        ({"oneway:conditional": f"yes @ {BY_DAY}; -1 @ (22:00-06:00)"}, [True, False, False]),
        ({"maxweight:conditional": f"1.5 @ {BY_DAY}"}, [False, True, False]),
        ({"access:conditional": f"no @ {BY_DAY}", "motorcar": "yes"}, [True, True, True]),
        ({"access:conditional": "no @ (Mo-Fr 07:00-19:00 AND weight>3.5)"}, [True, True, True]),
        ({"access:conditional": "no @ (sunset-sunrise)"}, [True, False, False]),
        ({"access:conditional": "no @ (market days)"}, [False, False, False]),
        ({"access": "no", "access:conditional": "yes @ (market days)"}, [False, False, False]),
    ],
)
def test_a_way_is_open_by_the_time_of_departure(tags, expected):
    assert goes_direct(planner_on(build(*short_way(tags)))) == expected


@pytest.mark.parametrize("kind", ["no_straight_on", "only_left_turn"])
@pytest.mark.parametrize("is_via_way", [False, True])
def test_a_turn_is_banned_by_the_time_of_departure(kind, is_via_way):
    tags = {"restriction:conditional": f"{kind} @ {BY_DAY}"}
    nodes, ways = short_way({})
    nodes, ways = (
        nodes | {8: (200, 1e3)},
        ways | {3: ([1, 4, 8, 5, 3], STREET), 6: ([2, 8], STREET)},
    )
    to_way = 2 if kind.startswith("no_") else 6
    rule = (4, [1], to_way, tags) if is_via_way else (1, 2, to_way, tags)
    # Or a route would turn left and come straight back.
    ways[6] = [2, 8], STREET | {"oneway": "yes"}
    assert goes_direct(planner_on(build(nodes, ways, [rule]))) == [False, True, False]


def test_a_place_on_a_closed_street_is_reached_as_nearly_as_may_be():
    planner = planner_on(build(*short_way({"access:conditional": f"no @ {BY_DAY}"})))
    found = [planner.route(ENDS[0], lat_lon(150, 0), time=time) for time in (PEAK, NIGHT)]
    assert [round(each.distance_m) for each in found] == [90, 240]


def test_no_costs_send_a_route_or_its_alternatives_through_an_access_only_area():
    nodes, ways = grid(7)
    inside = {node for node, place in nodes.items() if all(400 <= each <= 800 for each in place)}
    for way, (members, tags) in ways.items():
        ways[way] = members, tags | {"access": "destination"} if inside & {*members} else tags
    compiled, rng = build(nodes, ways), np.random.default_rng(0)
    roads = compiled.roads
    is_inside = np.isin(np.arange(len(roads.edges.segment)), roads.restrictions.edge)
    edge_s = np.where(is_inside, 0.01, rng.uniform(1, 1000, len(is_inside)))
    planner = Planner(compiled, Costs(edge_s, np.zeros(len(roads.turns.to_edge))))
    pairs = rng.choice([*nodes], (300, 2))
    found = planner.with_alternatives(*([lat_lon(*nodes[n]) for n in end] for end in pairs.T), 3)
    corners = {tuple(np.round(lat_lon(*nodes[node])[::-1], 5)) for node in inside}
    for pair, routes in zip(pairs, found, strict=True):
        for route in routes:
            enters = not corners.isdisjoint(map(tuple, route.lon_lat.round(5)))
            assert not route.reason
            assert not enters or inside & {*pair} or min(_steps_from(nodes, pair, inside)) == 200
    assert sum(map(len, found)) > 400


def _steps_from(nodes, pair, inside):
    return (np.abs(np.subtract(nodes[a], nodes[b])).sum() for a in pair for b in inside)


def test_an_access_only_street_leads_to_what_lies_behind_it_and_to_a_ferry():
    only = STREET | {"access": "customers"}
    behind = {1: ([1, 2], only), 2: ([2, 3], STREET), 4: ([6, 1], STREET), 5: ([3, 7], STREET)}
    assert goes_direct(planner_on(build(NODES, behind))) == [True] * 3
    nodes = NODES | {4: (0, 9e4), 5: (400, 9e4)}
    by_ferry = ROUND | {1: ([1, 2], only), 2: ([2, 3], {"route": "ferry"})}
    assert goes_direct(planner_on(build(nodes, by_ferry))) == [True] * 3


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles"])
def test_hours_hold_on_the_local_clock_all_year(zone):
    condition, rng = "Mo-Fr 07:00-09:00,16:00-18:30; Sa 22:00-04:00", np.random.default_rng(0)
    regimes = Regimes(build(*short_way({"access:conditional": f"no @ ({condition})"})).roads, zone)
    new_year = datetime(2027, 1, 1, tzinfo=ZoneInfo(zone))
    for minute in rng.integers(365 * 1440, size=2000).tolist():
        time = datetime.fromtimestamp(
            (new_year + timedelta(0, 60 * minute)).timestamp(), ZoneInfo(zone)
        )
        assert (Level.CLOSED in regimes.at(time.timestamp())) == holds(condition, "car", time)


def test_every_interface_and_every_stored_form_keeps_the_hours(tmp_path, in_process):
    path = tmp_path / "map.osm"
    path.write_text(osm_text(osm_elements(*short_way({"access:conditional": f"no @ {BY_DAY}"}))))
    open_map(path).save(tmp_path / "map.npz")
    run = run_on(Map.load(tmp_path / "map.npz"))
    parts = [MapInParts(path, load_profile("car")) for _ in range(2)][1]
    assert goes_direct(planner_on(parts.compile(np.arange(5)))) == [False, True, False]
    (pairs := tmp_path / "pairs.csv").write_text(
        "from_lat,from_lon,to_lat,to_lon,time\n"
        + "".join("{},{},{},{},".format(*ENDS[0], *ENDS[1]) + f"{t}\n" for t in (PEAK, NIGHT, ""))
    )
    features = json.loads(in_process(f"route --map {path} --pairs {pairs}").out)["features"]
    assert [each["properties"]["distance_m"] < 1000 for each in features] == [False, True, False]
    for time in PEAK, NIGHT:
        asked = (
            route_path([end[::-1] for end in ENDS], ""),
            f"depart_at={time.isoformat()}".encode(),
        )
        compared = Explainer(run.planner).compare(*ENDS, time=time)
        lengths_m = compared.route.distance_m, compared.fastest.distance_m
        lengths_m += (Requests(run).answer(read_query(*asked))["routes"][0]["distance"],)
        assert [each < 1000 for each in lengths_m] == [time == NIGHT] * 3
        export(run, "osrm", out := tmp_path / str(time.hour), time=time)
        assert ("1,2,0.000,0.000000" in (out / "segments.csv").read_text()) == (time == PEAK)


@pytest.mark.parametrize(
    ("place", "mode", "highway", "expected_kmh"),
    [
        ((48.2, 16.4), "bike", "trunk", None),
        ((51.5, -0.1), "bike", "trunk", 17),
        ((52.4, 4.9), "foot", "cycleway", 4.8),
        ((52.5, 13.4), "foot", "cycleway", None),
        ((59.9, 10.8), "bike", "footway", 10),
        ((52.5, 13.4), "bike", "footway", 4),
        ((59.9, 10.8), "car", "motorway", 0.8 * 110),
        ((52.2, 21.0), "car", "motorway", 0.8 * 140),
    ],
)
def test_a_country_has_its_own_defaults(place, mode, highway, expected_kmh):
    extract = Extract(load_profile(mode))
    extract.add_way(
        1, {"highway": highway}, [point_at(n, place[0] + n / 1e3, place[1]) for n in (1, 2)]
    )
    assert (extract.travel[0].speed_kmh if extract.run_way_id else None) == expected_kmh


def test_codes_of_limits_and_iso_durations_are_read():
    assert [*map(speed_kmh, ("DE:rural", "BE-VLG:rural", "ES:urban"))] == [100, 70, 50]
    assert [*map(duration_s, ("PT3H", "pt1h30m", "P1DT2H", "PT"))] == [10800, 5400, 93600, None]
    assert country_at(35.9, 14.45) == "mt"


DETOUR, DIRECT = pytest.approx(1842, abs=5), pytest.approx(952, abs=5)


@pytest.mark.parametrize(
    ("name", "mode", "time", "expected_m"),
    [
        ("hgv_destination", "truck", None, DETOUR),
        ("hgv_destination", "car", None, DIRECT),
        ("cond_access", "car", NIGHT, DETOUR),
        ("cond_turn", "car", PEAK, DETOUR),
        ("cond_turn", "car", NIGHT, DIRECT),
        ("access_restricted", "car", None, DETOUR),
        ("barrier_yes", "car", None, DETOUR),
        ("gate_motorcar_truck", "truck", None, DETOUR),
        ("footway_bike", "bike", None, DIRECT),
        ("pier", "foot", None, DIRECT),
        ("ferrata", "foot", None, pytest.approx(2700, abs=5)),
        ("ferrata", "bike", None, pytest.approx(2700, abs=5)),
    ],
)
def test_the_shared_cases_take_the_right_way(shared, name, mode, time, expected_m):
    ends = ((45, 10), (45, 10.0089)) if name == "ferrata" else ((48, 10.999), (48, 11.0118))
    planner = Planner.starting_profile(shared / f"cases/maps/{name}.osm", mode)
    assert planner.route(*ends, time=time).distance_m == expected_m


def test_the_shared_ferry_takes_three_hours_and_thousands_are_no_decimals(shared):
    roads = open_map(shared / "cases/maps/ferry_iso.osm").roads
    assert roads.edges.time_s.max() == pytest.approx(3 * 3600)
    columns = Layers(way_columns=shared / "cases/maps/ways_thousands.csv")
    with pytest.raises(InputError, match="is ambiguous"):
        open_map(shared / "cases/maps/pier.osm", "foot", columns)


def test_routes_in_san_francisco_break_no_rule_of_the_raw_map(shared):
    path, rng = shared / "data/san-francisco/roads.osm.pbf", np.random.default_rng(0)
    judge, compiled = RawMap(path).judge("car", PEAK), open_map(path)
    ends = [np.stack(to_degrees(rng.choice(compiled.roads.segments.point, 500)), 1) for _ in "ab"]

    def offences(compiled):
        return judge(nodes_of_routes(planner_on(compiled), *ends, PEAK))

    assert not offences(compiled)
    # Without its rules, which shows that the check can fail.
    lawless = replace(compiled, roads=replace(compiled.roads, rules=()))
    assert {"through access only", "closed way"} <= offences(lawless).keys()


def test_the_checker_names_each_offence_and_tells_apart_nodes_at_one_place(tmp_path):
    nodes = NODES | {8: NODES[2], 9: (200, 500)}
    ways = short_way({"access": "destination"})[1] | {6: ([8, 9], STREET | {"oneway": "yes"})}
    rules = [(4, 1, 3, {"restriction": "no_left_turn"})]
    path = tmp_path / "map.osm"
    path.write_text(osm_text(osm_elements(nodes, ways, rules, {7: {"barrier": "wall"}})))
    judge = RawMap(path).judge("car", PEAK)
    assert not judge([[8, 9], [6, 1, 2], [6, 1, 2, 3], [7, 3, 5, 4, 1, 6]])
    assert judge([[9, 8], [1, 2, 9], [1, 99]]) == {"closed way": 3}
    assert judge([[6, 1, 4]]) == {"banned turn": 1}
    assert judge([[6, 1, 2, 3, 5]]) == {"through access only": 1}
    assert judge([[3, 7, 9]]) == {"closed node": 1, "closed way": 1}


def test_access_only_paths_are_the_way_in_where_cyclists_must_keep_off_the_road(tmp_path):
    nodes, ways = short_way({"access": "destination"})
    path, through = tmp_path / "map.osm", [[6, 1, 2, 3, 7]]
    for bicycle, expected in ("yes", {"through access only": 1}), ("use_sidepath", {}):
        ways[3] = ways[3][0], STREET | {"bicycle": bicycle}
        path.write_text(osm_text(osm_elements(nodes, ways)))
        assert RawMap(path).judge("bike", PEAK)(through) == expected


def test_an_area_that_a_trip_needs_may_lie_on_both_sides_of_a_main_road(tmp_path):
    nodes, ways = short_way({"access": "destination"})
    nodes |= {8: (500, -99), 9: (600, -99)}
    ways |= {6: ([3, 8], STREET | {"access": "destination"}), 7: ([8, 9], {"highway": "service"})}
    (path := tmp_path / "map.osm").write_text(osm_text(osm_elements(nodes, ways)))
    judge = RawMap(path).judge("car", PEAK)
    assert not judge([[6, 1, 2, 3, 8, 9]])
    assert judge([[6, 1, 2, 3, 7]]) == {"through access only": 1}
