"""The server's side of learning road costs: the optimiser and the outer loop.

The first rounds learn the features' weights alone. The rest add the details: contexts, and street
terms where the noise allows. All is computed from the map, the settings and the noised means.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trodden import route_task
from trodden.arrays import Floats
from trodden.config import Config
from trodden.findings import CLEAR_DEVIATIONS
from trodden.irl.learned_model import Model, in_order
from trodden.irl.street_terms import NO_STREETS
from trodden.maps import Map
from trodden.roads.pairs import random_pairs
from trodden.run import Round, gain_of, last_third
from trodden_server.federated.strategy import Mean
from trodden_server.irl.answers_share import AnswersShare
from trodden_server.irl.demand import Demand
from trodden_server.irl.james_stein import JamesSteinEstimator
from trodden_server.irl.margins import DRAWS, Step, chance_of, feature_errors, margins
from trodden_server.irl.preconditioner import FisherFactors, probe, whiten
from trodden_server.irl.public_inputs import PublicInputs
from trodden_server.irl.street_basis import Basis, street_basis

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
# What chance gives this often is left out. Weak evidence still helps the features and the streets.
MOST_CHANCE, MOST_CHANCE_OF_A_CONTEXT = 0.5, 0.05
# Up to so many people measure the luck in their gradients, with about so many sign flips between
# them. Among more it averages out, and so it does beside noise of a few times its power.
FEW_PEOPLE, SIGN_FLIPS, NOISE_OVER_LUCK = 200, 16, 4
# Their steps are also shortened where the best alternatives would add less than this to the score.
AMPLE_REGRET = 0.25
# With no more gain than this on the trips that were trained on, the starting weights are kept.
LEAST_GAIN = 0.005


class Crowd(NamedTuple):
    """The public facts that learning adapts to."""

    devices: int
    people: int  # Of whom the details are learned
    noise_on_run: float


class _Parts(NamedTuple):
    """All that has been learned by some round."""

    features: Floats
    contexts: Floats  # (terms, features)
    places: Floats  # Along the directions among street terms


class RouteLearning:
    """Natural-gradient ascent with decaying steps. The result is the mean of the last third."""

    def __init__(
        self,
        compiled: Map,
        config: Config,
        crowd: Crowd,
        public_inputs: PublicInputs = PublicInputs(),
        basis_file: Path | None = None,
    ) -> None:
        self._map, self._config, self._public_inputs = compiled, config, public_inputs
        self._crowd, self._basis_file = crowd, basis_file
        self._profile = compiled.roads.profile
        self._features = self._start = in_order(public_inputs.shared, self._profile)
        terms = public_inputs.calendar.contexts.terms
        self._layout = route_task.update_layout(len(self._start), len(terms))
        self._contexts = [JamesSteinEstimator(len(self._features)) for _ in terms]
        directions = NOISE_TIMES_DIRECTIONS / max(crowd.noise_on_run, 1e-9)
        self._directions = int(min(directions, route_task.MOST_DIRECTIONS))
        learns_streets = config.streets and directions >= LEAST_DIRECTIONS
        self._trips_to_fill = learns_streets * min(
            int(TRIPS_PER_DIRECTION * self._directions), MOST_TRIPS
        )
        self._demand = Demand(compiled.roads) if learns_streets else None
        self._streets = NO_STREETS
        self._projection: Floats = np.zeros((len(self._features), 0))
        self._places = JamesSteinEstimator(0)
        self._answers = AnswersShare()
        is_quiet = len(self._start) * crowd.noise_on_run**2 * crowd.devices <= NOISE_OVER_LUCK
        has_luck = is_quiet and crowd.devices <= FEW_PEOPLE
        self._sign_flips = has_luck * math.ceil(SIGN_FLIPS / crowd.devices)
        self._trail: list[_Parts] = []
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
            calendar=self._public_inputs.calendar,
            outer_loop=self._outer_loop,
            learns_contexts=self._has_details,
            sign_flips=self._sign_flips,
        )
        zones = self._demand.zones if self._demand else np.zeros((0, 3))
        weights = self._outer_loop_weights, self._weights(self._parts())
        return route_task.Broadcast(
            header, *weights, self._whitening.matrix, zones, self._streets, self._projection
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
        self._trail.append(self._parts())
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
        contexts = self._public_inputs.calendar.contexts
        of_features, of_streets = self._result()
        named = [
            dict(zip(self._profile.weight_names, row, strict=True))
            for row in of_features.reshape(-1, len(self._features)).tolist()
        ]
        return Model(
            profile=self._profile,
            weights=named[0],
            shared=self._public_inputs.shared,
            cities=self._public_inputs.cities,
            contexts=contexts,
            context_weights=dict(zip(contexts.terms, named[1:], strict=True)),
        ).with_terms(self._streets, of_streets)

    def chance(self) -> dict[str, float]:
        """See `Run.chance`."""
        of_features = chance_of(self._steps, len(self.rounds), self._whitening.fisher)
        terms = zip(self._public_inputs.calendar.contexts.terms, self._contexts, strict=True)
        of_terms = {f"context.{term}": each.chance for term, each in terms}
        found = {"features": of_features, "streets": self._places.chance} | of_terms
        # The first round measures the weights that it began with, and answers change no score.
        gain = gain_of(self.rounds[1:]) if self._answers.stride() == 1 else None
        is_vain = gain and gain.value + CLEAR_DEVIATIONS * gain.noise <= LEAST_GAIN
        return dict.fromkeys(found, 1.0) if is_vain else found

    def noise(self) -> dict[str, float]:
        """The deviation that the noise gives each preference. See `Run.noise`."""
        if not any(step.noise for step in self._steps.values()):
            return {}
        of_features, of_streets = self._result()
        size, rng = len(self._features), np.random.default_rng(0)
        plain, *changes = of_features.reshape(-1, size)
        errors = rng.normal(0, self._places.noise, (DRAWS, self._projection.shape[1]))
        errors = errors @ self._projection.T
        errors[:, :size] += feature_errors(self._steps, len(self.rounds), rng)
        found = margins(self._map.roads, self._streets, np.r_[plain, of_streets], errors)
        terms = self._public_inputs.calendar.contexts.terms
        for term, change, summed in zip(terms, changes, self._contexts, strict=True):
            if change.any():
                draws = self._whitening.to_weights(rng.normal(0, summed.noise, (DRAWS, size)), 1.0)
                of_term = margins(self._map.roads, NO_STREETS, plain + change, draws)
                found |= {f"{term}.{name}": value for name, value in of_term.items()}
        return found

    def _result(self) -> list[Floats]:
        """The weights of the features and their contexts, and the street terms.

        What chance explains is left out. The plain weights are the mean of the periods that remain,
        so a period in which nobody travelled has the plain costs.
        """
        last, size = last_third(self._trail), self._projection.shape[1]
        limits = [MOST_CHANCE] * 2 + [MOST_CHANCE_OF_A_CONTEXT] * len(self._contexts)
        is_kept = np.array([*self.chance().values()]) <= limits
        features = np.mean([each.features for each in last], axis=0) if is_kept[0] else self._start
        places = np.mean([np.pad(each.places, (0, size - len(each.places))) for each in last], 0)
        contexts = np.mean([each.contexts for each in last], axis=0) * is_kept[2:, None]
        week = self._public_inputs.calendar.contexts.share_of_week * is_kept[2:]
        usual = week @ contexts / max(float(week.sum()), 1e-9)
        contexts[week > 0] -= usual
        weights = self._weights(_Parts(features + usual, contexts, places * is_kept[1]))
        return np.split(weights, [len(weights) - self._streets.size])

    @property
    def _outer_loop(self) -> int:
        return len(self.rounds) // self._config.rounds_per_outer_loop

    @property
    def _has_details(self) -> bool:
        return self._outer_loop >= self._config.feature_outer_loops

    def _parts(self) -> _Parts:
        sums = np.reshape([each.value for each in self._contexts], (-1, len(self._features)))
        contexts = self._whitening.to_weights(sums, 1.0).clip(*_DETAIL_RANGE)
        return _Parts(self._features, contexts, self._places.value)

    def _weights(self, parts: _Parts) -> Floats:
        """In the order of `costs.model`."""
        of_features, of_streets = np.split(
            (self._projection @ parts.places).clip(*_DETAIL_RANGE), [len(self._features)]
        )
        return np.concatenate([parts.features + of_features, *parts.contexts, of_streets])

    def _unpacked(self, vector: Floats) -> dict[str, Floats]:
        if len(vector) < self._layout.length:
            # Stored by 0.1.0, whose last block held zones or streets, and answers if it had room.
            statistics, gradients, last = np.split(vector, [2, -route_task.MOST_DIRECTIONS])
            answers = last[-1:] * (self._projection.shape[1] < len(last))
            zones = last[: 1 + route_task.MOST_ZONES]
            luck: Floats = np.zeros(3)
            vector = np.concatenate([statistics, luck[:1], answers, luck, gradients, zones, last])
        blocks = self._layout.unpack(vector)
        return blocks | {"streets": blocks["streets"][: self._projection.shape[1]]}

    def _move(self, blocks: dict[str, Floats], mean: Mean) -> None:
        config, noise = self._config, mean.noise
        self._answers.note(
            float(blocks["answers"][0]), noise / self._layout.blocks["answers"].scale
        )
        of_features, of_contexts, of_streets = self._beyond_luck(blocks, mean)
        stride, decay = self._answers.stride(), 1 / math.sqrt(1 + len(self._steps))
        noise_ratio = stride * len(self._features) * (noise / TYPICAL_SIGNAL) ** 2
        to_move = self._whitening.to_weights(np.eye(len(self._features)), noise_ratio)
        to_move *= of_features * stride * config.step_size * decay
        response = self._whitening.response
        self._steps[len(self.rounds)] = Step(blocks["features"], noise, to_move, response)
        move = blocks["features"] @ to_move
        excess = max(float(np.abs(move).max() / decay / LARGEST_MOVE), 1.0)
        self._features = self._features + move / excess
        if self._demand:
            self._demand.note(blocks["zones"], noise)
        if self._has_details:
            taken = len(self.rounds) - config.feature_rounds
            step = DETAIL_STEP * config.step_size / (1 + taken) ** DETAIL_DECAY
            self._places.add(blocks["streets"], noise, of_streets * step)
            by_term = blocks["contexts"].reshape(-1, len(self._features))
            for context, direction in zip(self._contexts, by_term, strict=True):
                context.add(direction, noise, 2 * of_contexts * step)

    def _beyond_luck(self, blocks: dict[str, Floats], mean: Mean) -> list[float]:
        """For each gradient, the share of its mean that the luck of few trips does not explain.

        Learning so stops where what is left is as likely to be a whim as a preference.
        """
        if not self._sign_flips:
            return [1.0] * len(route_task.GRADIENTS)
        powers = np.array([blocks[name] @ blocks[name] for name in route_task.GRADIENTS])
        luck = blocks["luck"].clip(0, 1) / mean.devices
        doubt = 2 * mean.noise / self._layout.blocks["regret"].scale
        room = min((blocks["regret"][0] + blocks["answers"][0] + doubt) / AMPLE_REGRET, 1.0)
        return list(max(room, 0) * (1 - luck / np.maximum(powers, 1e-30)).clip(0, 1))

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
            found = probe(self._map, self._features, pairs)
            self._whitening = whiten(found, self._config.damping)
            if demand:
                self._streets, self._projection = self._basis(found)
                sampling = demand.power_by_chance() / self._crowd.people
                self._places, self._demand = (
                    JamesSteinEstimator(self._projection.shape[1], sampling),
                    None,
                )
        self._outer_loop_weights = self._weights(self._parts())

    def _basis(self, found: FisherFactors) -> Basis:
        if self._basis_file and self._basis_file.exists():
            return Basis.load(self._basis_file)
        basis = street_basis(self._map, found, self._whitening, self._directions)
        if self._basis_file:
            basis.save(self._basis_file)
        return basis
