"""Chance is neither learned from nor reported."""

from dataclasses import replace

import numpy as np
import pytest

from support.chosen_runs import run_on
from trodden.findings import NOTHING_LEARNED, UNCLEAR, Findings
from trodden.maps import open_map
from trodden.route_task import vector_length
from trodden_cli.training.summary import print_run
from trodden_server.federated.strategy import Mean
from trodden_server.irl.outer_loop import Crowd, RouteLearning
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
        learning = RouteLearning(village, config, Crowd(devices, devices, noise / 6**0.5))
        for _ in range(config.rounds):
            vector = rng.normal(0, noise, vector_length(village.roads.profile))
            learning.step(Mean(vector, devices, noise))
        model = learning.model()
        run = replace(
            run_on(village),
            model=model,
            costs_by_context=model.costs_on(village),
            rounds=learning.rounds,
            noise=learning.noise(),
            chance=learning.chance(),
        )
        print_run(run)
        printed, page = capsys.readouterr().out, report_page(run)
        assert (NOTHING_LEARNED in printed, NOTHING_LEARNED in page) == (True, True)
        assert "feel" not in printed
        assert page.count(UNCLEAR) == sum(map(len, run.preferences))


@pytest.mark.parametrize("privacy", [True, False])
def test_a_period_without_a_trip_has_no_finding_and_the_plain_costs(village_file, privacy):
    village = open_map(village_file)
    # Monday to Thursday, at eight in the morning.
    tracks = simulate_tracks(village, Travellers(people=60, trips=4))
    settings = {"rounds": 6, "feature_outer_loops": 2, "streets": False, "timezone": "UTC"}
    run = simulate(village, tracks, Config(**settings, privacy=privacy, epsilon=30, seed=0)).run
    weekend = run.costs_by_context[run.model.contexts.alone["weekend"]]
    assert Findings(run).has_any
    assert Findings(run).terms == []
    assert weekend.edge_s == pytest.approx(run.costs.edge_s, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_rides_that_follow_the_starting_profile_do_it_no_harm(village_file, seed):
    village = open_map(village_file, "bike")
    rider = {"people": 1, "preferences": {}, "taste_spread": 0, "gps_noise_m": 3, "interval_s": 5}
    rides = simulate_tracks(village, Travellers(**rider, trips=108, seed=seed))
    run = simulate(village, rides[rides["trip"] < 8], Config(privacy=False, streets=seed == 0)).run
    later = evaluate(run, rides[rides["trip"] >= 8])
    assert later.mirror_score >= later.starting_mirror_score - 0.005 > 0.9
