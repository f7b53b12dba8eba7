"""Closures, live speeds and excluded classes, and the files that give them."""

import gc
import json
import weakref
from datetime import UTC, datetime

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import shapely

from support.chosen_runs import timed_run_on
from support.small_maps import STREET, build, grid, lat_lon, metres
from trodden.errors import InputError
from trodden.io.incident_files import read_incidents
from trodden.irl.costs import Costs, starting_costs
from trodden.planner import Planner

WEST, EAST = lat_lon(-100, 0), lat_lon(1100, 0)


def in_degrees(shape):
    return shapely.transform(shape, lambda rows: np.column_stack(lat_lon(*rows.T)[::-1]))


ON_THE_DIRECT_ROAD = in_degrees(shapely.box(480, -20, 520, 20))


@pytest.fixture(scope="module")
def two_roads():
    """Way 2 is direct, and way 3 is 600 m longer."""
    nodes = {1: (-200, 0), 2: (0, 0), 3: (1000, 0), 4: (1200, 0), 5: (0, 300), 6: (1000, 300)}
    ways = {1: [1, 2], 2: [2, 3], 3: [2, 5, 6, 3], 4: [3, 4]}
    return build(nodes, {way: (members, STREET) for way, members in ways.items()})


@pytest.fixture
def under(two_roads, tmp_path):
    def planner_under(text, time=None, planner=None, name="traffic.csv"):
        planner = planner or Planner(two_roads, starting_costs(two_roads.roads))
        (path := tmp_path / name).write_text(text)
        return planner.under(planner.read_traffic(path), time)

    return planner_under


def both_ways_m(planner):
    return [round(planner.route(*ends).distance_m) for ends in ((WEST, EAST), (EAST, WEST))]


@pytest.mark.parametrize(
    ("text", "lengths_m"),
    [
        ("way_id\n", [1200, 1200]),
        ("way_id\n2\n", [1800, 1800]),
        ("Road works\n\nWay ID;Speed;Note\nway/2;Closed;burst main\n", [1800, 1800]),
        ("way_id,direction\n2,forward\n", [1800, 1200]),
        ("way_id,direction,speed_kmh\n2,Backward,5\n2,backward,90\n", [1200, 1800]),
        ("way_id,speed_kmh\n3,90\n", [1800, 1800]),
        (f'area\n"{ON_THE_DIRECT_ROAD}"\n', [1800, 1800]),
        (f'area,speed_kmh\n"{in_degrees(shapely.box(400, 200, 600, 400))}",90\n', [1200, 1200]),
        ("lat,lon,radius_m\n{},{},60\n".format(*lat_lon(500, 50)), [1800, 1800]),
        ("lat,lon,radius_m\n{},{},40\n".format(*lat_lon(500, 50)), [1200, 1200]),
        ("way_id,until\n2,2020-01-01 10:00\n", [1200, 1200]),
        ("way_id,from\n2,2090-01-01 10:00\n", [1200, 1200]),
    ],
)
def test_a_file_closes_and_slows_what_it_names(under, text, lengths_m):
    assert both_ways_m(under(text)) == lengths_m


def test_geojson_does_what_a_table_does(under):
    def feature(geometry, **properties):
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    circle = {"type": "Point", "coordinates": lat_lon(500, 50)[::-1]}
    for features, lengths_m in (
        ([], [1200, 1200]),
        ([feature(shapely.geometry.mapping(ON_THE_DIRECT_ROAD))], [1800, 1800]),
        ([feature(circle, radius_m=60, until=None)], [1800, 1800]),
        ([feature(None, way_id=2, direction="forward"), feature(circle, radius=9)], [1800, 1200]),
    ):
        text = json.dumps({"type": "FeatureCollection", "features": features})
        assert both_ways_m(under(text, name="traffic.geojson")) == lengths_m
    with pytest.raises(InputError, match="is not GeoJSON"):
        under(text[:-9], name="traffic.geojson")


def test_a_closure_holds_from_its_start_through_its_last_day_on_local_clocks(under, two_roads):
    planner = timed_run_on(two_roads, {}, "Asia/Tokyo").planner
    for clock, length_m in {
        "2027-03-01T07:59": 1200,
        "2027-03-01T08:00": 1800,
        "2027-02-28T23:00Z": 1800,
        "2027-03-02T23:59": 1800,
        "2027-03-03T00:00": 1200,
    }.items():
        text, time = (
            "way_id,from,until\n2,2027-03-01 08:00,2027-03-02\n",
            datetime.fromisoformat(clock),
        )
        assert both_ways_m(under(text, time, planner)) == [length_m] * 2


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_last_day_is_whole_in_any_format(tmp_path, suffix):
    given = ["2027-03-12", "2027-03-12 18:00", "9999-12-31"]
    times = given if suffix == ".csv" else [*map(datetime.fromisoformat, given)]
    frame = pd.DataFrame({"way_id": [1, 2, 3], "to_date": times})
    write = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[suffix]
    write(path := tmp_path / f"traffic{suffix}", index=False)
    first, second, never = read_incidents(path, "Etc/GMT-1").until_s
    assert [first, second] == [datetime(2027, 3, 12, h, tzinfo=UTC).timestamp() for h in (23, 17)]
    assert never > 1e11


def test_a_live_speed_is_not_scaled_by_the_hour_as_well(under, two_roads):
    planner, ends = timed_run_on(two_roads, {}).planner, (lat_lon(50, 0), lat_lon(950, 0))
    times = [datetime(2027, 1, 4, hour, 30, tzinfo=UTC) for hour in range(12)]
    assert np.ptp([*map(planner.factor, times)]) > 0.3
    for time in times:
        slowed = under("way_id,speed (mph)\n2,10\n", time, planner).route(*ends, time=time)
        set_off_s = planner.durations.set_off_s * planner.factor(time)
        assert 0.6 * set_off_s < slowed.duration_s - 900 / 4.4704 < set_off_s


@pytest.mark.parametrize("seed", range(4))
def test_routes_under_random_closures_are_networkxs_without_those_ways(under, seed):
    (nodes, ways), rng = grid(7), np.random.default_rng(seed)
    compiled, area = build(nodes, ways), shapely.Point(rng.uniform(300, 900, 2)).buffer(130)
    closed = rng.choice([*ways], 8, replace=False).tolist()
    graph = nx.Graph(
        pair
        for way, (pair, _) in ways.items()
        if way not in closed and not area.intersects(shapely.LineString(map(nodes.get, pair)))
    )
    text = f'way_id,area\n,"{in_degrees(area)}"\n' + "".join(f"{way},\n" for way in closed)
    costs = Costs(compiled.roads.edges.length_m, 0.0 * compiled.roads.turns.to_edge)
    planner = under(text, planner=Planner(compiled, costs))
    kept = [*max(nx.connected_components(graph), key=len)]
    found = planner.matrix([lat_lon(*nodes[node]) for node in kept])
    expected = 200 * nx.floyd_warshall_numpy(graph.subgraph(kept), kept)
    np.testing.assert_allclose(found.distance_m, expected, atol=0.3)


def test_no_route_starts_or_ends_on_a_closed_road(under):
    planner = under("way_id\n2\n")
    found = planner.route(lat_lon(400, 0), lat_lon(600, 0))
    assert metres(found.lon_lat)[:, 1] == pytest.approx(300, abs=0.2)
    assert "any road" in under("way_id\n1\n2\n3\n4\n").route(WEST, EAST).reason


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("toll", STREET | {"toll": "yes"}),
        ("motorway", {"highway": "motorway_link", "oneway": "no"}),
        ("ferry", {"route": "ferry", "motor_vehicle": "yes"}),
    ],
)
def test_a_class_is_excluded_and_no_other(name, tags):
    nodes = {1: (-200, 0), 2: (0, 0), 3: (1000, 0), 4: (1200, 0), 5: (0, 9000), 6: (1000, 9000)}
    ways = {1: ([1, 2], STREET), 2: ([2, 3], tags), 3: ([2, 5, 6, 3], STREET), 4: ([3, 4], STREET)}
    compiled = build(nodes, ways)
    planner = Planner(compiled, starting_costs(compiled.roads))
    assert both_ways_m(planner.excluding([name])) == [19200] * 2
    assert both_ways_m(planner.excluding({"toll", "motorway", "ferry"} - {name})) == [1200] * 2
    with pytest.raises(InputError, match="are ferry, motorway, toll"):
        planner.excluding(["tunnel"])


def test_what_touches_no_road_is_reported(under, caplog):
    under("way_id\n2\n77\n")
    assert (
        "1 of 2 closures and speeds touch no road of this map, such as that of way 77"
        in caplog.text
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "needs a header"),
        ("road,speed\n1,2\n", "way_id; or area; or lat, lon"),
        ("way_id\nHigh Street\n", "row 2: way_id 'High Street' is not a way's id"),
        ("way_id,speed\n,20\n", "is empty, and there is no area"),
        ("way_id,speed\n2,slow\n", "is not a number"),
        ("way_id,speed\n2,N/A\n", "is not a speed, nor the word closed"),
        ("lat,lon,radius (km)\n1,2,3\n", "whose unit or zone is not known"),
        ("way_id,speed\n2,-5\n", "is not 0, or from"),
        ("way_id,current speed\n2,20\n", "in one named speed_kmh"),
        ("way_id,closed until\n2,2027-01-01\n", "in one named until"),
        ("way_id,direction\n2,north\n", "is not forward, backward or both"),
        ("way_id,until\n2,20270312\n", "is not like 2027-03-12 18:00"),
        ("way_id,until (CET)\n2,2027-03-12\n", "whose unit or zone is not known"),
        ("way_id,until,end\n2,,2027-03-12\n", "in one named until"),
        ("way_id,status\n2,open\n", "in one named speed_kmh"),
        ('way_id\n"123;456"\n', "is not a way's id"),
        ("way_id,until\n2,soon\n", "is not a time"),
        ("way_id,until\n2,03/04/2027\n", "day or the month first"),
        ("way_id,from,until\n2,2027-01-02,2027-01-01 08:00\n", "is not after its start"),
        ('area\n"LINESTRING (0 0, 1 1)"\n', "is not a polygon"),
        ("area\nthe market\n", "is not a polygon"),
        ('area\n"POLYGON ((0 0, 5000 0, 0 5000, 0 0))"\n', "is not in longitude and latitude"),
        ("lat,lon\n1,2\n", "radius_m"),
        ("lat,lon,radius\n120,2,50\n", "are not a place"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, text, complaint):
    (path := tmp_path / "traffic.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_incidents(path, "UTC")


def test_a_planner_that_is_replaced_is_freed_without_a_collection(under):
    planner = under("way_id,speed\n2,0\n3,20\n")
    planner.matrix([WEST, EAST])
    router = weakref.ref(planner.router(0))
    gc.disable()
    try:
        del planner
        assert router() is None
    finally:
        gc.enable()
