"""Tell a bus from the person's own vehicle, with no labels and no timetable.

A bus is waited for and halts often. One's own vehicle is found where it was left, which makes the
rides a hidden Markov chain whose state is the ride that last parked it. EM fits the waits, the
halts and how often each boarding place is a stop, starting from what is usual.
"""

from collections.abc import Sequence

import numpy as np

from trodden.arrays import Bools, Floats
from trodden.roads.sphere import lengths
from trodden_client.personal.routines.filter.paths import Stretch
from trodden_client.personal.routines.journeys import group

# Columns: the log of the wait in seconds, and the log of halts per km. Rows: bus, own vehicle.
_USUAL = np.log([[150.0, 1.8], [15.0, 0.7]])
_DEVIATION = np.array([[1.2, 0.6], [0.9, 0.7]])
# What is usual counts for so many rides, so that someone with one kind is not given two.
_USUAL_RIDES = 20.0
_SAME_PLACE_M, _WHERE_LEFT_M = 60.0, 200.0
# How much likelier than a bus ride a drive is to begin where the vehicle was left, and elsewhere.
_FOUND, _NOT_FOUND = 2.5, 0.05
_REMEMBERED_RIDES, _ITERATIONS = 60, 8


def is_own_vehicle(rides: Sequence[Stretch]) -> Bools:
    """For rides in order of time."""
    if not rides:
        return np.zeros(0, np.bool_)
    starts, ends = np.array([each.start for each in rides]), np.array([each.end for each in rides])
    facts = np.log([(each.wait_s, (each.halts + 1) / (each.length_m / 1000 + 1)) for each in rides])
    place = np.empty(len(rides), np.int64)
    for number, members in enumerate(group(starts, _SAME_PLACE_M)):
        place[members] = number
    # Column k: was the vehicle left at this ride's start, if the ride k + 1 before it parked it?
    earlier = np.arange(len(rides))[:, None] - 1 - np.arange(_REMEMBERED_RIDES)
    is_there = lengths(starts[:, None] - ends[earlier.clip(0)]) < _WHERE_LEFT_M
    continuity = np.where(earlier < 0, 1.0, np.where(is_there, _FOUND, _NOT_FOUND))
    continuity[:, -1] = 1.0
    mean, own = _USUAL, np.full(len(rides), 0.5)
    for _ in range(_ITERATIONS):
        misfit = (((facts[:, None] - mean) / _DEVIATION) ** 2).clip(max=9.0)
        odds = np.exp(-misfit.sum(axis=2) / 2) / _DEVIATION.prod(axis=1)
        others_own = (np.bincount(place, own)[place] - own + 0.5) / np.bincount(place)[place]
        own = _forward_backward(odds[:, 0] * (1 - others_own), odds[:, 1] * others_own, continuity)
        credit = np.stack([1 - own, own])
        mean = (credit @ facts + _USUAL_RIDES * _USUAL) / (credit.sum(1)[:, None] + _USUAL_RIDES)
    return own > 0.5


def _forward_backward(as_bus: Floats, as_own: Floats, continuity: Floats) -> Floats:
    """The chance that each ride was a drive. The state counts the bus rides since the last one."""
    states = continuity.shape[1]
    older = np.minimum(np.arange(states) + 1, states - 1)
    forward = np.zeros((len(as_bus) + 1, states))
    forward[0, -1] = 1.0
    for ride, before in enumerate(forward[:-1]):
        after = np.bincount(older, before * as_bus[ride], states)
        after[0] = as_own[ride] * (before @ continuity[ride])
        forward[ride + 1] = after / after.sum()
    own, backward = np.empty(len(as_bus)), np.ones(states)
    for ride in reversed(range(len(as_bus))):
        own[ride] = forward[ride + 1, 0] * backward[0] / (forward[ride + 1] @ backward)
        backward = as_bus[ride] * backward[older] + as_own[ride] * continuity[ride] * backward[0]
        backward /= backward.sum()
    return own
