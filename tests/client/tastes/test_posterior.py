"""The numbers behind the questions, each against a slower way to the same result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import entropy

from support.chosen_runs import random_weights, run_on
from trodden.irl.contexts import Contexts
from trodden.irl.cost_model import LogLinearCostModel
from trodden.irl.learned_model import in_order
from trodden.irl.street_terms import all_street_terms
from trodden_client.personal.tastes.answers import CHOICES, SITUATIONS, SKIP, Answers, Ask
from trodden_client.personal.tastes.inference import likelihood
from trodden_client.personal.tastes.inference.feature_counts import of_outlines, starting_exponents
from trodden_client.personal.tastes.inference.personal_costs import PersonalCostModel
from trodden_client.personal.tastes.inference.posterior import (
    PATTERNS,
    ImportanceSampler,
    Posterior,
)
from trodden_client.personal.tastes.inference.updater import PosteriorUpdater
from trodden_client.personal.tastes.interview import Interview

PEOPLE = 40_000


def test_a_stored_route_costs_what_the_cost_model_says_under_other_weights(town, candidates):
    profile = town.roads.profile
    weights = in_order(random_weights(profile), profile)
    costs = LogLinearCostModel(town.roads).costs(weights)
    for pair in range(0, len(candidates.pairs), 40):
        tally = of_outlines(candidates.topic(pair).routes, profile)
        found_s = tally.cost_s(tally.factors(starting_exponents(profile) + weights))
        assert found_s == pytest.approx(candidates.routes_of(pair).cost_s(costs), rel=0.01)


def test_personal_costs_are_the_models_with_changed_weights_in_every_context(town):
    profile, rng, terms = town.roads.profile, np.random.default_rng(1), all_street_terms(town.roads)
    rain = {"rain": {"turn.left": 0.7, "edge.cobbles": 0.4}}
    run = run_on(town, contexts=Contexts(conditions=("rain",)), context_weights=rain)
    model = run.model.with_terms(terms, rng.normal(0, 0.1, terms.size))
    run = run_on(town, **model.model_dump(exclude={"profile"}))
    change = rng.normal(0, 0.2, len(profile.weight_names))
    weights = dict(zip(profile.weight_names, model.weights_in(0) + change, strict=True))
    for context, costs in enumerate(model.model_copy(update={"weights": weights}).costs_on(town)):
        for found, expected in zip(
            PersonalCostModel(run).under(change, context), costs, strict=True
        ):
            assert found == pytest.approx(expected, rel=1e-4)


@pytest.fixture(scope="module")
def crowd(candidates):
    """Plain draws from the prior: each one's pattern, two tastes and whim."""
    prior, rng = Posterior.prior(candidates.traits), np.random.default_rng(2)
    tastes = rng.multivariate_normal(prior.mean[0], prior.covariance[0], PEOPLE)
    pattern = rng.choice(len(PATTERNS), PEOPLE, p=prior.chance)
    tastes, spread = tastes.reshape(PEOPLE, 2, -1), candidates.traits.spread[1:]
    z = tastes[..., 1:] / spread
    tastes[..., 1:] = spread * (z + 3 * z * np.abs(z)) / np.sqrt(28 + 12 * np.sqrt(2 / np.pi))
    return pattern, tastes, rng.normal(0, likelihood.WHIM, PEOPLE)


def chances(candidates, pair, crowd, situation):
    """The documented ordered logit, written out."""
    (pattern, tastes, whim), traits = crowd, candidates.traits
    taste = tastes[np.arange(PEOPLE), PATTERNS[pattern, SITUATIONS.index(situation)]]
    kinds, amount = of_outlines(candidates.topic(pair).routes, traits.profile)
    cost_s = np.exp((traits.exponents + taste @ traits.basis) @ kinds.T) @ amount.T
    lean = np.log(cost_s[:, 1] / cost_s[:, 0]) + whim
    a, b = expit((np.array([lean, -lean]) - likelihood.INDIFFERENCE) / likelihood.SOFTNESS)
    return np.array([a, 1 - a - b, b]) * (1 - likelihood.SLIP) + likelihood.SLIP / 3


@pytest.mark.parametrize("replies", [{"usual": "a"}, {"usual": "b", "rain": "b"}, {"late": "same"}])
def test_an_update_has_the_moments_of_importance_sampling(candidates, crowd, replies):
    traits, (pattern, tastes, _) = candidates.traits, crowd
    pair = Interview(candidates, PosteriorUpdater(traits)).plain_question(Answers()).pair
    topic, weights = candidates.topic(pair), np.ones(PEOPLE)
    for situation, answer in replies.items():
        topic = topic.with_reply(Ask("choice", situation), answer)
        weights *= chances(candidates, pair, crowd, situation)[CHOICES.index(answer)]
    prior, weights = Posterior.prior(traits), weights / weights.sum()
    found = ImportanceSampler(prior, topic, traits).after(topic)
    assert list(found.switches().values()) == pytest.approx(weights @ PATTERNS[pattern], abs=0.04)
    moved = 0.0
    for mode in (0, 1):
        mean = weights @ tastes[:, mode]
        deviation = np.sqrt(weights @ (tastes[:, mode] - mean) ** 2)
        assert np.abs((found.moments(mode)[0] - mean) / deviation).max() < 0.12
        assert found.moments(mode)[1] == pytest.approx(deviation, rel=0.12)
        moved = max(
            moved, np.abs(np.subtract(prior.moments(mode), [mean, deviation]) / deviation).max()
        )
    assert moved > 0.15


def test_the_comparison_that_is_asked_tells_more_than_others(candidates, crowd):
    def information(pair):
        # Without the whim there is one answer to each taste, so it is averaged out.
        whims = np.random.default_rng(0).normal(0, likelihood.WHIM, 6)
        each = np.mean([chances(candidates, pair, (*crowd[:2], w), "usual") for w in whims], axis=0)
        return entropy(each.mean(axis=1)) - entropy(each).mean()

    asked = Interview(candidates, PosteriorUpdater(candidates.traits)).plain_question(Answers())
    others = [information(pair) for pair in range(0, len(candidates.pairs), 60)]
    assert information(asked.pair) > max(0.95 * max(others), 1.3 * np.mean(others))


def test_a_reason_moves_the_feature_that_it_names(candidates):
    traits, moves = candidates.traits, []
    for pair in range(0, len(candidates.pairs), 25):
        topic = candidates.topic(pair).with_reply(Ask("choice", "usual"), "a")
        hearing = ImportanceSampler(Posterior.prior(traits), topic, traits)
        for name in set(hearing.reasons) & set(traits.names):
            given = hearing.after(topic.with_reply(Ask("reason", "usual"), name))
            rise = (given.taste("usual") - hearing.after(topic).taste("usual"))[
                traits.names.index(name)
            ]
            own, other = candidates.extents(pair, name)
            moves.append(rise * np.sign(other - own))
    assert len(moves) > 30
    assert np.mean(np.array(moves) > 0) > 0.95


@settings(max_examples=8)
@given(st.lists(st.integers(-2, 8), min_size=5, max_size=30))
def test_any_answers_and_undos_give_the_posterior_of_a_fresh_start(candidates, moves):
    listener = PosteriorUpdater(candidates.traits)
    interview, answers, asked = Interview(candidates, listener), Answers(), []
    for move in moves:
        question = interview.question(answers)
        if move < 0 and asked:
            answers = answers.without_last()
            assert interview.question(answers) == asked.pop()
        else:
            options = *question.options, SKIP
            answers = answers.with_topic(question.answered(options[move % len(options)]))
            asked.append(question)
    stored = Answers.model_validate_json(answers.model_dump_json())
    assert stored.count == len(asked)
    fresh = PosteriorUpdater(candidates.traits).posterior(stored)
    for kept, expected in zip(listener.posterior(answers), fresh, strict=True):
        assert np.allclose(kept, expected)
    assert np.linalg.eigvalsh(fresh.covariance).min() > 0


def test_a_skip_teaches_nothing_and_brings_another_trip(candidates):
    listener = PosteriorUpdater(candidates.traits)
    interview = Interview(candidates, listener)
    first = interview.question(Answers())
    answers = Answers().with_topic(first.answered(SKIP))
    assert candidates.trip[interview.question(answers).pair] != candidates.trip[first.pair]
    for after, before in zip(
        listener.posterior(answers), Posterior.prior(candidates.traits), strict=True
    ):
        assert np.allclose(after, before, atol=1e-6)
