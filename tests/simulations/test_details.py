"""Street terms, contexts and earlier cities, on people whose tastes are planted."""

import json
from datetime import datetime

import numpy as np
import osmium
import pandas as pd
import pytest

from support.cores import one_core
from trodden.errors import InputError
from trodden.io.route_pairs import read_pairs
from trodden.irl.conditions import read_calendar
from trodden.irl.contexts import Contexts
from trodden.irl.costs import fastest_costs, starting_costs
from trodden.irl.learned_model import Model
from trodden.irl.street_terms import all_street_terms, way_keys
from trodden.maps import open_map
from trodden.privacy.accounting import epsilon_of
from trodden.roads.layers import Layers
from trodden.route_task import read_broadcast
from trodden.run import Run
from trodden_server.irl.james_stein import JamesSteinEstimator
from trodden_server.irl.optimiser import NaturalGradient, Step
from trodden_server.irl.outer_loop import Crowd, OuterLoop
from trodden_server.report.budget_statement import state_budget
from trodden_sim import Config, Travellers, evaluate, simulate, simulate_tracks, write_town

QUICK = {"rounds": 10, "feature_outer_loops": 2, "epsilon": 16, "seed": 0}


def ways_named(town, name):
    segments = town.roads.segments
    return set(segments.way_id[segments.name == town.roads.names.index(name)].tolist())


@pytest.fixture(scope="module")
@one_core()
def shunned(town, town_file, tmp_path_factory):
    """A private run on people who shun one street for a reason that the map does not show."""
    table = tmp_path_factory.mktemp("shunned") / "ways.csv"
    table.write_text("way_id,x\n" + "".join(f"{way},1\n" for way in ways_named(town, "Street 9")))
    travellers = Travellers(people=50, trips=40, preferences={"edge.own.x": 0.7})
    tracks = simulate_tracks(open_map(town_file, "car", Layers(way_columns=table)), travellers)
    return simulate(town, tracks, Config(**QUICK)).run, tracks


@one_core()
def test_street_terms_find_what_no_tag_says(town, shunned):
    run, tracks = shunned
    values = pd.DataFrame(run.model.streets).mean().sort_values()
    planted = ways_named(town, "Street 9")
    assert len(planted & set(values.index[-len(planted) :])) >= len(planted) - 1
    without = simulate(town, tracks, Config(streets=False, **QUICK)).run
    assert without.model.streets == {}
    assert evaluate(run, tracks).cover > evaluate(without, tracks).cover + 0.005


def test_an_edited_map_keeps_what_was_learned_for_the_ways_that_remain(
    town_file, shunned, tmp_path
):
    run = shunned[0]
    with osmium.SimpleWriter(edited := tmp_path / "edited.osm.pbf") as writer:
        for element in osmium.FileProcessor(town_file):
            if not element.is_way() or element.id % 7:
                writer.add(element)
        writer.add_way(
            osmium.osm.mutable.Way(id=10**9, nodes=[1, 19], tags={"highway": "residential"})
        )
    run.save(tmp_path / "run")
    model, compiled = Run.open(tmp_path / "run").model, open_map(edited)

    def factors(roads, costs):
        factor = costs.edge_s / starting_costs(roads).edge_s
        return pd.Series(factor).groupby(way_keys(roads)).mean()

    before, after = (
        factors(run.basis_map.roads, run.costs),
        factors(model.basis(compiled).roads, model.costs_on(compiled)[0]),
    )
    kept = after.index.intersection(before.index)
    assert len(kept) == len(after) - 2 < len(before)
    assert after[kept].to_numpy() == pytest.approx(before[kept].to_numpy(), rel=1e-5)
    before_s, after_s = (
        factors(each.roads, fastest_costs(model.timed(each).roads)) for each in (run.map, compiled)
    )
    # An edge that is now cut elsewhere can have its middle in another cell.
    assert after_s[kept].to_numpy() == pytest.approx(before_s[kept].to_numpy(), rel=0.03)
    assert before[2 * min(ways_named(run.map, "Street 9")) :].std() > 0.05


def test_a_sum_of_noise_shrinks_away_and_a_sum_of_signal_stays():
    rng, signal = np.random.default_rng(0), np.full(400, 0.04)
    empty, full = JamesSteinEstimator(400), JamesSteinEstimator(400)
    for noise in rng.normal(0, 0.05, (16, 400)):
        empty.add(noise, 0.05, 1.0)
        full.add(signal + noise, 0.05, 1.0)
    assert empty.value.std() < 0.15 * 0.05 * 16**0.5
    assert full.value.mean() == pytest.approx(16 * 0.04, rel=0.12)


@pytest.mark.parametrize(
    ("time", "period"),
    [
        ("2025-01-06T08:30", "peak"),
        ("2025-01-06T16:30Z", "peak"),
        ("2025-07-07T16:59Z", "peak"),
        ("2025-07-07T17:00Z", "daytime"),
        ("2025-01-11T05:59", "night"),
        ("2025-01-11T08:30", "weekend"),
        ("2025-01-11T01:00Z", "peak"),
    ],
)
def test_periods_follow_local_time(time, period):
    contexts = Contexts(timezone="america/los_angeles")
    mixing = contexts.mixing[contexts.of(datetime.fromisoformat(time))]
    assert contexts.terms[mixing.argmax()] == period


@one_core()
def test_tastes_of_the_night_and_of_rain_are_learned_and_used(town, tmp_path):
    def tracks(start, **preferences):
        preferences = {f"edge.{name}": weight for name, weight in preferences.items()}
        table = simulate_tracks(town, Travellers(people=70, trips=10, preferences=preferences))
        clock = table["time"] - table.groupby("trip")["time"].transform("min")
        weeks = pd.to_timedelta(7 * (table["trip"] % 6), unit="D")
        return table.assign(
            time=pd.Timestamp(start) + weeks + clock, trip=table["trip"].astype(str) + start
        )

    day, night, wet = "2025-01-06T12:00+09:00", "2025-01-06T23:00+09:00", "2025-01-08T12:00+09:00"
    spells = pd.date_range("2025-01-08T00:00+09:00", periods=6, freq="7D")
    rows = {"From": spells, "To": spells + pd.Timedelta(days=1), "Weather": "Rain"}
    pd.DataFrame(rows).to_csv(weather := tmp_path / "weather.csv", index=False)
    table = pd.concat([tracks(day), tracks(night, lit=-0.5), tracks(wet, primary=0.6)])
    config = Config(timezone="Asia/Tokyo", conditions=weather, **QUICK)
    simulate(town, table, config, out=tmp_path / "run")
    run = Run.open(tmp_path / "run")
    assert "weather.csv" not in (tmp_path / "run/run.json").read_text()

    def feels(name, time, condition=None):
        costs = run.costs_by_context[run.model.contexts.of(datetime.fromisoformat(time), condition)]
        has = town.roads.edges.features[:, list(town.roads.profile.edge_features).index(name)] > 0
        change = np.log(costs.edge_s / starting_costs(town.roads).edge_s)
        return change[has].mean() - change[~has].mean()

    assert feels("lit", night) < feels("lit", day) - 0.2
    assert feels("primary", day, "rain") > feels("primary", day) + 0.2
    assert evaluate(run, table, conditions=weather).cover > evaluate(run, table).cover + 0.01

    ends = np.random.default_rng(0).uniform([45.001, -29.998] * 2, [45.02, -29.972] * 2, (30, 4))
    pairs = pd.DataFrame(ends, columns=["from_lat", "from_lon", "to_lat", "to_lon"])
    pairs.assign(time=[day, night, ""] * 10, condition=["RAIN", "", ""] * 10).to_csv(
        tmp_path / "p.csv"
    )
    _, *asked, _ = read_pairs(tmp_path / "p.csv", run.planner)
    whens = [
        (datetime.fromisoformat(day), "rain"),
        (datetime.fromisoformat(night), None),
        (None, None),
    ]
    one_by_one = [
        run.planner.route(row[:2], row[2:], time=time, condition=condition).cost_s
        for row, (time, condition) in zip(ends, whens * 10, strict=True)
    ]
    assert [route.cost_s for route in run.planner.routes(*asked)] == one_by_one
    assert [route.cost_s for route in run.planner.routes(*asked[:2])] != one_by_one
    with pytest.raises(InputError, match=r"no condition 'snow'\. It knows: rain"):
        run.planner.route(ends[0, :2], ends[0, 2:], condition="snow")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2025-01-02,2025-01-01,rain", "row 2: to '2025-01-01' is not after"),
        ("2025-01-01,2025-01-03,rain\n2025-01-02,2025-01-04,fog", "row 3: from .* is within"),
        ("2025-01-01,2025-01-03,Night", "'night', which is a period"),
        ("soon,2025-01-01,rain", "row 2: from 'soon' is not a time"),
        ("\n".join(f"2025-01-0{n},2025-01-0{n + 1},c{n}" for n in range(1, 6)), "has 5 conditions"),
    ],
)
def test_a_wrong_table_of_conditions_is_named(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"from,to,condition\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_calendar("UTC", tmp_path / "a.csv")


@one_core()
def test_a_new_city_starts_from_others_leaves_them_alone_and_reports_their_privacy(town, tmp_path):
    first, second, third, open_run = (tmp_path / name for name in "abcd")
    simulate(
        town, simulate_tracks(town, Travellers(people=100)), Config(epsilon=8, rounds=6), out=first
    )
    stored = {file.name: file.read_bytes() for file in first.iterdir()}
    other = open_map(write_town(tmp_path / "other.osm.pbf", blocks=14, seed=5))
    few, test = (simulate_tracks(other, Travellers(people=n, trips=4, seed=n)) for n in (5, 200))

    def train(out=None, **settings):
        with pytest.warns(UserWarning, match="too few"):
            return simulate(other, few, Config(rounds=2, **settings), out=out).run

    alone, helped = train(), train(second, start_from=first)
    assert evaluate(helped, test).cover > evaluate(alone, test).cover + 0.04
    assert stored == {file.name: file.read_bytes() for file in first.iterdir()}
    earlier = Run.open(first)
    assert helped.model.shared == pytest.approx(
        {k: w / 2 for k, w in earlier.model.weights.items()}
    )

    # The first run is inherited twice over, and counts once.
    last = train(third, start_from=(first, second))
    privacy, toll = last.privacy, [each.model.weights["edge.toll"] for each in (earlier, helped)]
    assert last.model.shared["edge.toll"] == pytest.approx(sum(toll) / 3)
    assert [round(each.epsilon) for each in privacy.inherited] == [8, 1]
    rho = earlier.privacy.rho + helped.privacy.rho + privacy.rho
    assert (privacy.private, round(privacy.epsilon)) == (True, 1)
    assert privacy.combined.epsilon == pytest.approx(epsilon_of(rho, 1e-6), rel=1e-3)
    assert f"{privacy.combined.epsilon:.3g}" in privacy.headline
    assert "Inherited" in state_budget(privacy).sections
    assert json.loads((third / "run.json").read_text())["config"]["start_from"] == []

    simulate(other, few, Config(rounds=1, privacy=False), out=open_run)
    tainted = train(start_from=open_run).privacy
    assert (tainted.private, tainted.reason) == (False, "it starts from a run that is not private")
    with pytest.raises(InputError, match="is a run to start from"):
        simulate(other, few, Config(start_from=first), out=first)
    with pytest.raises(InputError, match="is for mode car, and this run for bike"):
        simulate(
            tmp_path / "other.osm.pbf",
            few.drop(columns=["mode", "time"]),
            Config(mode="bike", start_from=first),
        )


def test_what_chance_explains_among_few_trips_shrinks_away_without_any_noise():
    chance, signal = np.random.default_rng(0).normal(0, 0.002, 400), np.full(400, 0.01)
    empty, full = (JamesSteinEstimator(400, sampling=400 * 0.002**2) for _ in range(2))
    for _ in range(8):
        empty.add(chance, 0, 1.0)
        full.add(signal + chance, 0, 1.0)
    assert empty.value.std() < 0.15 * 8 * 0.002
    assert full.value.mean() == pytest.approx(8 * 0.01, rel=0.06)


def test_a_turn_has_its_own_term_only_from_one_way_and_direction_into_the_other(town):
    terms, key, turns = all_street_terms(town.roads), way_keys(town.roads), town.roads.turns
    rng = np.random.default_rng(0)
    terms = terms.only(np.sort(rng.choice(terms.size, 300, replace=False)))
    values = rng.normal(size=terms.size).round(2)
    plain = Model(profile=town.roads.profile, weights={})
    model = Model.model_validate_json(plain.with_terms(terms, values).model_dump_json())
    by_pair = dict(zip(map(tuple, terms.turn_keys.tolist()), values[terms.of_ways :], strict=True))
    pairs = zip(key[turns.from_edge], key[turns.to_edge], strict=True)
    factors = np.exp([by_pair.get(pair, 0) for pair in pairs])
    assert (factors != 1).sum() > 100
    expected_s = starting_costs(town.roads).turn_s * factors
    assert model.costs_on(town)[0].turn_s == pytest.approx(expected_s, rel=1e-5)


def test_a_resumed_run_keeps_the_directions_that_it_began_with(town, tmp_path):
    def projection(noise):
        config, crowd = Config(feature_outer_loops=1), Crowd(1000, 100, noise)
        learning = OuterLoop(town, config, crowd, basis_file=tmp_path / "basis.npz")
        learning.step(None)
        return read_broadcast(learning.parameters(), town.roads.profile).projection

    assert np.array_equal(projection(0.02), projection(0.01))
    (tmp_path / "basis.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"basis\.npz is .*damaged"):
        projection(0.02)


@pytest.mark.parametrize("stiffness", [0.0, 6.0])
def test_margins_hold_the_real_spread_and_are_under_twice_as_wide(stiffness):
    rng, identity = np.random.default_rng(0), np.eye(40)
    ends, stated = [], []
    for _ in range(30):
        weights, optimiser, trail = np.zeros(40), NaturalGradient(0.07), []
        steps = optimiser.steps
        for number in range(12):
            direction = stiffness * (0.015 - weights) + rng.normal(0, 0.02, 40)
            steps[number] = Step(direction, 0.02, 0.07 * identity / (1 + number) ** 0.5, identity)
            trail.append(weights := weights + direction @ steps[number].to_move)
        ends.append(np.mean(trail[8:], axis=0))
        stated.append(optimiser.errors(12, rng).std())
    assert 0.85 < np.mean(stated) / np.std(ends, axis=0).mean() < 2
