"""The model of durations. With weights x, and a route's edges and turns:

    edge time  = free-flow time x exp(level + features . x + its cell's x + its street terms)
    turn delay = sum over its features of starting delay x exp(level + x)
    duration   = exp(the hour's x) x (T + set-off time x T / (T + 60 s)),   T = their sum

A ferry's edges keep their times. The hour and the set-off time change no choice between routes.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.irl.cost_model import LARGEST_EXPONENT
from trodden.irl.costs import starting_penalties_s
from trodden.irl.street_terms import StreetTerms
from trodden.kernels import also_in_kernels, kernel
from trodden.roads.network import Passage, Roads, TurnTimes
from trodden.routing.routes import Routes
from trodden.travel_times.areas import CELLS, Areas
from trodden.travel_times.broadcast import HOURS, weight_count

# Of a turn's starting penalty, this share is taken for a delay, and the rest for a dislike.
DELAY_SHARE, LONGEST_STARTING_DELAY_S = 0.5, 15.0
STARTING_SET_OFF_S, SET_OFF_OVER_S = 50.0, 60.0
# A range runs so many of its widths below and above a duration, in the logarithm. The width is for
# a trip of ten minutes, and falls with this power of the duration.
RANGE_ENDS, STARTING_WIDTH, WIDTH_POWER = (-0.95, 1.05), 0.3, 0.1
# Of the trips that are trained on. Of other trips, errands and all, it then holds about 80%.
SHARE_IN_RANGE = 0.82
# The hours of the week, and one more at either end, where it wraps around.
_AROUND, _MIDDLES = np.arange(-1, HOURS + 1) % HOURS, np.arange(-1, HOURS + 1) + 0.5


class TimeWeights(NamedTuple):
    """Views of one vector. Each is a logarithm, and at zero all are as the profile suggests."""

    level: Floats
    set_off: Floats
    width: Floats
    edges: Floats
    turns: Floats
    cells: Floats
    hours: Floats  # From Monday 00:00 local time, each at the middle of its hour
    streets: Floats

    @classmethod
    def of(cls, vector: Floats, roads: Roads) -> Self:
        """Along the last axis."""
        sizes = 1, 1, 1, roads.edges.features.shape[1], roads.turns.features.shape[1], CELLS, HOURS
        ends = np.cumsum((0, *sizes)).tolist()
        return cls._make(vector[..., a:b] for a, b in zip(ends, [*ends[1:], None], strict=True))


@also_in_kernels
def stretch[Time: (float, Floats)](total_s: Time, set_off_s: float) -> Time:
    """See `Durations.stretch`."""
    return 1 + set_off_s / (total_s + SET_OFF_OVER_S)


class Durations(NamedTuple):
    """From the sum T of a route's times to the duration of a trip along it."""

    set_off_s: float
    width: float
    hours: Floats

    @classmethod
    def of(cls, set_off: float, width: float, hours: Floats) -> Self:
        """From weights. That of setting off includes the level."""
        return cls(
            STARTING_SET_OFF_S * float(_exp(set_off)), STARTING_WIDTH * float(_exp(width)), hours
        )

    def factor(self, hour: Floats) -> Floats:
        """At some hours of the week. It is 1 where the hour is NaN."""
        found = np.interp(hour, _MIDDLES, self.hours[_AROUND])
        return _exp(np.where(np.isnan(hour), 0.0, found))

    def stretch[Time: (float, Floats)](self, total_s: Time) -> Time:
        """The factor that setting off and arriving give T."""
        return stretch(total_s, self.set_off_s)

    def range_s[Time: (float, Floats)](self, duration_s: Time) -> tuple[Time, Time]:
        """What holds 80% of trips."""
        width = self.width * (600 / (duration_s + SET_OFF_OVER_S)) ** WIDTH_POWER
        below, above = RANGE_ENDS
        return duration_s * np.e ** (below * width), duration_s * np.e ** (above * width)


class TimeModel:
    """The travel times of one map under any weights."""

    def __init__(self, roads: Roads, areas: Areas, streets: StreetTerms) -> None:
        self.roads, self._cell, self._terms = roads, areas.of_edges(roads), streets.of_edges(roads)
        self.size = weight_count(len(roads.profile.weight_names), streets)
        self._is_learned = (roads.segments.passage != Passage.FERRY)[roads.edges.segment]

    def timed(self, vector: Floats) -> Roads:
        """The roads with these times in place of free flow, at no particular hour."""
        roads, weights = self.roads, TimeWeights.of(vector.astype(np.float32), self.roads)
        exponent = weights.level + np.einsum("ij,j->i", roads.edges.features, weights.edges)
        penalty_s, level = starting_penalties_s(roads), _exp(weights.level)
        usual_s = np.minimum(DELAY_SHARE * penalty_s, LONGEST_STARTING_DELAY_S)
        delay_s = usual_s * _exp(weights.level + weights.turns)
        of_turns = TurnTimes(delay_s, level * (penalty_s - usual_s) + delay_s)
        exponent += np.einsum("it->i", np.pad(weights.streets, (1, 0))[self._terms])
        return self._scaled((exponent + self._of_cells(weights)) * self._is_learned, of_turns)

    def basis(self, vector: Floats, level: float = 0.0) -> Roads:
        """What a cost model multiplies: free flow, times the factors of cells and a `level`.

        Features and street terms are left to the cost model, which has the same ones. Route choice
        then learns their speed and their appeal as one, and is not thrown by the noise in times.
        """
        of_cells = self._of_cells(TimeWeights.of(vector.astype(np.float32), self.roads))
        penalty_s = starting_penalties_s(self.roads) * _exp(level)
        return self._scaled(
            of_cells * self._is_learned + level, TurnTimes(0 * penalty_s, penalty_s)
        )

    def _of_cells(self, weights: TimeWeights) -> Floats:
        return np.pad(weights.cells, (0, 1))[self._cell]

    def _scaled(self, exponent: Floats, turn_times: TurnTimes) -> Roads:
        edges = self.roads.edges
        time_s = (edges.time_s * _exp(exponent)).astype(edges.time_s.dtype)
        return replace(self.roads, edges=edges._replace(time_s=time_s), turn_times=turn_times)

    def durations(self, vector: Floats) -> Durations:
        weights = TimeWeights.of(vector, self.roads)
        set_off = weights.level + weights.set_off
        return Durations.of(set_off.item(), weights.width.item(), weights.hours)

    def gradients(
        self,
        timed: Roads,
        durations: Durations,
        trips: tuple[Routes, Floats, Floats],
        row: Ints,
        given: Floats,
    ) -> Floats:
        """Sums of `given` times the gradient of each trip's log duration, each in its own `row`.

        `trips` are the routes, their sums T, and their hours.
        """
        (routes, total_s, hour), edges = trips, timed.edges
        sums = np.zeros((row.max(initial=0) + 1, self.size), np.float32)
        parts, set_off = TimeWeights.of(sums, timed), 1 - 1 / durations.stretch(total_s)
        in_total = given * (1 / np.maximum(total_s, 1e-3) - set_off / (total_s + SET_OFF_OVER_S))
        of_edges = edges.time_s, self._is_learned, edges.features, self._cell, self._terms
        assert timed.turn_times
        of_turns = timed.turns.features, timed.turn_times.delay_s
        _add_along(routes, row, in_total, of_edges, of_turns, sums)
        sums[:, :2] += np.bincount(row, given * set_off)[:, None]
        before, past = np.divmod(np.nan_to_num(hour) - 0.5, 1)
        for step, share in enumerate((1 - past, past)):
            column = (before.astype(np.int64) + step) % HOURS
            np.add.at(parts.hours, (row, column), given * share * ~np.isnan(hour))
        return sums


def _exp(exponent: Floats | float) -> Floats:
    return np.asarray(np.exp(np.clip(exponent, -LARGEST_EXPONENT, LARGEST_EXPONENT)))


@kernel
def _add_along(
    routes: Routes,
    row: Ints,
    given: Floats,
    of_edges: tuple[Floats, Floats, Floats, Ints, Ints],
    of_turns: tuple[Ints, Floats],
    sums: Floats,
) -> None:
    """Add `given` times the gradient of each route's T, in the order of `TimeWeights`."""
    (time_s, is_learned, features, cell, terms), (turn_features, delay_s) = of_edges, of_turns
    turns = 3 + features.shape[1]
    cells = turns + len(delay_s)
    for route in range(len(row)):
        own, begin, end = sums[row[route]], routes.first[route], routes.first[route + 1]
        for step in range(begin, end):
            edge = routes.edge[step]
            low = routes.start_share[route] if step == begin else 0.0
            high = routes.end_share[route] if step == end - 1 else 1.0
            amount = given[route] * (high - low) * time_s[edge] * is_learned[edge]
            own[0] += amount
            for feature in range(features.shape[1]):
                own[3 + feature] += amount * features[edge, feature]
            if cell[edge] < CELLS:
                own[cells + cell[edge]] += amount
            for term in terms[edge]:
                if term:
                    own[cells + CELLS + HOURS + term - 1] += amount
            for feature in range(len(delay_s) if step > begin else 0):
                if turn_features[routes.turn[step], feature]:
                    own[turns + feature] += given[route] * delay_s[feature]
                    own[0] += given[route] * delay_s[feature]
