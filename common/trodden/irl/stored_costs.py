"""Read a run's `costs.npz` and `flows.npz`, which must fit the map beside them."""

import itertools
from pathlib import Path

import numpy as np

from trodden.errors import InputError
from trodden.io.archives import read_arrays
from trodden.io.run_folder import foreign
from trodden.irl.costs import Costs
from trodden.irl.flows import Flows
from trodden.maps import Map


def read_costs(path: Path, compiled: Map, contexts: int, *, whole: bool) -> list[Costs]:
    archive = read_arrays(path, whole=whole)
    costs = [archive.get(name, np.zeros(0)) for name in Costs._fields]
    roads = compiled.roads
    shapes = [(contexts, len(roads.edges.time_s)), (contexts, len(roads.turns.to_edge))]
    # Mapped costs are not read for this. Customising refuses bad ones too.
    checked = costs if whole else []
    if [cost.shape for cost in costs] != shapes or not all((cost >= 0).all() for cost in checked):
        raise InputError(f"{path} does not hold costs for the map beside it. Restore it.")
    return list(map(Costs, *costs, strict=True))


def read_flows(path: Path, costs: Costs, *, whole: bool) -> Flows:
    archive = read_arrays(path, whole=whole)
    flows = Flows(*(archive.get(name, np.zeros(0)) for name in Flows._fields))
    if [each.shape for each in flows] != [each.shape for each in (costs.edge_s, *costs)]:
        raise foreign(path)
    return flows


def costs_agree(stored: list[Costs], made: list[Costs]) -> bool:
    pairs = zip(itertools.chain(*stored), itertools.chain(*made), strict=True)
    return all(np.allclose(*pair, rtol=1e-4) for pair in pairs)
