"""How far errors in the weights move the preferences that a run reports."""

import numpy as np

from trodden.arrays import Floats
from trodden.irl.cost_model import CostModel
from trodden.irl.preferences import Gauge
from trodden.roads.network import Roads


def margins(roads: Roads, model: CostModel, weights: Floats, errors: Floats) -> dict[str, float]:
    """The deviation of each preference over some errors of the weights, as `Run.noise` has it."""
    gauge = Gauge(roads)

    def figures(error: Floats) -> dict[str, float]:
        found = gauge.describe(model.costs_by_context(weights + error)[0])
        of_roads = {f"edge.{road.name}": np.log(road.factor) for road in found.roads}
        return of_roads | {f"turn.{turn.name}": turn.cost_s for turn in found.turns}

    draws = [figures(error) for error in errors]
    deviations = {name: np.std([draw[name] for draw in draws], ddof=1) for name in draws[0]}
    return {name: round(float(value), 5) for name, value in deviations.items()}
