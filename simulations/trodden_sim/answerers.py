"""Simulated people who answer questions about routes.

They are unlike what the posterior assumes, on purpose. Each feels strongly about a few features and
hardly at all about the rest, has a view of their own of every street, judges with normal noise,
names the reason that is largest by time on the road, and sometimes presses a wrong button.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from trodden.arrays import Floats
from trodden.config import Config
from trodden.irl.costs import Costs
from trodden.maps import Map
from trodden.privacy.schedule import plan_schedule
from trodden.roads.pairs import random_pairs
from trodden.routing.alternatives import perturb
from trodden.routing.router import between_each
from trodden.routing.routes import Routes
from trodden.run import Run
from trodden_client.irl.gradient import RouteGradient
from trodden_client.irl.router_cache import RouterCache
from trodden_client.personal.tastes.answers import OTHER, SITUATIONS, SKIP, TIME, Answers, Situation
from trodden_client.personal.tastes.inference.feature_counts import turn_counts
from trodden_client.personal.tastes.inference.personal_costs import PersonalCostModel
from trodden_client.personal.tastes.inference.traits import Traits
from trodden_client.personal.tastes.interview import Question
from trodden_client.personal.tastes.sharing import AnswerEvidence
from trodden_client.tracks.fixes import Fixes, concatenate
from trodden_client.tracks.trips import cut_trips
from trodden_server.app import Training
from trodden_server.irl.job import JOB
from trodden_server.irl.public_inputs import read_public_inputs
from trodden_sim.runtime.federation import Federation
from trodden_sim.synthetic.travellers import Travellers, simulate_people

SHARE_OF_TRIPS: dict[Situation, float] = {"usual": 0.55, "late": 0.15, "rain": 0.15, "dark": 0.15}
_CHANCE_OF_HURRY = {"usual": 0.0, "late": 0.9, "rain": 0.4, "dark": 0.2}
_LEAST_SHARE_OF_MAP = 0.01
_MILD_SPREAD, _STREET_SPREAD, _DAY_SPREAD, _DAYS = 0.05, 0.08, 0.15, 8
_NOISE, _INDIFFERENCE, _REASON_NOISE, _LEAST_SAVING = 0.04, 0.015, 0.4, 0.01


class Temperament(BaseModel):
    """What a population of answerers is like."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    strong_tastes: int = Field(4, ge=0)
    wrong: float = Field(0.1, ge=0, le=1)  # The share of answers that are one of the wrong ones
    skips: float = Field(0.03, ge=0, le=1)


USUAL = Temperament()


class _Mode(NamedTuple):
    change: Floats  # To the population's weights
    costs: Costs


class Answerer:
    """One person, whose weights are those of `truth` plus tastes of their own.

    When hurried, they keep about a third of all that makes a cost differ from travel time, and
    mind one kind of turn more.
    """

    def __init__(
        self, truth: Run, rng: np.random.Generator, temperament: Temperament = USUAL
    ) -> None:
        self._roads, self._traits = roads, traits = truth.basis_map.roads, Traits.of(truth.model)
        self._map, self._rng, self._temperament = truth.map, rng, temperament
        self.is_hurried = {name: rng.random() < _CHANCE_OF_HURRY[name] for name in SITUATIONS}
        is_turn = np.arange(len(traits.exponents)) >= roads.edges.features.shape[1]
        share = np.concatenate(
            [(part.features[::7] > 0).mean(0) for part in (roads.edges, roads.turns)]
        )
        common = traits.feature[share[traits.feature] >= _LEAST_SHARE_OF_MAP]
        relaxed = rng.normal(0, _MILD_SPREAD, len(is_turn))
        for feature in rng.permutation(common)[: temperament.strong_tastes]:
            size = rng.uniform(0.7, 1.6) if is_turn[feature] else rng.uniform(0.3, 0.9)
            relaxed[feature] += size * rng.choice([-1, 1])
        kept = rng.uniform(0.1, 0.5)
        hurried = np.where(
            is_turn, kept * relaxed - 0.3, kept * (traits.exponents + relaxed) - traits.exponents
        )
        hurried[rng.permutation(common[is_turn[common]])[:1]] += 1.0
        personal_model, streets = PersonalCostModel(truth), rng.integers(2**32)
        self.relaxed, self.hurried = (
            _Mode(
                change,
                perturb(
                    roads,
                    personal_model.under(change),
                    _STREET_SPREAD,
                    np.random.default_rng(streets),
                ),
            )
            for change in (relaxed, hurried)
        )

    def mode(self, situation: Situation) -> _Mode:
        return self.hurried if self.is_hurried[situation] else self.relaxed

    def fixes(self, trips: int) -> Fixes:
        """So many usual trips. From day to day, each street seems a little different."""
        compiled, rng = self._map, self._rng
        days = [perturb(self._roads, self.relaxed.costs, _DAY_SPREAD, rng) for _ in range(_DAYS)]
        ends = random_pairs(self._roads, trips, rng)
        routes = between_each(compiled.routers(days), rng.integers(_DAYS, size=trips), *ends)
        travellers = Travellers(people=1, trips=trips, seed=int(rng.integers(2**32)))
        return simulate_people(compiled, travellers, routes)["0"]

    def answer(self, question: Question, routes: Routes) -> str:
        """`routes` are the two that are shown."""
        rng, mode = self._rng, self.mode(question.ask.situation)
        if rng.random() < self._temperament.skips:
            return SKIP
        if question.ask.about == "reason":
            meant = self._reason(question, routes, mode)
        else:
            first_s, second_s = routes.cost_s(mode.costs)
            lean = np.log(second_s / first_s) + rng.normal(0, _NOISE)
            meant = "same" if abs(lean) < _INDIFFERENCE else "a" if lean > 0 else "b"
        if rng.random() < self._temperament.wrong:
            return str(rng.choice([option for option in question.options if option != meant]))
        return meant

    def _reason(self, question: Question, routes: Routes, mode: _Mode) -> str:
        roads, exponents = self._roads, self._traits.exponents + mode.change
        avoided = np.array([1.0, -1.0] if question.topic.chosen else [-1.0, 1.0])
        time_s = (
            avoided.repeat(np.diff(routes.first))
            * routes.travelled()
            * roads.edges.time_s[routes.edge]
        )
        of_edges, of_turns = np.split(exponents, [roads.edges.features.shape[1]])
        saves_s = np.r_[
            time_s @ np.expm1(roads.edges.features[routes.edge] * of_edges),
            avoided @ turn_counts(roads, routes) * np.exp(of_turns),
        ]
        by_name = dict(zip(roads.profile.weight_names, saves_s, strict=True))
        by_name |= {TIME: time_s.sum(), OTHER: _LEAST_SAVING * routes.cost_s(mode.costs).mean()}
        return max(
            question.options, key=lambda name: by_name[name] * self._rng.lognormal(0, _REASON_NOISE)
        )


def train_on_answers(compiled: Map, everyone: Sequence[Answers], config: Config) -> Run:
    """The usual private training, with a device for each person, who has answers and no tracks."""
    profile, routers = compiled.roads.profile, RouterCache(compiled)
    no_trips = cut_trips(concatenate([]), compiled.roads)
    public_inputs = read_public_inputs(config, compiled.roads)
    tasks = [RouteGradient(routers, no_trips, AnswerEvidence(each, profile)) for each in everyone]
    schedule = plan_schedule(config, len(tasks), JOB.length(profile, public_inputs))
    federation = Federation(tasks, config, schedule)
    training = Training(compiled, config, federation.rounds, public_inputs, simulated=True)
    return JOB.run(training, grid := federation.grid(), grid.context())
