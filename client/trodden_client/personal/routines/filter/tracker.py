"""The particle filter. With routines it has goals and legs, and without them only modes."""

import copy
import math
from typing import NamedTuple, Self

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.roads.sphere import lengths
from trodden_client.personal.routines.filter.ground import Entries, Ground
from trodden_client.personal.routines.filter.motion import advance, change_states, newborn, set_off
from trodden_client.personal.routines.filter.particles import (
    PARTICLE,
    Particles,
    Sighting,
    merged,
    resampled,
    weigh,
)
from trodden_client.personal.routines.filter.states import FIRST_STAY, LOST, NOWHERE, Habits, Rates
from trodden_client.personal.routines.filter.turn_policy import NO_LEG

MOST_PARTICLES = 400
LONGEST_STEP_S = 10.0
# The error of a fix that states none, and that of the map, which has no lanes or pavements.
USUAL_ERROR_M, MAP_ERROR_M = 12.0, 7.0
# Errors last, so fixes that come faster than this tell no more between them than one would.
_INDEPENDENT_AFTER_S = 15.0
_LIGHTEST, _LIGHTEST_CHILD = 2e-6, 1e-7
_CHILDREN_EACH = 50
_UNSEEN = Sighting(np.full(3, np.nan), 20.0**2)
# A receiver that was off may give its first fix this far into a journey.
_FIRST_FIX_M = 250.0
# At a first fix, against having just left a goal.
_STAYING_ODDS, _ANYWHERE_ODDS = 300.0, 0.03


class Fix(NamedTuple):
    """A fix made ready once for any number of filters."""

    seen: Sighting
    entries: Entries
    site: int  # Among the entries


def prepare(ground: Ground, points: Floats, accuracy_m: Floats) -> list[Fix]:
    """Two fixes in three lie within their accuracy, which is 1.5 deviations."""
    error_m = np.hypot(np.where(accuracy_m > 0, accuracy_m / 1.5, USUAL_ERROR_M), MAP_ERROR_M)
    entries = ground.entries(points, error_m)
    return [
        Fix(Sighting(points[site], variance), entries, site)
        for site, variance in enumerate((error_m**2).tolist())
    ]


class Tracker:
    """`particles` are sorted by state. With `history`, it keeps those of every step."""

    def __init__(
        self, habits: Habits, rates: Rates, rng: np.random.Generator, *, history: bool = False
    ) -> None:
        self.habits, self.rates, self._rng = habits, rates, rng
        self.particles: Particles = np.empty(0, PARTICLE)
        self.history: list[tuple[float, Particles]] | None = [] if history else None
        self._children = np.empty(_CHILDREN_EACH * MOST_PARTICLES, PARTICLE)
        self._last: Fix | None = None  # While no step has been taken since
        self.time_s = self._last_fix_s = 0.0

    def start(self, time_s: float, fix: Fix) -> None:
        """Begin anew: at a goal that is near, leaving one, or anywhere on the way."""
        states, rates, goals = self.habits.states, self.rates, self.habits.goals
        stays = slice(FIRST_STAY, FIRST_STAY + goals)
        away_m = lengths(states.centre[stays] - fix.seen.point)
        odds = np.zeros(len(states.means))
        odds[: LOST + 1] = _ANYWHERE_ODDS
        variance = states.spread_m[stays] ** 2 + fix.seen.variance
        odds[stays] = _STAYING_ODDS * np.exp(-0.5 * away_m**2 / variance)
        sources = odds.copy()
        sources[stays] = np.exp(-0.5 * (away_m / _FIRST_FIX_M) ** 2)
        for state in np.flatnonzero(sources > _LIGHTEST):
            arcs = slice(rates.first[state], rates.first[state + 1])
            to_state, rate = rates.to_state[arcs], rates.rate[arcs]
            rate = rate * (states.leg[to_state] != NO_LEG)
            odds[to_state] += sources[state] * rate / max(rate.sum(), 1e-300)
        self.time_s, self._last_fix_s, self._last = time_s, time_s, fix
        self._keep(self._born(odds / odds.sum(), np.zeros(len(odds), np.int64)))

    def fork(self) -> Self:
        """One that goes on from here, and leaves this one and its draws as they are."""
        other = copy.copy(self)
        other._rng = copy.deepcopy(self._rng)
        return other

    def go_on(self, time_s: float, fix: Fix | None = None) -> float:
        """Move on to a later time. Gives the log of the density that was expected at the fix."""
        steps = max(math.ceil((time_s - self.time_s) / LONGEST_STEP_S - 0.2), 1)
        step_s, density = (time_s - self.time_s) / steps, 1.0
        for left in reversed(range(steps)):
            children = self._predicted(step_s)
            self.time_s, self._last = time_s - left * step_s, None
            if fix and not left:
                excess = max(_INDEPENDENT_AFTER_S / max(time_s - self._last_fix_s, 1e-3), 1.0)
                before, seen = children["weight"].sum(), fix.seen
                weigh(
                    self.habits.ground.graph, children, Sighting(seen.point, seen.variance * excess)
                )
                density = children["weight"].sum() / before
                self._last_fix_s, self._last = time_s, fix
            self._keep(children)
        return math.log(density)

    def _predicted(self, step_s: float) -> Particles:
        habits, graph = self.habits, self.habits.ground.graph
        particles = self.particles.copy()
        particles["parent"] = np.arange(len(particles))
        born = self._born(*change_states(graph, habits.states, self.rates, particles, step_s))
        # Joining records as bytes skips NumPy's slow matching of their fields.
        particles = np.concatenate([particles.view(np.uint8), born.view(np.uint8)]).view(PARTICLE)
        tables, least = (graph, habits.states, habits.turn_policy), _LIGHTEST_CHILD
        while (size := advance(*tables, particles, step_s, least, self._children)) == len(
            self._children
        ):
            least *= 10
        return merged(self._children[:size], len(graph.tail), self._rng)

    def _born(self, gained: Floats, parent: Ints) -> Particles:
        """At the last fix. Without one, only those who were waiting at a place can set off."""
        states, graph = self.habits.states, self.habits.ground.graph
        if self._last:
            seen, entries, _ = self._last
            site = np.full(len(gained), self._last.site)
        else:
            seen, entries, was = _UNSEEN, self.habits.entries, self.particles["state"][parent]
            site = np.where(states.is_on_graph[was], NOWHERE, states.place[was])
        born = newborn(states, gained, parent, entries, site, seen, _LIGHTEST_CHILD)
        set_off(graph, states, born)
        return born

    def _keep(self, particles: Particles) -> None:
        particles["weight"] /= particles["weight"].sum()
        self.particles = resampled(particles, MOST_PARTICLES, _LIGHTEST, self._rng.random())
        self.particles["weight"] /= self.particles["weight"].sum()
        if self.history is not None:
            self.history.append((self.time_s, self.particles))
