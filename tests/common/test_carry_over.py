"""Street terms on a newer map."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from support.chosen_runs import run_on
from support.edited_maps import Edits, edit_map, true_terms
from support.small_maps import STREET, osm_elements, osm_text
from trodden.irl.street_terms import NO_STREETS, all_street_terms, way_keys
from trodden.maps import open_map
from trodden.travel_times.areas import Areas
from trodden.travel_times.broadcast import PARTS_OF_WEEK, weight_count
from trodden.travel_times.learned import TravelTimes

HIGH, SERVICE = STREET | {"name": "High Street"}, {"highway": "service"}
ONE_WAY = HIGH | {"oneway": "yes"}
# High Street runs east through 1, 2 and 3. 4 is north of its end, and 5 to 6 is 8 m beside it.
NODES = {1: (0, 0), 2: (100, 0), 3: (400, 0), 4: (400, 200), 5: (0, 8), 6: (400, 8)}
SIDE = {9: ([3, 4], STREET)}


@pytest.fixture
def moved(tmp_path):
    """Gives the model that a run with some terms on the old ways has on the new ones."""

    def written(name, nodes, ways):
        (tmp_path / name).write_text(osm_text(osm_elements(nodes, dict(sorted(ways.items())))))
        return tmp_path / name

    def model(old, new, nodes=NODES, **terms):
        run = run_on(open_map(written("old.osm", NODES, SIDE | old)), {}, **terms)
        return run.on(written("new.osm", nodes, SIDE | new)).model

    return model


def warnings(caplog):
    return [each.getMessage() for each in caplog.records if each.levelno == logging.WARNING]


def test_a_split_and_reversed_way_passes_on_its_terms_and_its_turns(moved, caplog):
    new = {20: ([1, 2], HIGH), 21: ([3, 2], HIGH)}
    model = moved({1: ([1, 2, 3], HIGH)}, new, streets={1: (0.5, -0.2)}, turns=((1, 9, 0.7),))
    assert model.streets == {20: (0.5, -0.2), 21: (-0.2, 0.5)}
    assert (model.turns, warnings(caplog)) == (((-21, 9, 0.7),), [])


def test_merged_ways_share_their_terms_by_length_and_lose_the_turn_between_them(moved, caplog):
    old = {1: ([1, 2], HIGH), 2: ([2, 3], HIGH)}
    model = moved(old, {1: ([1, 2, 3], HIGH)}, streets={1: (0.8, 0.4)}, turns=((1, 2, 0.7),))
    assert (model.streets, model.turns) == ({1: (0.2, 0.1)}, ())
    assert "0.00 km of the 0.20 km (0.0%)" in warnings(caplog)[0]
    assert "1 of 1 such turns" in warnings(caplog)[0]


@pytest.mark.parametrize(
    ("was", "now", "heirs"),
    [
        ({}, {20: ([5, 6], SERVICE)}, {}),
        ({2: ([5, 6], ONE_WAY)}, {20: ([5, 6], ONE_WAY)}, {}),
        ({}, {20: ([6, 5], ONE_WAY)}, {}),
        ({}, {20: ([5, 6], ONE_WAY), 21: ([1, 2, 3], ONE_WAY)}, {21: (0.5, 0)}),
        ({}, {20: ([5, 6], ONE_WAY)}, {20: (0.5, 0)}),
        ({}, {20: ([1, 2, 3], SERVICE)}, {20: (0.5, 0)}),
    ],
    ids=["service road", "old twin", "opposite", "new twin", "moved", "retagged"],
)
def test_a_road_beside_a_street_takes_its_term_only_if_it_is_that_street(
    moved, caplog, was, now, heirs
):
    assert moved({1: ([1, 2, 3], ONE_WAY)} | was, now, streets={1: (0.5, 0)}).streets == heirs
    lost = [words.split(" of streets")[0] for words in warnings(caplog)]
    assert lost == ([] if heirs else ["The map lacks 0.40 km of the 0.40 km (100.0%)"])


def test_another_city_with_the_same_ids_gets_no_term(moved):
    ways, far = {1: ([1, 2, 3], HIGH)}, {n: (x, y + 90_000) for n, (x, y) in NODES.items()}
    model = moved(ways, ways, far, streets={1: (0.5, 0.5)}, turns=((1, 9, 0.7),))
    assert (model.streets, model.turns) == ({}, ())


@pytest.fixture(scope="module")
def krems(shared):
    """A real town, a third of whose streets and turns have a cost and a speed of their own."""
    compiled = open_map(path := shared / "data" / "maps" / "krems.osm.gz")
    roads, rng = compiled.roads, np.random.default_rng(0)
    every = all_street_terms(roads)
    terms = every.only(np.flatnonzero(rng.random(every.size) < 0.3))
    run = run_on(compiled)
    model = run.model.with_terms(terms, rng.normal(0, 0.5, terms.size))
    vector = np.zeros(weight_count(len(roads.profile.weight_names), NO_STREETS))
    facts = {"timezone": "UTC", "areas": Areas.over(roads), "travelled": [True] * PARTS_OF_WEEK}
    times = TravelTimes.of(vector, roads, NO_STREETS, **facts)
    model = model.model_copy(update={"times": times.model_copy(update={"streets": model.streets})})
    return path, replace(run, model=model, costs_by_context=model.costs_on(compiled))


def test_an_unchanged_map_has_exactly_the_same_costs(krems, caplog):
    path, run = krems
    again = run.on(path)
    assert all(map(np.array_equal, again.costs, run.costs, strict=True))
    assert (again.model, warnings(caplog)) == (run.model, [])


def test_terms_follow_the_roads_of_a_real_map_through_every_kind_of_edit(krems, tmp_path, caplog):
    path, run = krems
    edits = Edits(renumber=True, split=0.3, merge=0.3, reverse=0.3, delete=0.1, move_m=3)
    origin = edit_map(path, edited := tmp_path / "edited.osm.pbf", edits)
    moved = run.on(edited)
    roads = moved.map.roads
    true = np.array(true_terms(run.model, origin, roads))

    def share_right(model):
        is_right = np.abs(model.street_terms(way_keys(roads)) - true) < 0.01
        return np.average(is_right, weights=roads.edges.length_m)

    assert share_right(moved.model) > 0.98 > 0.5 > share_right(run.model)
    assert moved.model.times.streets == moved.model.streets
    assert 0.7 < len(moved.model.turns) / len(run.model.turns) < 1
    (words,) = warnings(caplog)
    assert 5 < float(words.split("(")[1].split("%")[0]) < 15
