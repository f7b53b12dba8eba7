import numpy as np
import pytest

from support.cores import one_core
from support.small_maps import STREET, along, build, fixes, lat_lon
from trodden.errors import InputError
from trodden.privacy.budget import plan_budget
from trodden.privacy.schedule import plan_schedule
from trodden.privacy.shortfall import find_shortfall
from trodden.route_task import vector_length
from trodden_client.tracks.fixes import concatenate
from trodden_server.irl import few_trips
from trodden_sim import Config, TooFewPeopleWarning, Travellers, simulate
from trodden_sim.synthetic import forecast
from trodden_sim.synthetic.travellers import simulate_people
from trodden_sim.synthetic.trial import run_trial


@one_core()
def test_private_learning_closes_most_of_the_gap_to_the_true_costs(town):
    trial = run_trial(town, Travellers(people=200, trips=12), Config(epsilon=2.5, seed=0))
    assert trial.true_score - trial.starting_score > 0.15
    assert trial.gap_closed >= 0.8
    learned = {road.name: road.factor for road in trial.run.preferences.roads}
    assert learned["toll"] > 1.3 > 1 > learned["tertiary"]
    # What the devices reported through the noise agrees with the exact scores of other people.
    gain = trial.run.gain()
    assert gain.value == pytest.approx(trial.learned_score - trial.starting_score, abs=0.05)


def ladder(detours):
    """Rungs 2 km apart. Each has a direct street, and a longer way round with the given tags."""
    nodes, ways, direct, round_about = {}, {}, [], []
    for rung, (stretch, tags) in enumerate(detours):
        north, height = 2000 * rung, 500 * (stretch - 1)
        corners = [(-99, 0), (0, 0), (0, height), (1000, height), (1000, 0), (1099, 0)]
        corners = [(x, north + y) for x, y in corners]
        a, b, c, d, e, f = ids = range(10 * rung + 1, 10 * rung + 7)
        nodes |= dict(zip(ids, corners, strict=True))
        ways |= {a: ([a, b, e, f], STREET), b: ([b, c, d, e], STREET | tags)}
        if rung:
            ways[c] = [a - 10, a], STREET
        direct.append(along([corners[0], corners[-1]]))
        round_about.append(along(corners))
    return build(nodes, ways), direct, round_about


def test_a_toll_that_no_first_alternative_has_is_learned_only_with_the_outer_loop(monkeypatch):
    """People love lit roads but not tolls. A lit toll road tempts only once the love is learned."""
    monkeypatch.setattr(few_trips, "FEW_PEOPLE", 0)  # Or one trip's toll would pass for luck.
    lit = {"lit": "yes"}
    compiled, direct, round_about = ladder(
        [*((s, lit) for s in (1.1, 1.4, 1.8, 2.4)), (1.9, lit | {"toll": "yes"})]
    )
    tracks = concatenate([fixes(points) for points in (*round_about[:-1], direct[-1])])
    # Heavy damping turns whitening off, which would move the toll's weight along with others.
    settings = {"privacy": False, "rounds": 30, "damping": 1000, "step_size": 0.15, "times": False}

    def learn(rounds_per_outer_loop):
        config = Config(rounds_per_outer_loop=rounds_per_outer_loop, perturbations=0, **settings)
        run = simulate(compiled, {"someone": tracks}, config).run
        routes = [run.planner.route(lat_lon(*way[0]), lat_lon(*way[-1])) for way in direct[-2:]]
        return run.model.weights["edge.toll"], [round(route.distance_m) for route in routes]

    by_lit_road, by_toll_road, direct_m = 1198 + 1400, 1198 + 900, 1198
    toll, distances_m = learn(rounds_per_outer_loop=30)
    assert (toll, distances_m) == (pytest.approx(0, abs=0.02), [by_lit_road, by_toll_road])
    toll, distances_m = learn(rounds_per_outer_loop=3)
    assert toll > 0.2
    assert distances_m == [by_lit_road, direct_m]


@one_core()
def test_local_trust_learns_from_enough_people(town):
    config = Config(trust="local", epsilon=8, rounds=6, rounds_per_outer_loop=3, seed=0)
    trial = run_trial(town, Travellers(people=600, trips=4), config)
    assert trial.run.privacy.mechanism.hidden_shares == 1
    assert trial.gap_closed > 0.4


@pytest.mark.parametrize("trust", ["local", "distributed"])
def test_noise_that_drowns_the_signal_leaves_the_starting_profile(town, trust):
    trial = run_trial(town, Travellers(people=10), Config(trust=trust, epsilon=0.5, seed=0))
    assert trial.shortfall
    assert trial.learned_score == pytest.approx(trial.starting_score, abs=0.01)


def test_a_seeded_run_repeats_with_masks_or_without_and_is_not_private(town):
    people = simulate_people(town, Travellers(people=30, trips=2))
    settings = {"epsilon": 20, "rounds": 4, "dropout": 0.05}
    first, masked, other = (
        simulate(town, people, Config(**settings, **more)).run
        for more in ({"seed": 1}, {"seed": 1, "mask": True}, {"seed": 2})
    )
    assert first.model.weights == masked.model.weights != other.model.weights
    assert any(0 < each.devices < 30 for each in first.rounds)
    assert (first.privacy.private, round(first.privacy.epsilon)) == (False, 20)
    assert "seeded" in first.privacy.reason


def test_too_few_people_are_warned_of_with_a_cure_that_works(town):
    people = simulate_people(town, Travellers(people=20, trips=1))
    with pytest.warns(TooFewPeopleWarning, match=r"20 people are too few.*epsilon=6.0"):
        simulate(town, people, Config(rounds=1))
    shortfall = find_shortfall(Config(), 20, 46)
    assert find_shortfall(Config(**shortfall.cure), 20, 46) is None
    assert find_shortfall(Config(), shortfall.people_needed, 46) is None
    with pytest.raises(InputError, match=r"1 person is too few.*privacy=False"):
        simulate(town, {"0": people["0"]})


def test_a_forecast_for_many_people_keeps_their_noise(town, monkeypatch):
    monkeypatch.setattr(forecast, "MOST_SIMULATED", 50)
    length = vector_length(town.roads.profile)
    budget = plan_budget(Config(rounds=2), 400, length)
    run = forecast.forecast(town, budget, Travellers(trips=1)).run
    assert run.privacy.devices == 50
    noise = plan_schedule(run.config, 50, length).noise_on_run
    assert noise == pytest.approx(budget.schedule.noise_on_run, rel=0.01)


def test_simulated_tracks_have_the_noise_and_gaps_asked_for(town):
    def tracks(**settings):
        people = simulate_people(town, Travellers(people=40, trips=5, interval_s=5, **settings))
        return concatenate(list(people.values()))

    exact, noisy, gappy = (
        tracks(gps_noise_m=0, gap_share=0),
        tracks(gap_share=0),
        tracks(gap_share=1),
    )
    error = (noisy.lat - exact.lat) * 111_195 / noisy.accuracy_m
    assert np.std(error) == pytest.approx(0.5, rel=0.05)
    assert np.median(noisy.accuracy_m) == pytest.approx(20, rel=0.05)
    assert len(gappy.lat) / len(noisy.lat) == pytest.approx(0.75, abs=0.02)
