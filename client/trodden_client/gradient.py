"""A device's side of learning road costs: from its trips and a broadcast to one vector."""

import math
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from trodden import route_task
from trodden.arrays import Floats
from trodden.costs.objective import Choices
from trodden.roads.sphere import lengths
from trodden.route_task import STREETS_SHARE, ZONES_SHARE, Broadcast
from trodden.routing.router import between_each
from trodden_client.atlas import Atlas, OuterLoop
from trodden_client.mirror import Mirror
from trodden_client.offers import chosen_trips, scored, through_fixes
from trodden_client.tracks.trips import Trips

# A few trips say little of streets, so a person with so many gives places half their share.
_TRIPS_FOR_HALF = 12
# A few trips are made to say more: they get a softer choice, and more alternatives each.
_MANY_TRIPS, _WARMING_POWER = 100, 0.25
_SHARE_OF_ALTERNATIVES_FOR_MANY = 0.4


class _Scored(NamedTuple):
    choices: Choices
    scores: Floats
    ends: Floats


class Vote(NamedTuple):
    """A gradient in the features' plain weights, and how many trips its evidence is worth."""

    gradient: Floats
    trips: float


class OtherEvidence(Protocol):
    """What a person has, besides trips, that bears on the features' weights."""

    def vote(self, weights: Floats) -> Vote | None:
        """At the features' plain weights. None where there is nothing to add."""


class RouteGradient:
    """The task `road_costs` on one person's trips, and on any other evidence of theirs."""

    name = route_task.NAME

    def __init__(self, atlas: Atlas, trips: Trips, other: OtherEvidence | None = None) -> None:
        self.atlas = atlas
        self._trips, self._other = trips, other
        # Forgotten as soon as the atlas moves on to another outer loop.
        self._scored: WeakKeyDictionary[OuterLoop, _Scored] = WeakKeyDictionary()

    def check(self, parameters: bytes) -> int:
        """The length of the update that the parameters call for. This looks at no trip."""
        contexts = self.atlas.view(parameters)[0].header.calendar.contexts
        return route_task.vector_length(self.atlas.map.roads.profile, contexts)

    def update(self, parameters: bytes) -> Floats:
        """The whitened direction in which the weights would better mirror this person's trips."""
        broadcast, loop = self.atlas.view(parameters)
        update, trips, other_share = self._of_trips(broadcast, loop), self._trips.size, 0.0
        if self._other and (vote := self._other.vote(broadcast.weights[: len(update.features)])):
            # Gradients of different objectives have no common scale, so only directions are mixed.
            whitened = vote.gradient @ broadcast.whitening
            features = _with_length(update.features, trips) + _with_length(whitened, vote.trips)
            update = update._replace(features=features)
            other_share = broadcast.has_free_place * vote.trips / (vote.trips + trips)
        share = ZONES_SHARE if len(broadcast.zones) else STREETS_SHARE
        return route_task.pack(update, share * trips / (trips + _TRIPS_FOR_HALF), other_share)

    def _of_trips(self, broadcast: Broadcast, loop: OuterLoop) -> route_task.Update:
        if loop not in self._scored:
            self._scored[loop] = self._score_alternatives(loop)
        (choices, scores, ends), method = self._scored[loop], loop.header.method
        if not len(choices):
            terms = loop.header.calendar.contexts.terms
            return route_task.Update.of_no_trips(len(broadcast.whitening), len(terms))
        here = loop.model.linearise(broadcast.weights, choices.edges, choices.turns)
        cost_s = choices.cost_s(here.costs)
        warming = max(_MANY_TRIPS / len(choices), 1.0) ** _WARMING_POWER
        slopes = choices.slopes(cost_s, scores, warming * method.temperature, method.sharpness)
        gradient = here.gradient(choices.on_parts(slopes))
        of_features, of_streets = np.split(gradient, [len(gradient) - broadcast.streets.size])
        of_features = of_features.reshape(-1, len(broadcast.whitening))
        whitened = of_features @ broadcast.whitening
        if len(broadcast.zones):
            places = _ends_by_zone(ends, broadcast.zones)
        else:
            places = _projected(np.r_[of_features[0], of_streets], broadcast)
        level = float(scores[choices.first_offered()].mean())
        gain = float(scores[choices.cheapest(cost_s)].mean()) - level
        contexts = whitened[1:] * loop.header.learns_contexts
        return route_task.Update(level, gain, whitened[0], contexts, places)

    def _score_alternatives(self, loop: OuterLoop) -> _Scored:
        header, roads = loop.header, self.atlas.map.roads
        wanted = header.method.trips_per_person
        trips = self._trips.take(chosen_trips(self._trips.size, wanted, header.outer_loop))
        origins, destinations = trips.ends(roads)
        mirror, context = Mirror(roads, trips), header.calendar.context_at(trips.start_s)
        effort = _SHARE_OF_ALTERNATIVES_FOR_MANY if self._trips.size >= _MANY_TRIPS else 1.0
        perturbed = np.random.default_rng(self._trips.size).permutation(len(loop.routers) - 1)
        perturbed = perturbed[: math.ceil(effort * len(perturbed))]
        via_count = max(round(effort * header.method.vias), min(header.method.vias, 1))
        # The starting profile's route goes first, where the level is read from.
        offers = [
            self.atlas.starting_router.between(origins, destinations),
            between_each(loop.by_context, context, origins, destinations),
            *(loop.routers[1 + each].between(origins, destinations) for each in perturbed),
        ]
        ends = origins, destinations
        offers += through_fixes(loop.routers[0], mirror, ends, via_count, header.outer_loop)
        alternatives, scores = scored(offers, mirror)
        return _Scored(
            Choices(alternatives, context, loop.model.contexts),
            scores,
            trips.point[np.r_[trips.first[:-1], trips.first[1:] - 1]],
        )


def _with_length(vector: Floats, length: float) -> Floats:
    size = float(np.linalg.norm(vector))
    return vector * (length / size if size > route_task.NEGLIGIBLE else 0.0)


def _ends_by_zone(ends: Floats, zones: Floats) -> Floats:
    nearest = lengths(ends[:, None] - zones).argmin(axis=1)
    return route_task.zone_places(np.bincount(nearest, minlength=len(zones)).astype(np.float64))


def _projected(gradient: Floats, broadcast: Broadcast) -> Floats:
    """A few trips touch few terms, so only those rows are read."""
    touched = np.flatnonzero(gradient)
    return np.asarray(gradient[touched] @ broadcast.projection[touched])
