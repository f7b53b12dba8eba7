"""Simulated people answer and travel, and are then given better routes."""

from dataclasses import replace

import numpy as np
import pytest

from support.chosen_runs import run_on
from support.small_maps import STREET, build
from trodden.errors import InputError
from trodden.roads.pairs import random_pairs
from trodden.roads.sphere import lengths, to_space
from trodden.routing.shapes import trace
from trodden_client.personal.tastes.answers import Answers
from trodden_client.personal.tastes.candidates import Candidates
from trodden_client.personal.tastes.inference.from_trips import TripLearner
from trodden_client.personal.tastes.inference.personal_costs import PersonalCostModel
from trodden_client.personal.tastes.inference.updater import PosteriorUpdater
from trodden_client.personal.tastes.interview import Interview
from trodden_client.tracks.trips import cut_trips
from trodden_sim.answerers import Answerer, Temperament


def interviewed(person, candidates, screens):
    listener = PosteriorUpdater(candidates.traits)
    interview, answers = Interview(candidates, listener), Answers()
    for _ in range(screens):
        question = interview.question(answers)
        answer = person.answer(question, candidates.routes_of(question.pair))
        answers = answers.with_topic(question.answered(answer))
    return answers, listener.posterior(answers)


def regret(run, traits, taste, true_costs):
    ends = random_pairs(run.map.roads, 60, np.random.default_rng(9))
    routers = run.map.routers([PersonalCostModel(run).under(taste @ traits.basis), true_costs])
    given_s, least_s = (router.between(*ends).cost_s(true_costs).sum() for router in routers)
    return given_s / least_s - 1


def test_the_routes_of_a_question_differ_in_ways_that_can_be_seen(candidates):
    edges = candidates.roads.edges
    for pair in range(0, len(candidates.pairs), 7):
        routes, shown = candidates.routes_of(pair), candidates.topic(pair).shown
        one, other = np.split(routes.edge, routes.first[1:2])
        assert edges.length_m[list(set(one) - set(other))].sum() >= 0.24 * edges.length_m[one].sum()
        assert shown
        assert not {"edge.named", "edge.log_speed", "turn.junction"} & set(shown)
        for name in shown:
            assert np.ptp(candidates.extents(pair, name)) >= (50 if "edge." in name else 1)


def test_questions_keep_near_a_place_and_need_a_choice_of_route(run, town):
    roads, rng = town.roads, np.random.default_rng(0)
    profile = roads.profile.model_copy(update={"typical_trip_m": 900})
    short = run_on(replace(town, roads=replace(roads, profile=profile)))
    corner = to_space(np.array([45.0]), np.array([-30.0]))
    anywhere, near = (
        np.median(lengths(trace(roads, Candidates(short, rng, place).routes).point - corner))
        for place in (None, (45, -30))
    )
    assert near < 0.6 * anywhere
    with pytest.raises(InputError, match="no road near"):
        Candidates(run, rng, (10, 10))
    with pytest.raises(InputError, match="too little choice"):
        Candidates(run_on(build({1: (0, 0), 2: (900, 0)}, {1: ([1, 2], STREET)})), rng)


def test_two_planted_modes_and_their_switches_are_recovered(run, candidates):
    rng, traits, switches, regrets = np.random.default_rng(0), candidates.traits, [], []
    for _ in range(8):
        person = Answerer(run, rng)
        # Against the prior, which expects hurry when late and none in the rain.
        person.is_hurried = {"usual": False, "late": False, "rain": True, "dark": False}
        answers, posterior = interviewed(person, candidates, 70)
        switches.append(posterior.switches())
        tastes = 0 * traits.spread, posterior.taste("usual"), posterior.taste("rain")
        modes = person.relaxed, person.hurried
        regrets.append(
            [[regret(run, traits, each, mode.costs) for each in tastes] for mode in modes]
        )
    (population, own, other), in_rain = np.mean(regrets, axis=0)
    assert own < min(0.4 * population, other)
    assert in_rain[2] < min(in_rain[:2])
    late, rain, dark = (
        np.mean([each[name] for each in switches]) for name in ("late", "rain", "dark")
    )
    assert rain > 0.5 > max(late, dark)
    asked = {
        (reply.about, at > 0) for each in answers.topics for at, reply in enumerate(each.replies)
    }
    assert asked == {("choice", False), ("choice", True), ("reason", True)}


@pytest.mark.parametrize(("strong_tastes", "most_left"), [(4, 0.35), (0, 1.1)])
def test_trips_teach_a_persons_tastes_and_do_no_harm_where_there_are_none(
    run, candidates, strong_tastes, most_left
):
    rng, traits, learner, regrets = (
        np.random.default_rng(3),
        candidates.traits,
        TripLearner(run),
        [],
    )
    for _ in range(4):
        person, listener = (
            Answerer(run, rng, Temperament(strong_tastes=strong_tastes)),
            PosteriorUpdater(traits),
        )
        listener.begin_with(learner.learn(cut_trips(person.fixes(40), run.map.roads)))
        tastes = 0 * traits.spread, listener.posterior(Answers()).taste("usual")
        regrets.append([regret(run, traits, each, person.relaxed.costs) for each in tastes])
    before, after = np.mean(regrets, axis=0)
    assert after <= most_left * before
