import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax

from trodden.irl.contexts import Contexts
from trodden.irl.cost_model import LARGEST_EXPONENT, LogLinearCostModel
from trodden.irl.costs import Costs, starting_costs
from trodden.irl.objective import ChoiceSets
from trodden.irl.street_terms import all_street_terms, way_keys
from trodden.planner import Planner
from trodden.roads.pairs import random_pairs
from trodden.routing.alternatives import distinct, perturbed_routers


def written_out_costs(roads, weights, added=0.0):
    """The documented model in double precision, without torch."""
    start, count = starting_costs(roads), len(roads.profile.edge_features)
    penalties = np.array([turn.start_s for turn in roads.profile.turn_features.values()])
    return Costs(
        start.edge_s * np.exp(roads.edges.features @ weights[:count] + added),
        roads.turns.features @ (penalties * np.exp(weights[count:])),
    )


@pytest.fixture(scope="module")
def problem(town):
    rng = np.random.default_rng(0)
    ends = random_pairs(town.roads, 30, rng)
    routers = perturbed_routers(town, starting_costs(town.roads), 6, 0.3, rng)
    alternatives = distinct([router.between(*ends) for router in routers])
    weights = rng.normal(0, 0.2, len(town.roads.profile.weight_names))
    return alternatives, rng.random(alternatives.first[-1]), weights


def differences(function, at):
    return np.array(
        [(function(at + step) - function(at - step)) / 2e-6 for step in 1e-6 * np.eye(len(at))]
    )


@pytest.mark.parametrize("sharpness", [0.0, 6.0])
def test_the_gradient_equals_finite_differences(town, problem, sharpness):
    """With a condition that holds on every other trip, and terms for some streets."""
    (alternatives, scores, weights), roads, count = problem, town.roads, len(problem[2])
    streets = all_street_terms(roads).only(np.arange(0, 120, 2))
    weights = np.r_[weights, np.random.default_rng(1).normal(0, 0.1, count + streets.size)]
    rains = np.arange(30) % 2
    own_terms = dict(zip(streets.way_key.tolist(), streets.term.tolist(), strict=True))
    term = np.array([own_terms.get(key, [0, 0]) for key in way_keys(roads).tolist()])

    def objective(at):
        plain, rain, of_streets = np.split(at, [count, 2 * count])
        added = np.r_[0, of_streets][term].sum(axis=1)
        dry, wet = (
            alternatives.routes.cost_s(written_out_costs(roads, each, added)) + 1
            for each in (plain, plain + rain)
        )
        cost, total = np.where(np.repeat(rains, np.diff(alternatives.first)), wet, dry), 0.0
        for trip in np.split(np.arange(len(cost)), alternatives.first[1:-1]):
            chance = softmax(-np.log(cost[trip]) / 0.05)
            sharp = sharpness and logsumexp(sharpness * scores[trip], b=chance) / sharpness
            total += sharp or chance @ scores[trip]
        return total

    choices = ChoiceSets(alternatives, rains, 2)
    model = LogLinearCostModel(roads, Contexts(conditions=("rain",)), streets)
    here = model.linearise(weights, choices.edges, choices.turns)
    in_route_costs = choices.gradient(choices.cost_s(here.costs), scores, 0.05, sharpness)
    expected = differences(objective, weights)
    for part in np.split(expected, [count, 2 * count]):
        assert np.count_nonzero(np.abs(part) > 0.01) > 10
    assert here.gradient(choices.on_parts(in_route_costs)) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("spread", [0.2, 3.0])
def test_costs_and_gradients_equal_autograds_with_exponents_clamped_or_not(town, spread):
    roads, rng = town.roads, np.random.default_rng(0)
    contexts = Contexts(timezone="UTC", conditions=("rain",))
    streets, count = all_street_terms(roads), len(roads.profile.weight_names)
    given = rng.normal(0, spread, 6 * count + streets.size)
    weights, kinds = torch.tensor(given, requires_grad=True), len(roads.profile.edge_features)

    def factor(exponent):
        return exponent.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp()

    def terms(rows):
        return torch.cat([torch.zeros(1), weights[6 * count :]])[rows].sum(1, keepdim=True)

    changes = torch.tensor(contexts.mixing) @ weights[count : 6 * count].view(5, count)
    by_context = (weights[:count] + changes).T
    on_edges, on_turns = (
        torch.tensor(each.features).double() for each in (roads.edges, roads.turns)
    )
    penalties = torch.tensor([[turn.start_s] for turn in roads.profile.turn_features.values()])
    expected = (
        torch.tensor(starting_costs(roads).edge_s)[:, None]
        * factor(on_edges @ by_context[:kinds] + terms(streets.of_edges(roads))),
        on_turns
        @ (penalties * factor(by_context[kinds:]))
        * factor(terms(streets.of_turns(roads))),
    )
    in_costs = [
        torch.tensor(rng.normal(size=each.shape)) / (1 + each.detach()) for each in expected
    ]
    (gradient,) = torch.autograd.grad(expected, weights, in_costs)

    model = LogLinearCostModel(roads, contexts, streets)
    here = model.linearise(given, *(np.arange(len(each)) for each in expected))
    whole = zip(*model.costs_by_context(given), strict=True)
    for flat, rows, cost in zip(here.costs, whole, expected, strict=True):
        assert flat == pytest.approx(cost.detach().numpy().ravel(), rel=1e-4)
        assert np.array_equal(np.transpose(rows).ravel(), flat)
    found = here.gradient(Costs(*(each.numpy().ravel() for each in in_costs)))
    assert found == pytest.approx(gradient.numpy(), rel=1e-3, abs=1e-3)


def test_the_fisher_matrix_is_the_covariance_of_the_rates_of_log_cost(town, problem):
    alternatives, _, weights = problem

    def log_cost(at):
        return np.log(alternatives.routes.cost_s(written_out_costs(town.roads, at)) + 1)

    rates, logs = differences(log_cost, weights), log_cost(weights)
    trips = np.split(np.arange(len(logs)), alternatives.first[1:-1])
    expected = np.mean(
        [np.cov(rates[:, t], aweights=softmax(-logs[t] / 0.1), bias=True) for t in trips], 0
    )
    choices, model = ChoiceSets(alternatives), LogLinearCostModel(town.roads)
    parts = choices.edges, choices.turns
    on_edges, on_turns = choices.deviations(model.linearise(weights, *parts).costs, 0.1)
    of_edges, of_turns = model.jacobians(weights, *parts)
    found = on_edges @ of_edges + on_turns @ of_turns
    assert found.T @ found == pytest.approx(expected, abs=1e-6)


def test_zero_weights_are_the_starting_profile_and_wild_ones_stay_bounded(town):
    model, start = LogLinearCostModel(town.roads), starting_costs(town.roads)
    zeros = np.zeros(len(town.roads.profile.weight_names))
    for found, expected in zip(model.costs(zeros), start, strict=True):
        assert found == pytest.approx(expected, rel=1e-6)
    wild = model.costs(np.random.default_rng(0).normal(0, 1e6, len(zeros)))
    assert np.abs(np.log(wild.edge_s / start.edge_s)).max() == pytest.approx(LARGEST_EXPONENT)
    assert 0 <= wild.turn_s.min() < wild.turn_s.max() < 1e4


def test_preferences_ignore_a_change_of_scale_and_show_a_dearer_kind_of_road(town):
    edge_s, turn_s = starting_costs(town.roads)
    gauge = Planner(town, Costs(edge_s, turn_s)).gauge
    scaled = gauge.describe(Costs(3 * edge_s, 3 * turn_s))
    assert [r.factor for r in scaled.roads] == pytest.approx(
        [r.starting_factor for r in scaled.roads]
    )
    assert [t.cost_s for t in scaled.turns] == pytest.approx(
        [t.starting_cost_s for t in scaled.turns]
    )
    tolled = town.roads.edges.features[:, list(town.roads.profile.edge_features).index("toll")]
    found = gauge.describe(Costs(edge_s * 2**tolled, turn_s))
    toll = next(road for road in found.roads if road.name == "toll")
    of_traffic = (toll.share_of_traffic + toll.share_of_fastest) / 2
    assert toll.factor / toll.starting_factor == pytest.approx(2 ** (1 - of_traffic), rel=0.01)
