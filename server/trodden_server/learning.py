"""The server's side of learning road costs: the optimiser and the outer loop.

The first rounds learn the features' weights alone. The rest add the details: contexts, and street
terms where the noise allows. All is computed from the map, the settings and the noised means.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from trodden import route_task
from trodden.arrays import Floats
from trodden.config import Config
from trodden.costs.learned import Model, in_order
from trodden.costs.streets import NO_STREETS
from trodden.maps import Map
from trodden.roads.pairs import random_pairs
from trodden.run import Round, last_third
from trodden_server.answers_share import AnswersShare
from trodden_server.demand import Demand
from trodden_server.margins import DRAWS, Step, feature_errors, margins
from trodden_server.premises import Premises
from trodden_server.shrinkage import ShrunkSum
from trodden_server.strategy import Mean
from trodden_server.street_basis import Basis, street_basis
from trodden_server.whitening import Probe, probe, whiten

# The length that a mean of people's directions typically has before noise. Each has length 1.
TYPICAL_SIGNAL = 0.5
# No weight moves further in a round: whitening is only right nearby, and a masked update that is
# faulty cannot be picked out.
LARGEST_MOVE = 1.0
# Of all that street terms or a context add to a weight, for the same reason.
_DETAIL_RANGE = -2.0, 2.0
FEATURE_PAIRS, STREET_PAIRS = 2000, 10_000
TRIPS_FOR_FEATURES, TRIPS_PER_DIRECTION, MOST_TRIPS = 32, 1.4, 512
# The noise on the run's mean, times the number of directions among street terms that it leaves
# worth learning. With fewer than the least, features get the whole budget.
NOISE_TIMES_DIRECTIONS, LEAST_DIRECTIONS = 1.2, 40
DETAIL_STEP, DETAIL_DECAY = 1.4, 0.4


class Crowd(NamedTuple):
    """The public facts that learning adapts to."""

    people: int  # Of whom the details are learned
    noise_on_run: float


class RouteLearning:
    """Natural-gradient ascent with decaying steps. The result is the mean of the last third."""

    def __init__(
        self,
        compiled: Map,
        config: Config,
        crowd: Crowd,
        premises: Premises = Premises(),
        basis_file: Path | None = None,
    ) -> None:
        self._map, self._config, self._premises = compiled, config, premises
        self._crowd, self._basis_file = crowd, basis_file
        self._profile = compiled.roads.profile
        self._features = torch.from_numpy(in_order(premises.shared, self._profile))
        self._optimiser = torch.optim.SGD([self._features], config.step_size, maximize=True)
        self._decay = torch.optim.lr_scheduler.LambdaLR(
            self._optimiser, lambda steps: 1 / math.sqrt(1 + steps)
        )
        self._contexts = [ShrunkSum(len(self._features)) for _ in premises.calendar.contexts.terms]
        directions = NOISE_TIMES_DIRECTIONS / max(crowd.noise_on_run, 1e-9)
        self._directions = int(min(directions, route_task.PLACES))
        learns_streets = config.streets and directions >= LEAST_DIRECTIONS
        self._trips_to_fill = learns_streets * min(
            int(TRIPS_PER_DIRECTION * self._directions), MOST_TRIPS
        )
        self._demand = Demand(compiled.roads) if learns_streets else None
        self._streets = NO_STREETS
        self._projection: Floats = np.zeros((len(self._features), 0))
        self._places = ShrunkSum(0)
        self._answers = AnswersShare()
        self._trail: list[Floats] = []
        self._steps: dict[int, Step] = {}
        self.rounds: list[Round] = []
        self._begin_outer_loop()

    def parameters(self) -> bytes:
        """What the next round broadcasts."""
        method = self._config.method
        trips = self._config.trips_per_person or max(method.trips_per_person, self._trips_to_fill)
        trips = trips if self._has_details else min(trips, TRIPS_FOR_FEATURES)
        header = route_task.Header(
            profile=self._profile.fingerprint,
            method=method.model_copy(update={"trips_per_person": trips}),
            calendar=self._premises.calendar,
            outer_loop=self._outer_loop,
            learns_contexts=self._has_details,
        )
        zones = self._demand.zones if self._demand else np.zeros((0, 3))
        weights = self._outer_loop_weights, self._weights()
        return route_task.Broadcast(
            header, *weights, self._whitening.matrix, zones, self._streets, self._projection
        ).to_bytes()

    def step(self, mean: Mean | None) -> Round:
        """Take in one round's result."""
        level = score = noise = None
        if mean:
            update = route_task.unpack(mean.vector, self._profile)
            level, score = update.level, update.level + update.gain
            noise = mean.noise / route_task.GAIN_SCALE
            self._move(update, mean.noise)
        self._trail.append(self._weights())
        result = Round(
            round=len(self.rounds),
            outer_loop=self._outer_loop,
            devices=mean.devices if mean else 0,
            starting_score=level,
            score=score,
            gain_noise=noise,
        )
        self.rounds.append(result)
        if result.outer_loop != self._outer_loop and len(self.rounds) < self._config.rounds:
            self._begin_outer_loop()
        return result

    def model(self) -> Model:
        """What has been learned."""
        contexts = self._premises.calendar.contexts
        of_features, of_streets = self._result()
        named = [
            dict(zip(self._profile.weight_names, row, strict=True))
            for row in of_features.reshape(-1, len(self._features)).tolist()
        ]
        return Model(
            profile=self._profile,
            weights=named[0],
            shared=self._premises.shared,
            cities=self._premises.cities,
            contexts=contexts,
            context_weights=dict(zip(contexts.terms, named[1:], strict=True)),
        ).with_terms(self._streets, of_streets)

    def noise(self) -> dict[str, float]:
        """The deviation that the noise gives each preference. See `Run.noise`."""
        if not any(step.noise for step in self._steps.values()):
            return {}
        of_features, of_streets = self._result()
        size, rng = len(self._features), np.random.default_rng(0)
        errors = rng.normal(0, self._places.noise, (DRAWS, self._projection.shape[1]))
        errors = errors @ self._projection.T
        errors[:, :size] += feature_errors(self._steps, len(self.rounds), rng)
        weights = np.r_[of_features[:size], of_streets]
        return margins(self._map.roads, self._streets, weights, errors)

    def _result(self) -> list[Floats]:
        """The weights of the features and their contexts, and the street terms."""
        size = len(self._trail[-1])
        mean = np.mean([np.pad(each, (0, size - len(each))) for each in last_third(self._trail)], 0)
        return np.split(mean, [size - self._streets.size])

    @property
    def _outer_loop(self) -> int:
        return len(self.rounds) // self._config.rounds_per_outer_loop

    @property
    def _has_details(self) -> bool:
        return self._outer_loop >= self._config.feature_outer_loops

    def _weights(self) -> Floats:
        """In the order of `costs.model`."""
        of_features, of_streets = np.split(
            (self._projection @ self._places.value).clip(*_DETAIL_RANGE), [len(self._features)]
        )
        contexts = [
            self._whitening.to_weights(each.value, 1.0).clip(*_DETAIL_RANGE)
            for each in self._contexts
        ]
        return np.concatenate([self._features.numpy() + of_features, *contexts, of_streets])

    def _move(self, update: route_task.Update, noise: float) -> None:
        if self._projection.shape[1] < route_task.PLACES:
            self._answers.note(update.places, noise)
        stride = self._answers.stride()
        noise_ratio = stride * len(update.features) * (noise / TYPICAL_SIGNAL) ** 2
        to_weights = stride * self._whitening.to_weights(np.eye(len(self._features)), noise_ratio)
        to_move = to_weights * float(self._decay.get_last_lr()[0])
        self._steps[len(self.rounds)] = Step(
            update.features, noise, to_move, self._whitening.response
        )
        self._features.grad = torch.from_numpy(update.features @ to_weights)
        largest = LARGEST_MOVE / self._config.step_size
        torch.nn.utils.clip_grad_norm_(self._features, largest, norm_type=math.inf)
        self._optimiser.step()
        self._decay.step()
        if self._demand:
            self._demand.note(update.places, noise)
        if self._has_details:
            config = self._config
            taken = len(self.rounds) - config.feature_rounds
            step = DETAIL_STEP * config.step_size / (1 + taken) ** DETAIL_DECAY
            self._places.add(update.places[: self._projection.shape[1]], noise, step)
            for context, direction in zip(self._contexts, update.contexts, strict=True):
                context.add(direction, noise, 2 * step)

    def _begin_outer_loop(self) -> None:
        """The whitening is renewed until the details begin, and is then kept."""
        if self._outer_loop <= self._config.feature_outer_loops:
            roads, rng = self._map.roads, np.random.default_rng(0)
            demand = self._demand if self._has_details else None
            pairs = (
                random_pairs(roads, STREET_PAIRS, rng, demand.edge_weights())
                if demand
                else random_pairs(roads, FEATURE_PAIRS, rng)
            )
            found = probe(self._map, self._features.numpy(), pairs)
            self._whitening = whiten(found, self._config.damping)
            if demand:
                self._streets, self._projection = self._basis(found)
                sampling = demand.power_by_chance() / self._crowd.people
                self._places, self._demand = ShrunkSum(self._projection.shape[1], sampling), None
        self._outer_loop_weights = self._weights()

    def _basis(self, found: Probe) -> Basis:
        if self._basis_file and self._basis_file.exists():
            return Basis.load(self._basis_file)
        basis = street_basis(self._map, found, self._whitening, self._directions)
        if self._basis_file:
            basis.save(self._basis_file)
        return basis
