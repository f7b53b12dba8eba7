"""The route ahead: the likeliest turns of this leg, and of the likeliest legs after it."""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints, offsets, ranges
from trodden.roads.sphere import lengths, to_lon_lat
from trodden_client.personal.routines.particles import OFF_GRAPH, Particle
from trodden_client.personal.routines.states import FIRST_STAY, Habits
from trodden_client.personal.routines.steering import likeliest_edges

_MOST_LEGS = 9


class Ahead(NamedTuple):
    """What is left of a line is `whole[passed:]`. The same line serves for as long as it holds."""

    whole: Floats  # Rows of longitude and latitude
    passed: int

    @property
    def lon_lat(self) -> Floats:
        return self.whole[self.passed :]


NOTHING_AHEAD = Ahead(np.zeros((0, 2)), 0)


class RouteAhead:
    """Plans again only when the person is no longer on the last plan."""

    def __init__(self, habits: Habits) -> None:
        self._habits = habits
        self._line = NOTHING_AHEAD.whole
        # For each state and edge of the plan: its first point in the line, and how far along the
        # edge each of its points is.
        self._steps: dict[tuple[int, int], tuple[int, Floats]] = {}

    def of(self, particle: Particle) -> Ahead:
        """For a particle that has a goal."""
        key = int(particle["state"]), int(particle["edge"])
        if key not in self._steps:
            self._plan(*key)
        first, along_m = self._steps[key]
        return Ahead(self._line, first + int(along_m.searchsorted(particle["at_m"])))

    def _plan(self, state: int, edge: int) -> None:
        habits, states = self._habits, self._habits.states
        parts: list[Floats] = [np.zeros((0, 3))]
        self._steps = {}
        for _ in range(_MOST_LEGS):
            size, place = sum(map(len, parts)), int(states.place[state])
            if edge == OFF_GRAPH:
                self._steps[state, edge] = size, np.zeros(0)
                if state < FIRST_STAY + habits.goals:
                    break
                if (onward := habits.onward.get((place, int(states.goal[state])))) is None:
                    break
                state, edge = onward, habits.first_edge(place, onward)
                if edge == OFF_GRAPH:
                    break
            parts.append(self._leg(state, edge, sum(map(len, parts))))
            state, edge = int(states.arrival[state]), OFF_GRAPH
        self._line = to_lon_lat(np.concatenate(parts))

    def _leg(self, state: int, edge: int, before: int) -> Floats:
        habits, states, graph = self._habits, self._habits.states, self._habits.ground.graph
        last = habits.edges_at(int(states.place[state]), state)
        edges = likeliest_edges(graph, habits.steering, states.leg[state], edge, last)
        counts = np.abs(graph.head[edges] - graph.tail[edges]) + 1
        corner, first = _corners(graph.tail[edges], graph.head[edges], counts), offsets(counts)
        along_m = np.abs(graph.along_m[corner] - graph.along_m[graph.tail[edges]].repeat(counts))
        # The last edge is left where it comes nearest to the leg's end.
        size = first[-2] + lengths(graph.point[corner[first[-2] :]] - states.centre[state]).argmin()
        for each, begin, end in zip(edges.tolist(), first[:-1], first[1:], strict=True):
            self._steps.setdefault(
                (state, each), (before + int(begin), along_m[begin : min(end, size)])
            )
        return np.vstack([graph.point[corner[: max(size, first[-2] + 1)]], states.centre[state]])


def _corners(tail: Ints, head: Ints, counts: Ints) -> Ints:
    onwards = ranges(np.zeros_like(counts), counts) * np.sign(head - tail).repeat(counts)
    return np.asarray(tail.repeat(counts) + onwards)
