"""With no OSM file, an export writes a map. Importing that again must give the run's routes."""

from datetime import UTC, datetime

import numpy as np
import osmium
import pytest

from support.chosen_runs import run_on
from support.small_maps import STREET, build, grid, route
from trodden.maps import compile_map
from trodden.roads.profile import load_profile
from trodden_server.exports import export

MAP = "trodden.osm.pbf"
# A short way of three parts from 1 to 4, and one of 2.6 km round.
NODES = {n: (200 * n - 200, 0) for n in range(1, 6)} | {6: (0, 1e3), 7: (600, 1e3), 9: (-200, 0)}
WAYS = {n + 1: ([n or 9, n + 1], STREET) for n in range(5)} | {6: ([1, 6, 7, 4], STREET)}
ENDS = (-100, 0), (700, 0)
RUSH = "no @ (07:00-09:00)"


def rebuilt(compiled, folder, engine="brouter", **more):
    export(run_on(compiled, {}), engine, folder, force=True, **more)
    return folder / MAP


def is_direct_both_ways(compiled):
    return [route(compiled, *ends).distance_m < 900 for ends in (ENDS, ENDS[::-1])]


def elements(path, kind):
    return [dict(each.tags) for each in osmium.FileProcessor(path) if each.type_str() == kind]


@pytest.mark.parametrize(
    ("mode", "tags", "more", "expected"),
    [
        ("car", {}, {}, [True, True]),
        ("car", {"oneway": "-1"}, {}, [False, True]),
        ("car", {"oneway": "reversible"}, {}, [False, False]),
        ("car", {"access": "destination"}, {}, [False, False]),
        ("car", {"access:conditional": RUSH}, {}, [False, False]),
        ("car", {"highway": "track", "motorcar": "yes", "maxspeed": "30"}, {}, [True, True]),
        ("motorcycle", {"motorcycle": "no"}, {}, [False, False]),
        ("truck", {"maxheight": "3"}, {}, [False, False]),
        ("bike", {"oneway": "yes", "cycleway": "opposite"}, {}, [True, True]),
        ("foot", {"oneway:foot": "yes"}, {}, [True, False]),
        ("foot", {}, {"node_tags": {2: {"barrier": "gate", "locked": "yes"}}}, [False, False]),
        ("car", {}, {"node_tags": {2: {"access": "destination"}}}, [False, False]),
        ("car", {}, {"restrictions": [(2, 2, 3, {"restriction": "no_left_turn"})]}, [False, True]),
        (
            "truck",
            {},
            {"restrictions": [(1, [2, 3], 4, {"restriction:hgv": "no_straight_on"})]},
            [False, True],
        ),
        (
            "car",
            {},
            {"restrictions": [(3, 3, 4, {"restriction:conditional": "no_left_turn @ Mo"})]},
            [False, True],
        ),
    ],
)
def test_the_written_map_closes_what_the_run_closes_in_plain_tags(
    mode, tags, more, expected, tmp_path
):
    compiled = build(NODES, WAYS | {3: ([2, 3], STREET | tags)}, mode=mode, **more)
    path = rebuilt(compiled, tmp_path)
    assert is_direct_both_ways(compile_map(path, load_profile(mode))) == expected
    keys = {key for kind in "nwr" for each in elements(path, kind) for key in each}
    assert not {key for key in keys if "conditional" in key or key in ("maxheight", "locked")}


def test_a_turn_that_is_banned_at_times_follows_the_time_of_the_export(tmp_path):
    rule = 2, 2, 3, {"restriction:conditional": "no_left_turn @ (07:00-09:00)"}
    compiled = build(NODES, WAYS, [rule])
    for hour, count in (7, 1), (12, 0):
        path = rebuilt(compiled, tmp_path, time=datetime(2027, 1, 4, hour, 30, tzinfo=UTC))
        assert len(elements(path, "r")) == count


def test_only_the_turns_that_the_map_bans_are_written(tmp_path):
    assert not elements(rebuilt(build(*grid(4)), tmp_path), "r")
    rules = [(2, 5, 2, {"restriction": "no_u_turn"})]
    assert elements(rebuilt(build(*grid(4), rules), tmp_path), "r") == [
        {"type": "restriction", "restriction": "no_u_turn"}
    ]


@pytest.mark.parametrize("mode", ["car", "bike", "foot"])
def test_the_written_map_has_the_speeds_and_features_that_the_engine_reads(mode, tmp_path):
    kinds = [
        {"highway": "primary", "maxspeed": "70", "lanes": "4", "name": "High Street"},
        {"highway": "secondary", "maxspeed:forward": "30", "maxspeed:backward": "60", "lit": "yes"},
        {"highway": "service", "service": "driveway", "surface": "gravel", "tunnel": "yes"},
        {"highway": "residential", "surface": "sett", "bridge": "yes", "smoothness": "horrible"},
        {"highway": "tertiary", "oneway": "yes", "lanes": "2", "cycleway:right": "lane"},
        {"highway": "footway"},
        {"route": "ferry", "motorcar": "yes", "duration": "01:02:03"},
    ]
    nodes, ways = grid(4)
    ways |= {way: (ways[way][0], tags) for way, tags in enumerate(kinds, 1)}
    controls = {11: {"highway": "traffic_signals"}, 12: {"highway": "stop"}}
    compiled = build(nodes, ways, node_tags=controls, mode=mode)
    ours, again = compiled.roads, compile_map(rebuilt(compiled, tmp_path), load_profile(mode)).roads
    assert again.edges.time_s == pytest.approx(ours.edges.time_s)
    names = np.array([*ours.profile.edge_features])
    differing = names[~np.isclose(ours.edges.features, again.edges.features).all(axis=0)]
    # A limit for each direction is not what the feature of a plain `maxspeed` asks for.
    assert set(differing) <= {"speed_limit"}
    assert np.array_equal(again.turns.features, ours.turns.features)
