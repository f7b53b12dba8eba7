"""The discrete part of the model: goals, legs and modes, and the rates of passing between them.

    at a goal -> a leg -> at a stop or parking -> a leg -> ... -> at the next goal

Each of those states belongs to one goal. The *aimless* states belong to none: one for each mode,
and two off the map. They are all that the filter without routines has.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trodden.arrays import Bools, Floats, Ints
from trodden.roads.sphere import lengths
from trodden_client.personal.routines.filter.ground import Ground
from trodden_client.personal.routines.filter.turn_policy import NO_LEG, steer
from trodden_client.personal.routines.goals import UNKNOWN
from trodden_client.personal.routines.model import Means, Routines, TripSegment

# The first states are those of `Means`. Then come these, and then a stay at each goal.
STROLLING, LOST, FIRST_STAY = 3, 4, 5
NOWHERE = -1
# All rates are in events a second.
_AIMLESS_RATES: dict[tuple[int, int], float] = {
    (Means.FOOT, Means.BUS): 1 / 1500,
    (Means.FOOT, Means.OWN): 1 / 1500,
    (Means.BUS, Means.FOOT): 1 / 600,
    (Means.OWN, Means.FOOT): 1 / 600,
    (Means.FOOT, STROLLING): 1 / 3000,
    (STROLLING, Means.FOOT): 1 / 200,
    (STROLLING, Means.BUS): 1 / 5000,
    (STROLLING, Means.OWN): 1 / 5000,
    (STROLLING, LOST): 1e-5,
    (LOST, STROLLING): 1 / 600,
    **{(means, LOST): 1e-6 for means in Means},
    **{(LOST, means): 1 / 200 for means in Means},
}
# Taking up the same state anew near the fix mends a turn in mid-street, or a fault in the map.
_RESTART_RATE = 1e-5
_STRAY_RATE, _REJOIN_RATE = 2e-5, 1 / 400
# However long a stay usually is, leaving is never much of a surprise.
_WAITS_S = 10.0, 900.0
_SETTLING_S = 300.0
_DIFFUSION_OFF_MAP = {STROLLING: 8.0, LOST: 5000.0}
# What is guessed from other journeys counts for so many between these very places.
_PRIOR_JOURNEYS, _LEAST_CHANCE = 0.3, 0.005
_WALKED_M = 600.0
_NEARLY = 0.8


class States(NamedTuple):
    """One row for each state."""

    means: Ints
    goal: Ints  # Or `UNKNOWN`
    leg: Ints  # Or `NO_LEG`
    place: Ints  # Where the leg ends or the person waits, or `NOWHERE`
    is_on_graph: Bools
    layer: Ints
    arrival: Ints  # The state at the end of a leg
    centre: Floats  # Of the place, shape (states, 3)
    spread_m: Floats
    pull: Floats  # Off the graph: how fast a position returns to the centre, per second
    diffusion: Floats  # And how fast its variance grows
    pace: Floats  # See `Motion`
    moving_s: Floats
    halt_s: Floats


class Rates(NamedTuple):
    """State s passes to `to_state[first[s] : first[s + 1]]`."""

    first: Ints
    to_state: Ints
    rate: Floats


class _State(NamedTuple):
    means: int
    goal: int = UNKNOWN
    leg: int = NO_LEG
    place: int = NOWHERE


class Habits:
    """Routines made ready for a filter on one ground."""

    def __init__(self, routines: Routines, ground: Ground) -> None:
        self.routines, self.ground = routines, ground
        self.goals, self.centres = len(routines.goals), routines.centres()
        self._choice = _LegChoice(routines)
        self.legs = self._choice.legs
        self._reach_m = np.zeros(len(self.legs))
        self._listed = [*map(_State, [*Means, Means.FOOT, Means.OWN])]
        self._listed += [_State(Means.FOOT, goal, NO_LEG, goal) for goal in range(self.goals)]
        self._numbers = {
            state: number for number, state in enumerate(self._listed) if number > LOST
        }
        # From, to and rate. The rate of one that chooses a goal is times that goal's chance.
        self._arcs = [(*map(int, pair), rate) for pair, rate in _AIMLESS_RATES.items()]
        self._choosing: list[tuple[int, int, float]] = []
        self._arrivals: dict[int, int] = {}
        self.onward: dict[tuple[int, int], int] = {}  # The likeliest state by place and goal
        self._link_states()
        self.states = self._table()
        spread_m = np.array([place.spread_m for place in routines.places])
        self.entries = ground.entries(self.centres, spread_m)
        self.turn_policy = steer(ground, self.legs, self.entries, self._reach_m)
        self._fixed, self._chosen = (
            np.reshape(arcs, (-1, 3)).T for arcs in (self._arcs, self._choosing)
        )

    def rates(self, next_goal: Floats) -> Rates:
        """Row g of `next_goal` has the chance of each goal after goal g; the last, under way."""
        origin, state = self._chosen[:2].astype(np.int64)
        chance = next_goal[self.states.goal[origin], self.states.goal[state]]
        tail, head = np.concatenate([self._fixed[:2], self._chosen[:2]], axis=1).astype(np.int64)
        rate, size = np.r_[self._fixed[2], self._chosen[2] * chance], len(self._listed)
        matrix = csr_array((rate, (tail, head)), shape=(size, size))
        return Rates(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)

    def edges_at(self, place: int, state: int) -> dict[int, float]:
        """The edges nearest to a place in the layer of a state, and how far along each it is."""
        entries, run = self.entries, 2 * place + self.states.layer[state]
        rows = np.arange(*entries.first[run : run + 2])
        rows = rows[entries.chance[rows] >= _NEARLY * entries.chance[rows].max(initial=0)]
        return dict(zip(entries.edge[rows].tolist(), entries.at_m[rows].tolist(), strict=True))

    def _number(self, state: _State) -> int:
        if state not in self._numbers:
            self._numbers[state] = len(self._listed)
            self._listed.append(state)
        return self._numbers[state]

    def _link_states(self) -> None:
        for goal in range(self.goals):
            for leg, share in self._choice.towards(goal).items():
                rejoined = self._leg_state(goal, leg)
                self._choosing.append((self.legs[leg].means, rejoined, _REJOIN_RATE * share))
        # The list grows on the way, until it has every state that can be reached.
        for number, state in enumerate(self._listed):
            if state.leg != NO_LEG:
                goal = state.place if state.place < self.goals else state.goal
                self._arrivals[number] = self._number(_State(Means.FOOT, goal, NO_LEG, state.place))
                self._arcs.append((number, state.means, _STRAY_RATE))
            elif state.place >= self.goals:
                self._arcs += self._departures(number, state.goal)
            elif state.place != NOWHERE:
                for goal in set(range(self.goals)) - {state.place}:
                    self._choosing += self._departures(number, goal)
            if state.leg == NO_LEG and state.place != NOWHERE:
                self._arcs += [(number, means, _STRAY_RATE) for means in (*Means, STROLLING)]
            elif number not in (STROLLING, LOST):
                self._arcs.append((number, number, _RESTART_RATE))

    def _departures(self, number: int, goal: int) -> list[tuple[int, int, float]]:
        place = self._listed[number].place
        rate = 1 / float(np.clip(self.routines.places[place].wait_s, *_WAITS_S))
        chances = self._choice.at(place, goal)
        for leg in chances:
            apart_m = lengths(self.centres[place] - self.centres[self.legs[leg].end])
            self._reach_m[leg] = max(self._reach_m[leg], apart_m)
        if chances:
            self.onward[place, goal] = self._leg_state(goal, max(chances, key=chances.__getitem__))
        return [(number, self._leg_state(goal, leg), rate * each) for leg, each in chances.items()]

    def _leg_state(self, goal: int, leg: int) -> int:
        return self._number(_State(self.legs[leg].means, goal, leg, self.legs[leg].end))

    def _table(self) -> States:
        means, goal, leg, place = np.array(self._listed, np.int64).T.copy()
        number, places = np.arange(len(means)), self.routines.places
        spread_m = np.array([each.spread_m for each in places] + [0.0])[place]
        diffusion = 2 * spread_m**2 / _SETTLING_S
        diffusion[list(_DIFFUSION_OFF_MAP)] = list(_DIFFUSION_OFF_MAP.values())
        motion = np.array(
            [[each.pace, each.moving_s, each.halt_s] for each in self.routines.motion]
        )
        return States(
            means,
            goal,
            leg,
            place,
            (leg != NO_LEG) | (number < STROLLING),
            np.array([each.layer for each in Means])[means],
            np.array([self._arrivals.get(each, NOWHERE) for each in range(len(means))]),
            np.vstack([self.centres, np.zeros(3)])[place],
            spread_m,
            (place != NOWHERE) / _SETTLING_S,
            diffusion,
            *motion[means].T.copy(),
        )


class _LegChoice:
    """P(leg | place, goal): as counted, and for new pairs as the place and the goal suggest."""

    def __init__(self, routines: Routines) -> None:
        self.legs, self._centres = list(routines.legs), routines.centres()
        self._goals = len(routines.goals)
        self._between = defaultdict[tuple[int, int], Counter[int]](Counter)
        self._from = defaultdict[int, Counter[int]](Counter)
        self._to = defaultdict[int, Counter[int]](Counter)
        for number, leg in enumerate(self.legs):
            for place, goal, count in leg.uses:
                for counts in (self._between[place, goal], self._from[place], self._to[goal]):
                    counts[number] += count
        self._numbers = {(leg.means, leg.end): number for number, leg in enumerate(self.legs)}
        drives = any(leg.means is Means.OWN for leg in self.legs)
        for goal in range(self._goals):
            self._to[goal][self._straight(Means.FOOT, goal)] += 1
            if drives and not self._by(Means.OWN, self._to[goal]):
                self._to[goal][self._straight(Means.OWN, goal)] += 1

    def towards(self, goal: int) -> dict[int, float]:
        """The share of each leg among those of its mode that lead to a goal."""
        return {
            leg: share for means in Means for leg, share in self._by(means, self._to[goal]).items()
        }

    def at(self, place: int, goal: int) -> dict[int, float]:
        """The chance of each leg that is worth a state."""
        guessed = defaultdict[int, float](float)
        for leg, count in self._from[place].items():
            means, end = self.legs[leg].means, self.legs[leg].end
            if means is not Means.FOOT:
                for other, share in self._by(means, self._to[goal]).items():
                    guessed[other] += count * share * (self.legs[other].end != place)
            elif end >= self._goals and any(
                self._by(self.legs[ride].means, self._to[goal])
                for ride in self._from[end]
                if self.legs[ride].means is not Means.FOOT
            ):
                guessed[leg] += count
        apart_m = lengths(self._centres[place] - self._centres[goal])
        walks = (self._from[place].total() + 1) * np.exp(-((apart_m / _WALKED_M) ** 2) / 2)
        guessed[self._straight(Means.FOOT, goal)] += walks
        counted, total = self._between[place, goal], max(sum(guessed.values()), 0.01)
        chances = {
            leg: (counted[leg] + _PRIOR_JOURNEYS * guessed[leg] / total)
            / (counted.total() + _PRIOR_JOURNEYS)
            for leg in sorted({*counted, *guessed})
        }
        return {leg: chance for leg, chance in chances.items() if chance >= _LEAST_CHANCE}

    def _by(self, means: Means, counts: Counter[int]) -> dict[int, float]:
        kept = {leg: count for leg, count in counts.items() if self.legs[leg].means is means}
        return {leg: count / sum(kept.values()) for leg, count in kept.items()}

    def _straight(self, means: Means, goal: int) -> int:
        if (means, goal) not in self._numbers:
            self._numbers[means, goal] = len(self.legs)
            self.legs.append(TripSegment(means=means, end=goal))
        return self._numbers[means, goal]
