"""The outer loop of learning road costs: broadcast the weights, take in the mean, and step.

Devices make new alternatives whenever the loop's number changes. The first rounds learn the
features' weights alone, and the rest add the details. All follows from the map, the settings and
the noised means.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from trodden import route_task
from trodden.arrays import Floats
from trodden.config import Config
from trodden.irl.cost_model import CostModel, LogLinearCostModel, OwnCostModel
from trodden.irl.learned_model import in_order
from trodden.maps import Map
from trodden.roads.pairs import random_pairs
from trodden.run import Round
from trodden.travel_times.learned import TravelTimes
from trodden_server.federated.rounds import Mean
from trodden_server.irl import few_trips
from trodden_server.irl.answers_share import AnswersShare
from trodden_server.irl.demand import Demand
from trodden_server.irl.details import Details, Parts
from trodden_server.irl.optimiser import NaturalGradient, Optimiser, OwnOptimiser
from trodden_server.irl.preconditioner import FisherFactors, fisher_factors, whiten
from trodden_server.irl.public_inputs import PublicInputs
from trodden_server.irl.street_basis import Basis, street_basis
from trodden_server.travel_times.kalman import TimeFilter

FEATURE_PAIRS, STREET_PAIRS = 2000, 10_000
TRIPS_FOR_FEATURES, TRIPS_PER_DIRECTION, MOST_TRIPS = 32, 1.4, 512
# The noise on the run's mean, times the number of directions among street terms that it leaves
# worth learning. With fewer than the least, features get the whole budget.
NOISE_TIMES_DIRECTIONS, LEAST_DIRECTIONS = 1.2, 40


class Crowd(NamedTuple):
    """The public facts that learning adapts to."""

    devices: int
    people: int  # Of whom the details are learned
    noise_on_run: float  # Infinite if no round is left for details
    noise_on_round: float = 0.0


class OwnMethod(NamedTuple):
    """What a researcher brings in place of the built-in parts. Either rules out the details."""

    cost_model: OwnCostModel | None = None
    optimiser: Optimiser | None = None


class OuterLoop:
    """Its state follows from the means that it has been given, so replaying them resumes a run."""

    def __init__(
        self,
        compiled: Map,
        config: Config,
        crowd: Crowd,
        public_inputs: PublicInputs = PublicInputs(),
        basis_file: Path | None = None,
        own: OwnMethod = OwnMethod(),
    ) -> None:
        self.map, self.public_inputs, self.own_model = compiled, public_inputs, own.cost_model
        self._config, self._crowd, self._basis_file = config, crowd, basis_file
        self.contexts = public_inputs.calendar.contexts
        self.cost_model: CostModel = own.cost_model or LogLinearCostModel(compiled.roads)
        shared = in_order(public_inputs.shared, compiled.roads.profile)
        self.start = self._features = own.cost_model.start if own.cost_model else shared
        self.optimiser = (
            OwnOptimiser(own.optimiser) if own.optimiser else NaturalGradient(config.step_size)
        )
        self.details = Details(len(self.start), len(self.contexts.terms))
        self.answers = AnswersShare()
        self.trail: list[Parts] = []
        self.times_trail: list[TravelTimes | None] = []
        self.rounds: list[Round] = []
        self._layout = route_task.update_layout(len(self.start), len(self.contexts.terms))
        self._sign_flips = few_trips.sign_flips(crowd.devices, crowd.noise_on_run, len(self.start))
        directions = NOISE_TIMES_DIRECTIONS / max(crowd.noise_on_run, 1e-9)
        learns_streets = config.streets and directions >= LEAST_DIRECTIONS
        self._directions = learns_streets * int(min(directions, route_task.MOST_DIRECTIONS))
        self._demand = Demand(compiled.roads) if learns_streets else None
        self.times: TimeFilter | None = None
        self.edge_weights: Floats | None = None  # Where trips end, once that is learned
        self._begin_outer_loop()
        self._plan_times()

    def parameters(self) -> bytes:
        """What the next round broadcasts."""
        method, to_fill = self._config.method, int(TRIPS_PER_DIRECTION * self._directions)
        trips = max(method.trips_per_person, min(to_fill, MOST_TRIPS))
        trips = self._config.trips_per_person or trips
        trips = trips if self._has_details else min(trips, TRIPS_FOR_FEATURES)
        header = route_task.Header(
            profile=self.map.roads.profile.fingerprint,
            method=method.model_copy(update={"trips_per_person": trips}),
            calendar=self.public_inputs.calendar,
            outer_loop=self._number,
            learns_contexts=self._has_details,
            sign_flips=self._sign_flips,
            left_out=bool(self._sign_flips) / self._crowd.devices,
        )
        zones = self._demand.zones if self._demand else np.zeros((0, 3))
        matrix = self.optimiser.device_matrix(self.whitening)
        parts = self._loop_weights, self._weights(), matrix, zones, *self.details.basis
        return route_task.Broadcast(
            header, *parts, self.times.broadcast if self.times else None
        ).to_bytes()

    def step(self, mean: Mean | None) -> Round:
        """Take in one round's result."""
        level = score = noise = None
        if mean:
            blocks = self._unpacked(mean.vector)
            level = float(blocks["level"][0] + 1) / 2
            score = level + float(blocks["gain"][0]) * route_task.LARGEST_GAIN
            noise = mean.noise / self._layout.blocks["gain"].scale * route_task.LARGEST_GAIN
            self._move(blocks, mean)
            if self.times and len(mean.vector) == self._layout.length:
                self.times.step(blocks["times"], mean.noise)
        self.trail.append(self.details.parts(self._features, self.whitening))
        self.times_trail.append(self.times.learned() if self.times else None)
        result = Round(
            round=len(self.rounds),
            outer_loop=self._number,
            devices=mean.devices if mean else 0,
            starting_score=level,
            score=score,
            gain_noise=noise,
        )
        self.rounds.append(result)
        if result.outer_loop != self._number and len(self.rounds) < self._config.rounds:
            self._begin_outer_loop()
        self._plan_times()
        return result

    def _plan_times(self) -> None:
        if self.times:
            self.times.plan(self._crowd.noise_on_round, is_early=not self._has_details)

    @property
    def _number(self) -> int:
        return len(self.rounds) // self._config.rounds_per_outer_loop

    @property
    def _has_details(self) -> bool:
        return self._number >= self._config.feature_outer_loops

    def _weights(self) -> Floats:
        return self.details.weights(self.details.parts(self._features, self.whitening))

    def _unpacked(self, vector: Floats) -> dict[str, Floats]:
        directions = self.details.directions
        if len(vector) < self._layout.length:
            # Stored by 0.1.0, whose last block held zones or streets, and answers if it had room.
            statistics, gradients, last = np.split(vector, [2, -route_task.MOST_DIRECTIONS])
            answers, zones = last[-1:] * (directions < len(last)), last[: 1 + route_task.MOST_ZONES]
            regret, luck = [self._layout.blocks["regret"].scale], np.zeros(3)
            vector = np.concatenate([statistics, regret, answers, luck, gradients, zones, last])
            vector = np.pad(vector, (0, self._layout.length - len(vector)))
        blocks = self._layout.unpack(vector)
        return blocks | {"streets": blocks["streets"][:directions]}

    def _move(self, blocks: dict[str, Floats], mean: Mean) -> None:
        config, noise, layout = self._config, mean.noise, self._layout
        self.answers.note(float(blocks["answers"][0]), noise / layout.blocks["answers"].scale)
        of_features, of_contexts, of_streets = (
            few_trips.shares_beyond_luck(blocks, mean, layout) if self._sign_flips else [1.0] * 3
        )
        scales = self.answers.stride(), of_features
        self._features = self._features + self.optimiser.move(
            len(self.rounds), blocks["features"], noise, self.whitening, scales
        )
        if self._demand:
            self._demand.note(blocks["zones"], noise)
        if self._has_details:
            sizes = of_contexts * config.step_size, of_streets * config.step_size
            self.details.add(blocks, noise, len(self.rounds) - config.feature_rounds, sizes)

    def _begin_outer_loop(self) -> None:
        """The whitening is renewed until the details begin, since their sums are kept in it."""
        if self._number <= self._config.feature_outer_loops or self.own_model:
            roads, rng = self.map.roads, np.random.default_rng(0)
            demand = self._demand if self._has_details else None
            pairs = (
                random_pairs(roads, STREET_PAIRS, rng, demand.edge_weights())
                if demand
                else random_pairs(roads, FEATURE_PAIRS, rng)
            )
            if self.times and self.times.is_known:
                self.cost_model = LogLinearCostModel(self.times.model.basis(self.times.weights))
            found = fisher_factors(self.map, self.cost_model, self._features, pairs)
            self.whitening = whiten(found, self._config.damping)
            if demand:
                sampling, self._demand = demand.power_by_chance() / self._crowd.people, None
                self.details.begin_streets(self._basis(found), sampling)
                self.edge_weights = demand.edge_weights()
            if self.times:
                self.times.renew(found.best, self.details.basis.streets)
            elif self._config.times:
                zone = self.contexts.timezone or self.public_inputs.timezone
                self.times = TimeFilter(roads, zone, self._crowd.devices, found.best)
        if self.times:
            self.times.begin_outer_loop()
        self._loop_weights = self._weights()

    def _basis(self, found: FisherFactors) -> Basis:
        if self._basis_file and self._basis_file.exists():
            return Basis.load(self._basis_file)
        basis = street_basis(self.map, found, self.whitening, self._directions)
        if self._basis_file:
            basis.save(self._basis_file)
        return basis
