"""How far the privacy noise may have moved what a run learned. It uses the noised means alone.

Fresh noise is carried through the run's own steps. Later rounds undo part of an earlier error,
because the gradient then points back. How strongly is read from how the run's gradient fell.
"""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats
from trodden.irl.cost_model import LogLinearCostModel
from trodden.irl.preferences import Gauge
from trodden.irl.street_terms import StreetTerms
from trodden.roads.network import Roads
from trodden.run import last_third

DRAWS, _DRAWS_OF_CHANCE = 32, 4000
# Only this much of the measured correction is counted on, so that margins err on the wide side.
CORRECTION_COUNTED = 0.5


class Step(NamedTuple):
    """One round's step of the features' weights."""

    direction: Floats  # Whitened and noised
    noise: float
    to_move: Floats  # From a direction to a change of the weights
    response: Floats  # See `Whitening.response`


def feature_errors(steps: dict[int, Step], rounds: int, rng: np.random.Generator) -> Floats:
    """Draws of the error in the result's weights, given the steps by round."""
    stiffness = CORRECTION_COUNTED * _stiffness(list(steps.values()))
    return _carried(steps, rounds, _noise(steps, DRAWS, rng), stiffness)


def chance_of(steps: dict[int, Step], rounds: int, fisher: Floats) -> float:
    """How often devices that sent noise alone would change the choice of routes as much."""
    if not steps:
        return 1.0
    given = {number: step.direction[None] for number, step in steps.items()}
    draws = _noise(steps, _DRAWS_OF_CHANCE, np.random.default_rng(0))
    moves = (_carried(steps, rounds, directions, 0.0) for directions in (given, draws))
    found, by_chance = (np.sum(move @ fisher * move, axis=1) for move in moves)
    return float(np.mean(by_chance >= found))


def _noise(steps: dict[int, Step], draws: int, rng: np.random.Generator) -> dict[int, Floats]:
    return {
        at: rng.normal(0, step.noise, (draws, len(step.direction))) for at, step in steps.items()
    }


def _carried(
    steps: dict[int, Step], rounds: int, directions: dict[int, Floats], stiffness: float
) -> Floats:
    """Where rows of directions, by round, would take the result's weights."""
    trail = [np.zeros_like(directions[min(steps)])]
    for number in range(rounds):
        moved = trail[-1]
        if step := steps.get(number):
            moved = moved + (directions[number] - stiffness * moved @ step.response) @ step.to_move
        trail.append(moved)
    return np.asarray(np.mean(last_third(trail[1:]), axis=0))


def _stiffness(steps: list[Step]) -> float:
    """The fall of the gradient over the way travelled, less what the first noise explains."""
    first = steps[0]
    way = np.sum([step.direction @ step.to_move for step in steps], axis=0) @ first.response
    fall = first.direction - np.mean([step.direction for step in last_third(steps)], axis=0)
    gain = first.to_move @ first.response
    found = (fall @ way - first.noise**2 * np.trace(gain)) / max(way @ way, 1e-30)
    return float(np.clip(found, 0, 1 / max(float(np.linalg.norm(gain, 2)), 1e-30)))


def margins(
    roads: Roads, streets: StreetTerms, weights: Floats, errors: Floats
) -> dict[str, float]:
    """The deviation of each preference over some errors of the weights, as `Run.noise` has it."""
    model, gauge = LogLinearCostModel(roads, streets=streets), Gauge(roads)

    def figures(error: Floats) -> dict[str, float]:
        found = gauge.describe(model.costs(weights + error))
        of_roads = {f"edge.{road.name}": np.log(road.factor) for road in found.roads}
        return of_roads | {f"turn.{turn.name}": turn.cost_s for turn in found.turns}

    draws = [figures(error) for error in errors]
    deviations = {name: np.std([draw[name] for draw in draws], ddof=1) for name in draws[0]}
    if len(streets.way_key):
        by_way = [streets.by_way(error[-streets.size :]) for error in errors]
        deviations["streets"] = np.float64(np.std(by_way))
    return {name: round(float(value), 5) for name, value in deviations.items()}
