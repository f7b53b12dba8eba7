from datetime import UTC, datetime

import osmium
import pytest

from support.chosen_runs import run_on
from support.small_maps import STREET, build, grid, osm_elements, osm_text
from trodden.errors import InputError
from trodden.maps import open_map
from trodden.roads.profile import load_profile
from trodden_server.exports import export


@pytest.fixture
def copy_of(tmp_path):
    """A grid with more tags on ways 1, 2 and so on. Gives the copy's elements by kind and id."""

    def copy(*way_tags, mode="car", engine="graphhopper", time=None, **more):
        nodes, ways = grid(4)
        for way, tags in enumerate(way_tags, 1):
            ways[way] = ways[way][0], {key: text for key, text in (STREET | tags).items() if text}
        source = tmp_path / "source.osm"
        source.write_text(osm_text(osm_elements(nodes, ways, **more)))
        run = run_on(open_map(source, load_profile(mode)), {})
        export(run, engine, tmp_path, osm=source, time=time, force=True)
        return {
            (each.type_str(), each.id): dict(each.tags)
            | ({"nodes": [node.ref for node in each.nodes]} if each.is_way() else {})
            for each in osmium.FileProcessor(tmp_path / "trodden.osm.pbf")
        }

    return copy


@pytest.mark.parametrize(
    ("mode", "tags"),
    [
        ("car", {"motor_vehicle": "official"}),
        ("car", {"oneway": "reversible"}),
        ("motorcycle", {"motorcycle": "no"}),
        ("truck", {"maxheight": "3"}),
        ("bike", {"impassable": "yes"}),
    ],
)
def test_a_way_whose_closure_an_engine_misses_is_left_out(mode, tags, copy_of):
    found = copy_of(tags, {"name": "Open Road"}, mode=mode)
    assert ("w", 1) not in found
    assert found["w", 2]["name"] == "Open Road"


def test_a_way_that_is_open_to_the_mode_alone_loses_what_would_close_it(copy_of):
    tags = {"access": "no", "motorcar": "no", "hgv": "yes", "maxweight": "50"}
    found = copy_of(tags, {"hgv": "delivery"}, mode="truck")
    assert found["w", 1].keys() == {"highway", "access", "oneway", "nodes"}
    assert (found["w", 1]["access"], found["w", 2]["motorcar"]) == ("yes", "destination")


@pytest.mark.parametrize(("engine", "mph_30"), [("graphhopper", "48"), ("brouter", "50")])
def test_speed_limits_become_numbers_that_the_engine_keeps(engine, mph_30, copy_of):
    found = copy_of({"maxspeed": "DE:rural"}, {"maxspeed:forward": "30 mph"}, engine=engine)
    assert found["w", 1]["maxspeed"] == "100"
    assert found["w", 2]["maxspeed:forward"] == mph_30
    assert "maxspeed" not in found["w", 2]


def test_a_cyclist_gets_a_plain_direction_and_a_place_to_push(copy_of):
    against = {"oneway:bicycle": "-1", "cycleway:both": "lane"}
    pier = {"highway": "", "man_made": "pier"}
    found = copy_of(against, {"oneway": "yes", "cycleway": "opposite"}, pier, mode="bike")
    assert (found["w", 1]["oneway"], found["w", 2]["oneway"]) == ("-1", "no")
    assert "cycleway:both" not in found["w", 1]
    assert (found["w", 3]["highway"], found["w", 3]["bicycle"]) == ("footway", "dismount")


def test_a_walker_gets_a_direction_that_brouter_keeps(copy_of):
    found = copy_of({"oneway:foot": "-1"}, {"oneway": "yes"}, mode="foot", engine="brouter")
    assert found["w", 1]["conveying"] == "backward"
    assert "conveying" not in found["w", 2]


def test_no_two_ways_share_a_barrier_at_a_junction_and_an_open_one_goes(copy_of):
    barriers = {6: {"barrier": "planter"}, 11: {"barrier": "bollard", "motorcycle": "yes"}}
    found = copy_of(mode="motorcycle", node_tags=barriers)
    used = [node for tags in found.values() for node in tags.get("nodes", [])]
    fences = [node for node in used if found["n", node].get("barrier") == "fence"]
    assert len(fences) == len(set(fences)) == 4
    assert found["n", 11] == {}


def test_a_closure_at_set_times_follows_the_time_of_the_export(copy_of):
    tags = {"access:conditional": "no @ (07:00-09:00)"}
    rush, noon = (copy_of(tags, time=datetime(2027, 1, 4, h, tzinfo=UTC)) for h in (7, 12))
    assert ("w", 1) not in rush
    assert ("w", 1) not in copy_of(tags)
    assert "access:conditional" not in noon["w", 1]


def test_only_the_turn_restrictions_of_the_mode_stay(copy_of, tmp_path):
    rules = [
        (1, 2, 4, {"restriction:hgv": "no_left_turn"}),
        (2, 5, 8, {"restriction": "no_left_turn"}),
    ]
    plain = {"type": "restriction", "restriction": "no_left_turn"}
    for mode, count in {"truck": 2, "car": 1, "foot": 0}.items():
        assert [*copy_of(mode=mode, restrictions=rules).values()].count(plain) == count
    assert "turn_costs" in (tmp_path / "config.yml").read_text()


@pytest.mark.parametrize(
    ("engine", "text", "cure"),
    [
        ("brouter", "<osm", "cannot be read"),
        ("brouter", osm_text(osm_elements(*grid(2))), "lacks roads"),
        ("geojson", "", "Leave it out"),
    ],
)
def test_a_wrong_file_gives_one_message_and_writes_nothing(engine, text, cure, tmp_path):
    (tmp_path / "other.osm").write_text(text)
    with pytest.raises(InputError, match=cure):
        export(run_on(build(*grid(3))), engine, tmp_path / "out", osm=tmp_path / "other.osm")
    assert not (tmp_path / "out").exists()
