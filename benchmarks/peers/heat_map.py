"""A popularity heat map: the more trips have taken an edge, the less it costs."""

import numpy as np

from trodden.irl.costs import Costs, starting_costs


def fit_heat_map(compiled, observed, *, power, floor):
    """Scale each edge by (floor + heat) ^ -power. The typical edge taken keeps its cost."""
    start = starting_costs(compiled.roads)
    trips = np.bincount(observed.edge, minlength=len(start.edge_s))
    heat = trips / np.median(trips[observed.edge])
    return Costs(start.edge_s * ((floor + 1) / (floor + heat)) ** power, start.turn_s)
