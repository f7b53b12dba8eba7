"""A path for a whole journey, drawn from the filter's history, as walks and rides in turn."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.roads.sphere import lengths
from trodden_client.personal.routines.filter.ground import FOOTWAYS, ROADS, Graph
from trodden_client.personal.routines.filter.particles import (
    OFF_GRAPH,
    PARTICLE,
    Particles,
    positions,
)
from trodden_client.personal.routines.filter.tracker import Fix, Tracker
from trodden_client.personal.routines.journeys import runs_of
from trodden_client.personal.routines.model import Means

_SHORTEST_RIDE_M = 200.0
# A pause on foot that is shorter, and goes less far, was a halt of the vehicle.
_SHORTEST_CHANGE_S, _SHORTEST_CHANGE_M = 120.0, 60.0
# A wait is the time spent this near to where a ride begins, less what passing there takes.
_WAITING_M, _PASSING_S, _LEAST_WAIT_S = 50.0, 45.0, 5.0


class Stretch(NamedTuple):
    """One walk or one ride."""

    start: Floats
    end: Floats
    turns: Ints
    wait_s: float  # Before it
    length_m: float
    moving_s: float
    free_flow_s: float  # What `moving_s` would have been at the roads' own speeds
    halted_s: float
    halts: int


def stretches(tracker: Tracker, time_s: Floats, fixes: Sequence[Fix]) -> list[Stretch]:
    """A walk, then any number of times a ride and a walk. A walk may have no length."""
    tracker.start(float(time_s[0]), fixes[0])
    for now_s, fix in zip(time_s[1:].tolist(), fixes[1:], strict=True):
        tracker.go_on(now_s, fix)
    assert tracker.history
    steps, row = np.empty(len(tracker.history), PARTICLE), tracker.particles["weight"].argmax()
    for number in reversed(range(len(steps))):
        steps[number] = tracker.history[number][1][row]
        row = steps[number]["parent"]
    states, graph = tracker.habits.states, tracker.habits.ground.graph
    path = _Path(steps, np.array([when for when, _ in tracker.history]), positions(graph, steps))
    is_riding = _tidied(states.means[steps["state"]] != Means.FOOT, path)
    bounds = np.r_[0, np.flatnonzero(np.diff(np.r_[False, is_riding, False])), len(steps)]
    layer = np.where(steps["edge"] == OFF_GRAPH, -1, states.layer[steps["state"]])
    return [
        _stretch(graph, path, begin, end, layer == (FOOTWAYS, ROADS)[number % 2])
        for number, (begin, end) in enumerate(pairwise(bounds.tolist()))
    ]


class _Path(NamedTuple):
    steps: Particles
    time_s: Floats
    point: Floats

    def extent_m(self, run: slice) -> float:
        return float(lengths(self.point[run] - self.point[run.start]).max())


def _tidied(is_riding: Bools, path: _Path) -> Bools:
    for run in runs_of(is_riding.view(np.int8))[1:-1]:
        is_brief = path.time_s[run.stop] - path.time_s[run.start] < _SHORTEST_CHANGE_S
        is_riding[run] |= is_brief and path.extent_m(run) < _SHORTEST_CHANGE_M
    for run in runs_of(is_riding.view(np.int8)):
        is_riding[run] &= path.extent_m(run) >= _SHORTEST_RIDE_M
    return is_riding


def _stretch(graph: Graph, path: _Path, begin: int, end: int, is_on_layer: Bools) -> Stretch:
    rows = np.arange(max(begin, 1), max(end, 1))
    rows = rows[is_on_layer[rows]]
    steps, step_s = path.steps[rows], path.time_s[rows] - path.time_s[rows - 1]
    is_moving = steps["halted"] == 0
    moved_m = (step_s * steps["speed"])[is_moving]
    start = max(begin - 1, 0)
    return Stretch(
        start=path.point[start],
        end=path.point[max(end - 1, 0)],
        turns=np.array([turn for step in steps for turn in _turns_of(graph, step)], np.int64),
        wait_s=_wait_s(path, start),
        length_m=float(moved_m.sum()),
        moving_s=float(step_s[is_moving].sum()),
        free_flow_s=float((moved_m / graph.speed[steps["edge"][is_moving]]).sum()),
        halted_s=float(step_s[~is_moving].sum()),
        halts=int((np.diff(steps["halted"]) > 0).sum()),
    )


def _turns_of(graph: Graph, step: Particles) -> list[int]:
    edge, turns = step["from_edge"], []
    for digit in f"{step['turns']:x}".lstrip("0"):
        turns.append(int(graph.first_out[edge]) + int(digit, 16) - 1)
        edge = graph.to_edge[turns[-1]]
    return turns


def _wait_s(path: _Path, step: int) -> float:
    away = np.flatnonzero(lengths(path.point - path.point[step]) > _WAITING_M)
    before, after = away[away < step], away[away > step]
    if not len(before) or not len(after):
        return _LEAST_WAIT_S
    spent_s = path.time_s[after[0] - 1] - path.time_s[before[-1] + 1]
    return max(float(spent_s) - _PASSING_S, _LEAST_WAIT_S)
