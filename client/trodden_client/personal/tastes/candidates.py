"""The pairs of routes that questions are chosen from. They come from the map and the run alone."""

import hashlib
import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.planner import points_of
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.pairs import random_pairs
from trodden.roads.sphere import lengths
from trodden.routing.alternatives import Alternatives, distinct, perturb
from trodden.routing.metric import sets_at_once
from trodden.routing.routes import Routes
from trodden.run import Run
from trodden_client.personal.tastes.answers import Topic
from trodden_client.personal.tastes.extents import LEAST_DIFFERENCE, extents, units
from trodden_client.personal.tastes.inference.feature_counts import RouteFeatureCounts, of_routes
from trodden_client.personal.tastes.inference.personal_costs import PersonalCostModel
from trodden_client.personal.tastes.inference.traits import Traits

TRIPS, PAIRS_PER_TRIP, TASTES = 160, 4, 16
MOST_SHOWN = 6
# Routes are those of people who are this much more particular than the prior expects.
_BOLDNESS, _PERTURBATION = 1.5, 0.15
# What a person can tell apart on the map.
LEAST_SHARE_APART = 0.25
_LEAST_SHARE_SHOWN, _LEAST_SWAY, _LARGEST_LEAN = 0.8, 0.01, 0.5
_COARSE_STEP = 0.2


class Candidates:
    """Pair i is the routes `pairs[i]`, which join the ends of `trip[i]`."""

    def __init__(
        self, run: Run, rng: np.random.Generator, near: Sequence[float] | None = None
    ) -> None:
        """`near` is a latitude and longitude that trips should be around."""
        self.planner = run.planner
        self.roads, self.traits = roads, traits = run.basis_map.roads, Traits.of(run.model)
        first, self.routes = _alternatives(run, traits, rng, near)
        self._extent = extents(roads, self.routes)[:, traits.feature]
        self._least = np.take(
            [LEAST_DIFFERENCE[unit] for unit in units(roads.profile)], traits.feature
        )
        tally = of_routes(roads, self.routes)
        self._cost_s = tally.cost_s(tally.factors(traits.exponents))
        self._uses_s = traits.uses(tally)
        found = []
        for trip, (begin, end) in enumerate(itertools.pairwise(first.tolist())):
            routes = rng.permutation(range(begin, end)).tolist()
            every = np.array(list(itertools.combinations(routes, 2)), np.int64).reshape(-1, 2)
            clear = filter(self._is_clear, rng.permutation(every))
            found += [(trip, *pair) for pair in itertools.islice(clear, PAIRS_PER_TRIP)]
        if not found:
            raise InputError(
                "The map has too little choice of route to ask about. Give a larger one with --map."
            )
        self.trip, self.pairs = np.array(found)[:, 0], np.array(found)[:, 1:]
        used, place = np.unique(self.pairs, return_inverse=True)
        self._tally = _coarse(traits.in_tastes(tally._replace(amount=tally.amount[used])))
        # For each pair, time and then the traits that are shown. The rest of a row is empty.
        self._options = np.zeros((len(self.pairs), 1 + MOST_SHOWN), np.int64)
        for row, pair in zip(self._options, self.pairs, strict=True):
            shown = self._shown(pair)
            row[1 : 1 + len(shown)] = 1 + shown
        avoided = np.take_along_axis(self._avoided(self.pairs), self._options, axis=1)
        avoided[:, 1:] *= self._options[:, 1:] > 0
        self._avoided_by_option = avoided.astype(np.float32)
        self._place = place.reshape(-1, 2).T
        self.topic = cache(self._topic)

    def leans(self, tastes: Floats) -> Floats:
        """Nearly each pair's lean: from (people, traits) to (people, pairs)."""
        log_cost = np.log(self._tally.cost_s(self._tally.factors(tastes.astype(np.float32))))
        return np.asarray(log_cost[:, self._place[1]] - log_cost[:, self._place[0]])

    def savings(self, tastes: Floats, pairs: Ints) -> Floats:
        """Nearly what each reason saves the first route, shape (reasons, pairs, people)."""
        stakes = self.traits.stakes(tastes.astype(np.float32)).T[self._options[pairs].T]
        return np.asarray(stakes * self._avoided_by_option[pairs].T[..., None])

    def extents(self, pair: int, name: str) -> Floats:
        """How much each route has of a trait's feature."""
        return np.asarray(self._extent[self.pairs[pair], self.traits.names.index(name) - 1])

    def routes_of(self, pair: int) -> Routes:
        return self.routes.take(self.pairs[pair])

    def _topic(self, pair: int) -> Topic:
        first, second = of_routes(self.roads, self.routes_of(pair)).outlines(self.roads.profile)
        names = self.traits.names[1:]
        shown = tuple(names[at] for at in self._shown(self.pairs[pair]))
        key = hashlib.sha256(repr((first, second)).encode()).hexdigest()[:16]
        return Topic(key=key, routes=(first, second), shown=shown)

    def _avoided(self, pairs: Ints) -> Floats:
        """The share of cost in each trait that the first route has less of: (..., traits)."""
        more_s = self._uses_s[pairs[..., 1]] - self._uses_s[pairs[..., 0]]
        return np.asarray(more_s / self._cost_s[pairs].mean(axis=-1, keepdims=True))

    def _sway(self, pairs: Ints) -> Floats:
        """How far each feature moves the lean from one person to the next: (..., traits - 1)."""
        return np.asarray(np.abs(self._avoided(pairs) * self.traits.spread)[..., 1:])

    def _shown(self, pair: Ints) -> Ints:
        """The differences that are large enough to see and to matter, the weightiest first."""
        sway = self._sway(pair)
        is_large = np.abs(self._extent[pair[0]] - self._extent[pair[1]]) >= self._least
        order = np.argsort(-sway)
        return np.asarray(order[(is_large & (sway >= _LEAST_SWAY))[order]][:MOST_SHOWN])

    def _is_clear(self, pair: Ints) -> bool:
        """Whether the routes go different ways, and what is shown is most of what matters."""
        power, (one_s, other_s) = self._sway(pair) ** 2, self._cost_s[pair]
        is_shown = power[self._shown(pair)].sum() > _LEAST_SHARE_SHOWN * power.sum()
        if not is_shown or abs(np.log(one_s / other_s)) > _LARGEST_LEAN:
            return False
        first, edge = self.routes.first, self.routes.edge
        one, other = (edge[first[route] : first[route + 1]] for route in pair)
        length_m = self.roads.edges.length_m[one]
        return bool(length_m @ ~np.isin(one, other) >= LEAST_SHARE_APART * length_m.sum())


def _alternatives(
    run: Run, traits: Traits, rng: np.random.Generator, near: Sequence[float] | None
) -> Alternatives:
    roads, personal_model = run.basis_map.roads, PersonalCostModel(run)
    ends = random_pairs(roads, TRIPS, rng, None if near is None else _nearness(roads, near))
    tastes = rng.normal(0, _BOLDNESS * traits.spread, (TASTES, len(traits.spread)))
    costs = (
        perturb(roads, personal_model.under(each @ traits.basis), _PERTURBATION, rng)
        for each in tastes
    )
    found_routes: list[Routes] = []
    # A large map has no room for all the routers at once.
    for batch in itertools.batched(costs, sets_at_once(run.basis_map.hierarchy), strict=False):
        found_routes += [router.between(*ends) for router in run.basis_map.routers(batch)]
    return distinct(found_routes)


def _nearness(roads: Roads, place: Sequence[float]) -> Floats:
    """A weight for each edge, which falls off within about a typical trip."""
    every, reach_m = np.arange(len(roads.edges.length_m)), roads.profile.typical_trip_m
    away_m = lengths(
        points_on_edges(roads.segments, roads.edges, every, 0.0 * every) - points_of([place])
    )
    if away_m[roads.edges.can_leave & roads.edges.can_arrive].min() > reach_m:
        raise InputError(f"The map has no road near {place[0]},{place[1]}. Give a place on it.")
    return np.asarray(np.exp(-((away_m / reach_m) ** 2)))


def _coarse(tally: RouteFeatureCounts) -> RouteFeatureCounts:
    """With similar kinds merged into their mean, which is enough to choose a question by."""
    group = np.unique(np.rint(tally.kinds / _COARSE_STEP), axis=0, return_inverse=True)[1].ravel()
    merge = csr_array((np.ones(len(group)), (np.arange(len(group)), group)))
    kinds = merge.T @ tally.kinds / merge.sum(axis=0)[:, None]
    return RouteFeatureCounts(kinds.astype(np.float32), (tally.amount @ merge).astype(np.float32))
