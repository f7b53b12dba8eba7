"""Chance is neither learned from nor reported."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.chosen_runs import run_on
from support.cores import one_core
from trodden.explanation import Explainer
from trodden.findings import NOTHING_LEARNED, Findings
from trodden.irl.costs import starting_costs
from trodden.maps import open_map
from trodden.planner import Planner
from trodden.route_task import vector_length
from trodden_cli.training.summary import report_training
from trodden_server.federated.rounds import Mean
from trodden_server.irl.outer_loop import Crowd, OuterLoop
from trodden_server.irl.result import Learned
from trodden_server.report import report_page
from trodden_sim import Config, Travellers, evaluate, simulate, simulate_tracks, write_town


@pytest.fixture(scope="module")
def village_file(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("village") / "village.osm.pbf", 8)


@pytest.mark.parametrize(("devices", "noise"), [(3, 0.2), (5, 0.06), (500, 0.03)])
def test_sums_of_noise_alone_give_no_finding(village_file, capsys, devices, noise):
    village, rng = open_map(village_file), np.random.default_rng(devices)
    config = Config(rounds=6, feature_outer_loops=1)
    for _ in range(3):
        learning = OuterLoop(village, config, Crowd(devices, devices, noise / 6**0.5))
        for _ in range(config.rounds):
            vector = rng.normal(0, noise, vector_length(village.roads.profile))
            learning.step(Mean(vector, devices, noise))
        learned = Learned(learning)
        run = replace(
            run_on(village),
            model=learned.model,
            costs_by_context=learned.costs,
            rounds=learning.rounds,
            noise=learned.noise,
            chance=learned.chance,
        )
        report_training(run, Path("run"), None, None, as_json=False)
        printed, page = capsys.readouterr().out, report_page(run)
        assert (NOTHING_LEARNED in printed, NOTHING_LEARNED in page) == (True, True)
        assert "feel" not in printed
        rows = page[page.index("beyond time?") : page.index("How training went")]
        assert rows.count("<tr><td>") == rows.count(", assumed</td>") > 10
        assert run.model.times is None
        start = Explainer(Planner(village, starting_costs(village.roads)))
        for ends in rng.uniform([45, -30], [45.01, -29.985], (5, 2, 2)):
            found, usual = (each.compare(*ends) for each in (Findings(run).explainer(), start))
            assert found.reasons == usual.reasons or found.summary != usual.summary


@pytest.mark.parametrize("privacy", [True, False])
@one_core()
def test_a_period_without_a_trip_has_no_finding_and_the_plain_costs(village_file, privacy):
    village = open_map(village_file)
    # Monday to Thursday, at eight in the morning.
    tracks = simulate_tracks(village, Travellers(people=60, trips=4))
    settings = {"rounds": 6, "feature_outer_loops": 2, "streets": False, "timezone": "UTC"}
    run = simulate(village, tracks, Config(**settings, privacy=privacy, epsilon=30, seed=0)).run
    weekend = run.costs_by_context[run.model.contexts.alone["weekend"]]
    assert Findings(run).has_any
    assert set(Findings(run).terms) <= ({"peak"} if privacy else set())
    assert weekend.edge_s == pytest.approx(run.costs.edge_s, rel=1e-5)


@pytest.mark.parametrize("seed", [0, 1, 4, 5])
def test_a_few_rides_that_follow_the_starting_profile_do_it_no_harm(village_file, seed):
    village = open_map(village_file, "bike")
    rider = {"people": 1, "preferences": {}, "taste_spread": 0, "gps_noise_m": 3, "interval_s": 5}
    rides = simulate_tracks(village, Travellers(**rider, trips=108, seed=seed))
    run = simulate(village, rides[rides["trip"] < 8], Config(privacy=False, streets=seed == 0)).run
    later = evaluate(run, rides[rides["trip"] >= 8])
    assert later.mirror_score >= later.starting_mirror_score - 0.005 > 0.9


@one_core()
def test_the_taste_of_one_period_stays_in_that_period(village_file):
    village, loves_light = open_map(village_file), {"edge.lit": -0.8, "edge.cobbles": 0.8}
    weekdays = simulate_tracks(village, Travellers(people=60, trips=4, preferences={}))
    weekend = simulate_tracks(
        village, Travellers(people=60, trips=2, preferences=loves_light, seed=1)
    )
    weekend = weekend.assign(
        time=weekend["time"] + pd.Timedelta(days=5), trip=weekend["trip"] + 999
    )
    config = Config(timezone="UTC", streets=False, epsilon=20, seed=0)
    run = simulate(village, pd.concat([weekdays, weekend]), config).run
    assert "weekend" in Findings(run).terms
    assert run.model.context_weights["weekend"]["edge.lit"] < -0.1
    assert not any(run.model.context_weights["night"].values())
