"""Interview simulated people, and measure the routes that they would then be given."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import ttest_1samp

from benchmarks.figures import DATA
from trodden.irl.learned_model import Model
from trodden.maps import open_map
from trodden.roads.pairs import random_pairs
from trodden.run import Run
from trodden_client.personal.tastes.answers import SITUATIONS, Answers
from trodden_client.personal.tastes.candidates import Candidates
from trodden_client.personal.tastes.inference.personal_costs import PersonalCostModel
from trodden_client.personal.tastes.inference.traits import Traits
from trodden_client.personal.tastes.inference.updater import PosteriorUpdater
from trodden_client.personal.tastes.interview import Interview
from trodden_sim import Config, Travellers, write_town
from trodden_sim.answerers import SHARE_OF_TRIPS, Answerer


def town(seed):
    with tempfile.TemporaryDirectory() as folder:
        return open_map(write_town(Path(folder) / "town.osm.pbf", seed=seed))


def krems():
    return open_map(DATA / "maps" / "krems.osm.gz")


def population(compiled, weights=None):
    """A run that has learned these weights exactly. By default they are the travellers' own."""
    profile = compiled.roads.profile
    model = Model(
        profile=profile, weights=Travellers().hidden(profile) if weights is None else weights
    )
    return Run(Config(), model, compiled, model.costs_on(compiled), [], None)


def crowd(truth, people, rng, asked_under=None, pools=10):
    """Each person, with the pairs that their questions are chosen from. Several share a pool."""
    for person in range(people):
        if not person % (people // pools):
            candidates = Candidates(asked_under or truth, rng)
        yield Answerer(truth, rng), candidates


def rich(interview, answers, rng):
    return interview.question(answers)


def active(interview, answers, rng):
    return interview.plain_question(answers)


def random(interview, answers, rng):
    situation = rng.choice(len(SITUATIONS), p=list(SHARE_OF_TRIPS.values()))
    return interview.comparison(int(rng.integers(len(interview.candidates.pairs))), situation)


def interviewed(person, candidates, screens, rng, choose=rich):
    """The answers and the posterior after each screen."""
    listener = PosteriorUpdater(candidates.traits)
    interview, answers = Interview(candidates, listener), Answers()
    for _ in range(screens):
        question = choose(interview, answers, rng)
        answer = person.answer(question, candidates.routes_of(question.pair))
        answers = answers.with_topic(question.answered(answer))
        yield answers, listener.posterior(answers)


class Regret:
    """How much more than their best route a person's route costs them, on fresh trips."""

    def __init__(self, run, person, rng, trips=100):
        self._map, self._personal, self._traits = (
            run.map,
            PersonalCostModel(run),
            Traits.of(run.model),
        )
        self._ends = random_pairs(run.map.roads, trips, rng)
        self._true = [person.mode(situation).costs for situation in SITUATIONS]
        self._least_s = self._cost_s(self._true)

    def of(self, posteriors):
        """For each, the mean over trips and situations."""
        tastes = [each.taste(situation) for each in posteriors for situation in SITUATIONS]
        return self.by_situation(tastes) @ list(SHARE_OF_TRIPS.values())

    def by_situation(self, tastes):
        """Shape (sets, situations), given a taste for each situation in turn."""
        cost_s = self._cost_s(
            [self._personal.under(taste @ self._traits.basis) for taste in tastes]
        )
        is_trip = self._least_s[0, 0] > 0
        return (cost_s[..., is_trip] / self._least_s[..., is_trip] - 1).mean(axis=-1)

    def _cost_s(self, costs):
        """Shape (sets, situations, trips), given costs to route by in each situation in turn."""
        routes = [router.between(*self._ends) for router in self._map.routers(costs)]
        cost_s = [each.cost_s(self._true[at % len(SITUATIONS)]) for at, each in enumerate(routes)]
        return np.reshape(cost_s, (-1, len(SITUATIONS), len(cost_s[0])))


def interval(values):
    """The mean over people, and its 95% interval in words."""
    low, high = ttest_1samp(values, 0).confidence_interval()
    return float(np.mean(values)), f"95% interval {low:+.4f} to {high:+.4f}"
