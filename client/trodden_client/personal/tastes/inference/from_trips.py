"""What a person's own trips say of their taste.

A trip's likelihood is that of the main job's objective: the sum over its alternatives of the chance
that the taste picks one, times exp(sharpness x its mirror score). Fisher scoring finds the
likeliest taste, and the trips are then summed up as a Gaussian factor around it.

Most of what sets a real person's trips apart is chance, and fitting it makes routes worse. So the
taste is scaled, down to nothing, by what holds up in cross-validation with the real router.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from trodden.arrays import Floats, Ints, offsets
from trodden.config import Method
from trodden.errors import InputError
from trodden.irl.objective import ChoiceSets
from trodden.routing.alternatives import Alternatives, perturbed_routers
from trodden.routing.routes import Routes
from trodden.run import Run
from trodden_client.exclusions import Exclusions
from trodden_client.irl.alternatives import chosen_trips, scored, through_fixes
from trodden_client.irl.mirror_score import MirrorScorer
from trodden_client.personal.own_fixes import one_persons_fixes
from trodden_client.personal.tastes.inference.personal_costs import PersonalCostModel
from trodden_client.personal.tastes.inference.traits import Traits
from trodden_client.personal.tastes.inference.updater import TripEvidence
from trodden_client.tracks.placement import misplacement
from trodden_client.tracks.trips import Trips, cut_trips

MOST_TRIPS = 600
_METHOD = Method()
TEMPERATURE, SHARPNESS = _METHOD.temperature, _METHOD.sharpness
# Trips repeat one another, and follow much that is not taste. So each counts for less than a whole
# observation, and all together for no more than so many.
TRUST, MOST_OBSERVATIONS = 0.5, 200
_OUTER_LOOPS, _VIAS, _STEPS, _LONGEST_STEP = 3, 2, 3, 0.5
# A gain on held-out trips counts for what it has above so many standard errors.
_FOLDS, _SHARES, CAUTION = 3, (0.0, 0.25, 0.5, 1.0), 1.5
# Fisher information is that of a route which is known, but fixes only hint at the route.
_SHARE_OF_FISHER = 0.25


class _Group(NamedTuple):
    """The trips of one context."""

    choices: ChoiceSets
    scores: Floats
    context: int


class TripLearner:
    """Learns any number of people's tastes under one run."""

    def __init__(self, run: Run) -> None:
        self._run, self._traits, self._personal = run, Traits.of(run.model), PersonalCostModel(run)
        self._prior = np.diag(self._traits.spread**-2)
        perturbing = _METHOD.perturbations, _METHOD.perturbation_spread, np.random.default_rng(0)
        self._routers = perturbed_routers(run.basis_map, run.costs, *perturbing)

    def learn(self, every: Trips) -> TripEvidence:
        """From trips in the order of their times."""
        trips = every.take(chosen_trips(every.size, MOST_TRIPS, 0))
        taste, fisher = self._likeliest(trips)
        precision = _SHARE_OF_FISHER * fisher
        return TripEvidence(
            trips=trips.size,
            names=self._traits.names,
            precision=precision.tolist(),
            pull=((precision + self._prior) @ taste * self._share_that_holds(trips)).tolist(),
        )

    def _share_that_holds(self, trips: Trips) -> float:
        """How much of the likeliest taste clearly improves routes on trips that it has not seen."""
        if trips.size < _FOLDS:
            return 0.0
        roads, every, scores = self._run.basis_map.roads, np.arange(trips.size), []
        for held in np.array_split(every, _FOLDS):
            change = self._likeliest(trips.take(np.delete(every, held)))[0] @ self._traits.basis
            costs = (self._personal.under(share * change) for share in _SHARES[1:])
            routers, unseen = (
                [self._routers[0], *self._run.basis_map.routers(costs)],
                trips.take(held),
            )
            mirror, ends = MirrorScorer(roads, unseen), unseen.ends(roads)
            scores.append([mirror.scores(each.between(*ends), held - held[0]) for each in routers])
        gains = np.hstack(scores) - np.hstack(scores)[0]
        return _SHARES[int((gains.sum(axis=1) - CAUTION * np.linalg.norm(gains, axis=1)).argmax())]

    def _likeliest(self, trips: Trips) -> tuple[Floats, Floats]:
        """The taste, and the trips' Fisher information. A trip's weather is not known."""
        run, basis = self._run, self._traits.basis
        context = run.model.contexts.number(trips.start_s, np.zeros(trips.size, np.int64))
        mirror, ends = MirrorScorer(run.basis_map.roads, trips), trips.ends(run.timed_map.roads)
        alternatives = [router.between(*ends) for router in self._routers]
        weight = 1 / (1 / TRUST + trips.size / MOST_OBSERVATIONS)
        taste, router = np.zeros(len(basis)), self._routers[0]
        for outer_loop in range(_OUTER_LOOPS):
            if outer_loop:
                router = run.basis_map.router(self._personal.under(taste @ basis))
                alternatives.append(router.between(*ends))
            alternatives += through_fixes(router, mirror, ends, _VIAS, outer_loop)
            groups = self._groups(alternatives, mirror, context)
            for _ in range(_STEPS):
                gradient, fisher = (weight * part for part in self._gradient(groups, taste))
                step = np.linalg.solve(fisher + self._prior, gradient - self._prior @ taste)
                taste = taste + step * _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
        return taste, fisher

    def _groups(
        self, alternatives: list[Routes], mirror: MirrorScorer, context: Ints
    ) -> list[_Group]:
        (first, routes), scores = scored(alternatives, mirror)
        counts, groups = np.diff(first), []
        for number in np.unique(context[counts > 0]).tolist():
            own = np.flatnonzero((context == number).repeat(counts))
            choices = ChoiceSets(Alternatives(offsets(counts[context == number]), routes.take(own)))
            groups.append(_Group(choices, scores[own], number))
        return groups

    def _gradient(self, groups: list[_Group], taste: Floats) -> tuple[Floats, Floats]:
        """The gradient of the log likelihood in the taste, and its Fisher information."""
        basis = self._traits.basis
        gradient, fisher = np.zeros(basis.shape[1]), np.zeros((basis.shape[1],) * 2)
        model = self._personal.model
        for choices, scores, context in groups:
            at = self._personal.weights(taste @ basis, context), choices.edges, choices.turns
            costs, jacobians = model.linearise(*at).costs, model.jacobians(*at)
            in_route_costs = choices.gradient(choices.cost_s(costs), scores, TEMPERATURE, SHARPNESS)
            gradient += sum(
                map(np.matmul, choices.on_parts(in_route_costs), jacobians, strict=True)
            )
            deviations = zip(choices.deviations(costs, TEMPERATURE), jacobians, strict=True)
            spread = np.add(*(on_parts @ jacobian for on_parts, jacobian in deviations))
            fisher += len(choices) * spread.T @ spread
        return SHARPNESS * basis @ gradient, basis @ fisher @ basis.T / TEMPERATURE**2


def own_trips(
    tracks: Path, columns: Sequence[str] | None, exclusions: Exclusions, run: Run
) -> Trips:
    """In the order of their times."""
    fixes = one_persons_fixes(tracks, columns)
    roads, zone = run.basis_map.roads, ZoneInfo(run.timezone)
    trips = cut_trips(exclusions.apply(fixes).in_zone(zone), roads)
    if not trips.size:
        otherwise = "`trodden tracks` says why, unless your exclusions cover them all."
        raise InputError(
            f"{tracks} has no usable trip: {misplacement([fixes], roads) or otherwise}"
        )
    return trips.take(np.argsort(trips.start_s, kind="stable"))
