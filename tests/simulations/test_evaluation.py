import runpy

import numpy as np
import pytest

from trodden_sim import Config, Travellers, evaluate, simulate, simulate_tracks
from trodden_sim.evaluation.estimates import _group


def test_cover_agrees_with_the_independent_scorer(town, shared):
    cover = runpy.run_path(str(shared / "score.py"))["cover"]
    tracks = simulate_tracks(town, Travellers(people=40, trips=5, interval_s=20, gap_share=0))
    run = simulate(town, tracks, Config(privacy=False, rounds=2)).run
    found = evaluate(run, tracks)
    lines = [fixes[["lon", "lat"]].to_numpy() for _, fixes in tracks.groupby("trip")]
    covers = np.array(
        [cover(line, run.planner.route(line[0, ::-1], line[-1, ::-1]).lon_lat) for line in lines]
    )
    assert (found.cover, found.match90) == pytest.approx(
        (covers.mean(), (covers >= 0.9).mean()), abs=0.02
    )
    everyone, *by_length = found.groups.values()
    assert sum(group.trips for group in by_length) == everyone.trips == found.trips
    scores = {router: each["cover"].value for router, each in everyone.scores.items()}
    assert scores["learned"] > max(scores["shortest"], scores["fastest"], scores["starting"])
    assert scores["gain"] == pytest.approx(scores["learned"] - scores["starting"])


def test_intervals_are_as_wide_as_the_people_are_few_however_many_their_trips():
    habits = np.random.default_rng(0).normal(0.5, 0.1, 50)
    person = np.repeat(np.arange(50), 40)
    found = _group(np.broadcast_to(habits[person], (5, 3, 2000)), person).scores["learned"]["cover"]
    assert found.value == pytest.approx(habits.mean())
    assert found.high - found.low == pytest.approx(2 * 1.96 * habits.std() / 50**0.5, rel=0.1)


def test_trips_to_held_out_areas_are_scored_apart_and_teach_nothing(town):
    tracks = simulate_tracks(town, Travellers(people=30, trips=6))
    run = simulate(town, tracks, Config(privacy=False, rounds=2, holdout_areas=0.4)).run
    groups = evaluate(run, tracks).groups
    assert (
        0
        < groups["to held-out areas"].trips
        == groups["all"].trips - groups["to other areas"].trips
    )
    assert any(run.model.weights.values())
    blind = simulate(town, tracks, Config(privacy=False, rounds=2, holdout_areas=0.9999)).run
    assert not any(blind.model.weights.values())
