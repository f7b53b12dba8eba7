"""Simulated people whose times and tastes are planted apart, through to what is said of them."""

import json
import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from support.cores import one_core
from support.route_service import route_path
from trodden.findings import Findings
from trodden.irl.costs import starting_costs
from trodden.roads.pairs import random_pairs
from trodden.run import Run
from trodden_server.exports import export
from trodden_server.report import report_page
from trodden_server.report.choices import chosen_streets
from trodden_server.report.page import NO_TIMES
from trodden_server.report.speeds import Speeds
from trodden_server.service.query import read_query
from trodden_server.service.requests import Requests
from trodden_sim import Config, Travellers, evaluate, simulate, simulate_tracks

# How long each takes, and then how long it feels, against other streets of its class.
LIKED, SHUNNED, SLOW = "Street 5", "Avenue 9", "Street 13"
PLANTED = {LIKED: (1.8, 0.4), SHUNNED: (0.8, 2.0), SLOW: (1.8, 1.0)}
RUSH, RUSH_FACTOR = 8, 1.4
ENDS = (45.002, -29.998), (45.018, -29.975)


def at(hour):
    """On a Tuesday, with no zone."""
    return datetime.fromisoformat(f"2027-01-05T{hour:02}:00")


def people(town, count, trips, seed=0):
    """They leave at any time on weekdays. At 08:00 local time, which is UTC-2, all is slower."""
    roads, rng = town.roads, np.random.default_rng(seed)
    names = np.array(roads.names)[roads.segments.name[roads.edges.segment]]
    takes, feels = np.transpose([PLANTED.get(name, (1.0, 1.0)) for name in names])
    costs = starting_costs(roads)
    router = town.router(costs._replace(edge_s=costs.edge_s * takes * feels))
    routes = router.between(*random_pairs(roads, count * trips, rng))
    real = replace(
        town, roads=replace(roads, edges=roads.edges._replace(time_s=roads.edges.time_s * takes))
    )
    fixes = simulate_tracks(
        real, Travellers(people=count, trips=trips, interval_s=8, gap_share=0), routes
    )
    day = np.arange(count * trips) % trips
    hour, luck = rng.uniform(0, 23, len(day)), rng.lognormal(0, 0.15, len(day))
    pace = luck * RUSH_FACTOR ** np.exp(-0.5 * ((hour - RUSH) / 2) ** 2)
    begins = pd.Timestamp("2025-01-06T02:00Z") + pd.to_timedelta(
        24 * (day // 5 * 7 + day % 5) + hour, "h"
    )
    since = fixes["time"] - fixes.groupby("trip")["time"].transform("first")
    return fixes.assign(time=begins[fixes["trip"]] + since * pace[fixes["trip"]])


@pytest.fixture(scope="module")
@one_core()
def folder(town, once):
    config = Config(epsilon=8, seed=0, feature_outer_loops=2)
    return (
        once("times", lambda out: simulate(town, people(town, 150, 30), config, out=out / "run"))
        / "run"
    )


@pytest.fixture(scope="module")
def run(folder):
    return Run.open(folder)


def test_durations_of_new_trips_are_close_and_their_range_holds(town, run):
    found = evaluate(run, people(town, 40, 30, seed=1)).durations
    # The planted luck alone gives a median error of 0.10.
    assert found.median_error < 0.14 < 0.3 < found.free_flow_median_error
    assert abs(found.bias) < 0.04
    assert 0.75 < found.in_range < 0.87


def test_liked_shunned_and_merely_slow_streets_are_told_apart(run):
    chosen = {each.road.name: each for each in chosen_streets(run) if each.is_beyond_time}
    slow = {street.name for street in Speeds(run, run.model.times).slow_streets()}
    assert slow == {LIKED, SLOW}
    assert chosen[LIKED].road.factor < 0.75
    assert chosen[SHUNNED].road.factor > 1.2  # Once nobody takes it, no trip says how much worse.
    assert SLOW not in chosen
    assert len(chosen) <= 3  # Of 32 streets, chance adds one under about half of all seeds.


def test_the_rush_hour_is_found_by_the_maps_own_clock_and_no_weekend_is_spoken_of(run):
    (weekday,) = Speeds(run, run.model.times).days()
    assert (run.timezone, weekday.kind) == ("Etc/GMT+2", "weekday")
    assert weekday.change.argmax() in (RUSH - 1, RUSH)
    assert re.search(r"up to \d\d% longer from 0[5-7]:00 to (09|1[01]):00", weekday.in_words())
    rush, noon = (run.planner.route(*ENDS, time=at(hour)) for hour in (RUSH, 14))
    assert rush.duration_s / noon.duration_s == pytest.approx(RUSH_FACTOR, abs=0.15)
    assert rush.cost_s / noon.cost_s == pytest.approx(rush.duration_s / noon.duration_s)
    assert "weekend" not in report_page(run).lower()


def test_every_interface_gives_one_duration(run, folder, tmp_path, in_process):
    route = run.planner.route(*ENDS, time=(time := at(RUSH)))
    low_s, high_s = route.duration_range_s
    assert low_s < route.duration_s < high_s
    (pairs := tmp_path / "pairs.csv").write_text(
        "from_lat,from_lon,to_lat,to_lon,time\n45.002,-29.998,45.018,-29.975,2027-01-05T10:00Z\n"
    )
    single = "--from 45.002,-29.998 --to 45.018,-29.975 --time 2027-01-05T08:00"
    for options in (single, f"{single} --no-explain", f"--pairs {pairs}"):
        assert json.loads(in_process(f"route {folder} {options}").out)["features"] == [
            route.feature()
        ]

    def served(*places):
        path = route_path([place[::-1] for place in places], "")
        options = f"depart_at={time.isoformat()}&steps=true&annotations=duration"
        return Requests(run).answer(read_query(path, options.encode()))["routes"][0]

    answer = served(*ENDS)
    assert [answer["duration"], *answer["duration_range"], answer["weight"]] == pytest.approx(
        [route.duration_s, low_s, high_s, route.cost_s], abs=0.2
    )
    first, back = served(*ENDS, ENDS[0])["legs"]
    assert first["duration"] == pytest.approx(route.duration_s, rel=0.05)
    assert sum(step["duration"] for step in back["steps"]) == pytest.approx(back["duration"], abs=1)


def test_exports_have_the_times_of_their_hour_and_cost_is_time_times_preference(run, tmp_path):
    def roads(hour):
        out = export(run, "geojson", tmp_path / str(hour), time=at(hour)).out
        features = json.loads((out / "roads.geojson").read_text())["features"]
        return pd.DataFrame(each["properties"] for each in features)

    rush, noon = roads(RUSH), roads(14)
    assert (rush["time_s"] / noon["time_s"]).to_numpy() == pytest.approx(RUSH_FACTOR, abs=0.15)
    slowdown = (noon["time_s"] / noon["free_flow_s"]).groupby(noon["name"]).mean()
    assert slowdown[LIKED] > 1.4 * slowdown.median()
    change, usual = run.planner.gauge.change(run.costs)
    assert usual == pytest.approx(1, abs=1e-3)
    assert noon["factor"].to_numpy() == pytest.approx(np.exp(change), rel=1e-4)


def test_the_fastest_route_shares_its_ends_and_is_never_the_slower(run):
    explainer, differ = Findings(run).explainer(), 0
    for ends in np.random.default_rng(0).uniform([45, -30], [45.022, -29.97], (150, 2, 2)):
        found = explainer.compare(*ends)
        ours, fastest = found.route, found.fastest
        assert fastest.duration_s <= ours.duration_s
        assert fastest.lon_lat[[0, -1]] == pytest.approx(ours.lon_lat[[0, -1]], abs=2e-6)
        differ += fastest.duration_s < ours.duration_s
    assert differ > 30


@pytest.mark.parametrize("privacy", [True, False])
def test_tracks_without_times_leave_free_flow(town, privacy):
    tracks = people(town, 40, 3).drop(columns="time")
    run = simulate(town, tracks, Config(privacy=privacy, epsilon=8, seed=0, rounds=3)).run
    assert run.model.times is None
    assert run.planner.route(*ENDS).duration_range_s is None
    assert NO_TIMES.replace("'", "&#x27;") in report_page(run)


def test_one_persons_few_trips_of_one_morning_do_not_spoil_other_hours(town):
    tracks = simulate_tracks(town, Travellers(people=1, trips=60))
    run = simulate(town, tracks[tracks["trip"] < 4], Config(privacy=False, streets=False)).run
    later = tracks[tracks["trip"] >= 4]
    found = evaluate(run, later.assign(time=later["time"] + pd.Timedelta(hours=13))).durations
    assert found.median_error < found.free_flow_median_error / 2
