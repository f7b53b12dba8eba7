"""Each rule of access, on a map with a short way that the rule may close and a long way round."""

import pytest

from support.small_maps import STREET, build, route
from trodden.errors import InputError
from trodden.roads.osm.tags import WayReader
from trodden.roads.profile import load_profile

NODES = {1: (0, 0), 2: (200, 0), 3: (400, 0), 4: (0, 9e4), 5: (400, 9e4), 6: (-99, 0), 7: (499, 0)}
OTHER_WAYS = {2: ([1, 4, 5, 3], STREET), 3: ([6, 1], STREET), 4: ([3, 7], STREET)}
BOTH, THERE, BACK, NEITHER = (True, True), (True, False), (False, True), (False, False)
MOTORS, VEHICLES = "car truck motorcycle", "car truck motorcycle bike"
EVERYONE = f"{VEHICLES} foot"


def shortcut(mode, tags, **more):
    compiled = build(NODES, {1: ([1, 2, 3], tags), **OTHER_WAYS}, mode=mode, **more)
    ends = (-90, 0), (490, 0)
    return tuple(route(compiled, *pair).distance_m < 1000 for pair in (ends, ends[::-1]))


def check(limited, outcome, tags, **more):
    """The modes named have the outcome, and all others go both ways."""
    found = {mode: shortcut(mode, tags, **more) for mode in EVERYONE.split()}
    assert found == {mode: outcome if mode in limited.split() else BOTH for mode in found}


@pytest.mark.parametrize(
    ("tags", "limited"),
    [
        ({}, ""),
        ({"access": "private"}, EVERYONE),
        ({"access": "destination"}, EVERYONE),
        ({"hgv": "destination"}, "truck"),
        ({"motorcar": "customers"}, "car truck"),
        ({"motor_vehicle": "agricultural; destination"}, MOTORS),
        ({"motor_vehicle": "destination;yes"}, ""),
        ({"maxweight": "7.5", "maxweight:conditional": "none @ destination"}, "truck"),
        ({"motor_vehicle:conditional": "no @ (weight>7.5)"}, "truck"),
        ({"motor_vehicle:conditional": "no @ (length < 3 m AND 07:00-09:00)"}, "motorcycle"),
        ({"access:conditional": "no @ flood"}, ""),
        ({"access:conditional": "no @ (2020 Jan 01-2020 Mar 01)"}, ""),
        ({"access": "restricted"}, EVERYONE),
        ({"impassable": "yes"}, EVERYONE),
        ({"highway": "path", "via_ferrata_scale": "2"}, EVERYONE),
        ({"highway": "path", "sac_scale": "alpine_hiking"}, EVERYONE),
        ({"highway": "path", "sac_scale": "demanding_mountain_hiking"}, VEHICLES),
        ({"highway": "footway", "bicycle": "no"}, VEHICLES),
        ({"highway": "footway", "foot": "private"}, EVERYONE),
        ({"access": "no", "foot": "yes"}, VEHICLES),
        ({"access": "no", "vehicle": "yes"}, "foot"),
        ({"access": "no", "motorcar": "yes"}, "truck motorcycle bike foot"),
        ({"vehicle": "no"}, VEHICLES),
        ({"vehicle": "no", "bicycle": "yes"}, MOTORS),
        ({"access": "yes", "motor_vehicle": "no"}, MOTORS),
        ({"motor_vehicle": "no", "motorcycle": "yes"}, "car truck"),
        ({"motor_vehicle": "agricultural;forestry"}, MOTORS),
        ({"motorcar": "no"}, "car truck"),
        ({"motorcar": "no", "hgv": "yes"}, "car"),
        ({"hgv": "no"}, "truck"),
        ({"bicycle": "use_sidepath"}, "bike"),
        ({"bicycle": "dismount"}, ""),
        ({"foot": "no"}, "foot"),
        ({"area": "yes"}, MOTORS),
        ({"highway": "construction"}, EVERYONE),
        ({"highway": "motorway", "oneway": "no"}, "bike foot"),
        ({"highway": "motorway", "oneway": "no", "bicycle": "yes"}, "foot"),
        ({"highway": "trunk", "motorroad": "yes"}, "bike foot"),
        ({"highway": "footway"}, MOTORS),
        ({"highway": "footway", "access": "yes"}, MOTORS),
        ({"highway": "footway", "bicycle": "yes"}, MOTORS),
        ({"highway": "steps"}, MOTORS),
        ({"highway": "path"}, MOTORS),
        ({"highway": "cycleway"}, f"{MOTORS} foot"),
        ({"highway": "cycleway", "foot": "designated"}, MOTORS),
        ({"highway": "pedestrian"}, MOTORS),
        ({"highway": "pedestrian", "motor_vehicle": "yes"}, ""),
        ({"highway": "track"}, MOTORS),
        ({"highway": "track", "motor_vehicle": "yes"}, ""),
        ({"maxheight": "3.8"}, "truck"),
        ({"maxheight": "4.0 m"}, ""),
        ({"maxheight": "12'6\""}, "truck"),
        ({"maxheight": "14'"}, ""),
        ({"maxheight": "default"}, ""),
        ({"maxheight:physical": "3,5"}, "truck"),
        ({"maxweight": "7.5"}, "truck"),
        ({"maxweight": "7.25747792"}, "truck"),
        ({"maxweight": "44 t"}, ""),
        ({"maxweight": "3500 kg"}, "truck"),
        ({"maxweight": "10,000 lbs"}, "truck"),
        ({"maxweight": "42 st"}, "truck"),
        ({"maxweight": "1"}, "car truck"),
        ({"maxweight": "7.5", "maxweight:hgv": "none"}, ""),
        ({"maxweightrating:hgv": "12"}, "truck"),
        ({"maxaxleload": "8"}, "truck"),
        ({"maxlength": "12"}, "truck"),
        ({"maxwidth": "1.5"}, "car truck"),
    ],
)
def test_tags_close_a_way_to_some_modes(tags, limited):
    check(limited, NEITHER, STREET | tags)


@pytest.mark.parametrize(
    ("tags", "limited"),
    [
        ({"man_made": "pier"}, MOTORS),
        ({"railway": "platform"}, MOTORS),
        ({"route": "shuttle_train"}, "bike foot"),
    ],
)
def test_some_ways_are_no_highways(tags, limited):
    check(limited, NEITHER, tags)


@pytest.mark.parametrize(
    ("tags", "limited", "outcome"),
    [
        ({"oneway": "yes"}, VEHICLES, THERE),
        ({"oneway": "-1"}, VEHICLES, BACK),
        ({"oneway": "reversible"}, VEHICLES, NEITHER),
        ({"oneway": "alternating"}, "", BOTH),
        ({"junction": "roundabout"}, VEHICLES, THERE),
        ({"junction": "roundabout", "oneway": "no"}, "", BOTH),
        ({"highway": "motorway", "bicycle": "yes", "foot": "yes"}, VEHICLES, THERE),
        ({"oneway": "yes", "oneway:bicycle": "no"}, MOTORS, THERE),
        ({"oneway": "yes", "cycleway": "opposite"}, MOTORS, THERE),
        ({"oneway": "yes", "cycleway:left": "opposite_lane"}, MOTORS, THERE),
        ({"oneway": "yes", "cycleway:left": "lane", "cycleway:left:oneway": "-1"}, MOTORS, THERE),
        ({"oneway": "yes", "bicycle:backward": "yes"}, MOTORS, THERE),
        ({"oneway": "yes", "cycleway": "lane"}, VEHICLES, THERE),
        ({"oneway:bicycle": "yes"}, "bike", THERE),
        ({"oneway:foot": "yes"}, "foot", THERE),
        ({"vehicle:backward": "no"}, VEHICLES, THERE),
        ({"maxweight:forward": "5"}, "truck", BACK),
    ],
)
def test_tags_make_a_way_one_way_for_some_modes(tags, limited, outcome):
    check(limited, outcome, STREET | tags)


@pytest.mark.parametrize(
    ("tags", "limited"),
    [
        ({"barrier": "bollard"}, MOTORS),
        ({"barrier": "bollard", "motor_vehicle": "yes"}, ""),
        ({"barrier": "bus_trap"}, "car truck"),
        ({"barrier": "stile"}, VEHICLES),
        ({"barrier": "wall"}, EVERYONE),
        ({"barrier": "gate"}, ""),
        ({"barrier": "yes"}, EVERYONE),
        ({"barrier": "wedge"}, MOTORS),
        ({"barrier": "gate", "motorcar": "no"}, "car truck"),
        ({"barrier": "lift_gate", "motor_vehicle": "destination"}, MOTORS),
        ({"barrier": "gate", "locked:conditional": "yes @ (22:00-06:00)"}, EVERYONE),
        ({"access": "no"}, EVERYONE),
        ({"highway": "crossing", "bicycle": "no"}, ""),
        ({"barrier": "gate", "locked": "yes"}, EVERYONE),
        ({"barrier": "gate", "access": "private"}, EVERYONE),
        ({"barrier": "gate", "access": "private", "foot": "yes"}, VEHICLES),
        ({"barrier": "height_restrictor", "maxheight": "2.1"}, "truck"),
    ],
)
def test_a_barrier_stops_some_modes(tags, limited):
    check(limited, NEITHER, STREET, node_tags={2: tags})


@pytest.mark.parametrize(
    ("tags", "limited"),
    [
        ({}, ""),
        ({"foot": "yes", "bicycle": "yes"}, MOTORS),
        ({"foot": "yes", "motor_vehicle": "yes", "hgv": "no"}, "truck"),
        ({"foot": "no", "motor_vehicle": "yes"}, "foot"),
        ({"access": "private"}, EVERYONE),
    ],
)
def test_a_ferry_takes_some_modes(tags, limited):
    check(limited, NEITHER, {"route": "ferry"} | tags)


@pytest.mark.parametrize(("duration", "seconds"), [("00:25", 1500), ("5", 300), ("soon", 96)])
def test_a_ferry_takes_its_mapped_time(duration, seconds):
    ways = OTHER_WAYS | {1: ([1, 2, 3], {"route": "ferry", "duration": duration})}
    found = route(build(NODES, ways), (-50, 0), (450, 0))
    assert found.duration_s == pytest.approx(seconds + 100 / (25 / 3.6), abs=0.5)
    assert found.cost_s == pytest.approx(found.duration_s + 900)


@pytest.mark.parametrize(
    ("to_way", "tags", "limited"),
    [
        (1, {"restriction": "no_straight_on"}, VEHICLES),
        (2, {"restriction": "only_left_turn"}, VEHICLES),
        (1, {"restriction": "only_straight_on"}, ""),
        (1, {"restriction:motorcar": "no_straight_on"}, "car"),
        (1, {"restriction:hgv": "no_straight_on"}, "truck"),
        (1, {"type": "restriction:hgv", "restriction": "no_straight_on"}, "truck"),
        (1, {"restriction:foot": "no_straight_on"}, "foot"),
        (1, {"restriction": "no_straight_on", "except": "psv; bicycle"}, MOTORS),
        (1, {"restriction": "no_straight_on", "except": "motor_vehicle"}, "bike"),
        (99, {"restriction": "only_left_turn"}, ""),
    ],
)
def test_a_restriction_via_a_node_binds_one_direction(to_way, tags, limited):
    if "foot" in limited:  # A walker may turn back anywhere, so the way round must be barred too.
        tags_of = [(3, 1, to_way, tags), (2, 1, 1, tags)]
        check(limited, BACK, STREET, restrictions=tags_of)
    else:
        check(limited, BACK, STREET, restrictions=[(3, 1, to_way, tags)])


@pytest.mark.parametrize(
    ("to_way", "tags", "limited"),
    [
        (4, {"restriction": "no_straight_on"}, VEHICLES),
        (2, {"restriction": "only_left_turn"}, VEHICLES),
        (4, {"restriction": "only_straight_on"}, ""),
        (4, {"restriction": "no_straight_on", "except": "bicycle"}, MOTORS),
    ],
)
def test_a_restriction_via_a_way_binds_one_direction(to_way, tags, limited):
    # Without turning back, which would get round the rule lawfully.
    no_u_turn = (1, 3, 1, {"restriction": "no_u_turn"})
    check(limited, BACK, STREET, restrictions=[(3, [1], to_way, tags), no_u_turn])


@pytest.mark.parametrize(
    ("tags", "car_kmh", "truck_kmh"),
    [
        ({"maxspeed": "50"}, 40, 37.5),
        ({"maxspeed": "25 mph"}, 32.19, 30.18),
        ({"maxspeed": "120"}, 96, 80),
        ({"maxspeed": "100", "maxspeed:hgv": "60"}, 80, 45),
        ({"maxspeed": "DE:rural"}, 80, 75),
        ({"maxspeed": "FR:rural"}, 64, 60),
        ({"maxspeed": "RU:urban"}, 48, 45),
        ({"maxspeed": "XX:urban"}, 40, 37.5),
        ({"maxspeed": "DE:zone:30"}, 24, 22.5),
        ({"maxspeed:type": "GB:nsl_single"}, 77.25, 72.42),
        ({"source:maxspeed": "GB:zone20"}, 25.75, 24.14),
        ({"maxspeed": "walk"}, 5.6, 5.25),
        ({"maxspeed": "none"}, 25, 25),
        ({"maxspeed": "0"}, 25, 25),
        ({"maxspeed": "1e9"}, 25, 25),
    ],
)
def test_speed_is_a_share_of_the_limit_or_else_that_of_the_class(tags, car_kmh, truck_kmh):
    speeds = [
        WayReader(load_profile(mode)).both_ways(STREET | tags)[0].speed_kmh
        for mode in ("car", "truck", "bike")
    ]
    assert speeds == pytest.approx([car_kmh, truck_kmh, 17], abs=0.01)


def test_a_profile_of_ones_own_changes_only_what_it_names(tmp_path):
    van, chair = tmp_path / "van.toml", tmp_path / "chair.toml"
    van.write_text('extends = "truck"\n[access.size]\nheight_m = 2.6\n')
    chair.write_text('extends = "foot"\n[classes]\nsteps = false\n')
    assert shortcut(van, STREET | {"maxheight": "3"}) == BOTH
    assert shortcut(van, STREET | {"maxweight": "7.5"}) == NEITHER
    assert shortcut(chair, {"highway": "steps"}) == NEITHER
    assert shortcut(chair, {"highway": "footway"}) == BOTH


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "boat"', "no mode 'boat'"),
        ('extends = "car"\nspeed = 3', "speed: Extra inputs"),
        ('extends = "car"\n[edge_features.view]\nlabel = "views"', "edge_features.view: give one"),
        ('mode = "car"', "access: Field required"),
        ("[", "cannot be read as a TOML"),
    ],
)
def test_a_wrong_profile_is_named(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_profile(tmp_path / "own.toml")
