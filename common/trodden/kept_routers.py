"""The parts of a planner that take time in proportion to the map, by way of `Derived`."""

from dataclasses import replace

from trodden.io.derived import Arrays, Derived
from trodden.irl.costs import Costs
from trodden.maps import Map
from trodden.roads.network import Roads
from trodden.routing.closures import has_closures, roads_under
from trodden.routing.metric import Metric
from trodden.routing.router import Router


def kept_router(derived: Derived, compiled: Map, costs: Costs, regime: bytes) -> Router:
    """As `Map.router`. `derived` must be for this map and these costs."""
    metric = derived.keep(("metric", regime), lambda: compiled.router(costs, regime).metric)
    return Router(compiled.roads, compiled.hierarchy, costs, Metric(*metric))


def kept_roads_under(derived: Derived, roads: Roads, regime: bytes) -> Roads:
    """As `roads_under`."""
    if not has_closures(roads, regime):
        return roads

    def reach() -> Arrays:
        under = roads_under(roads, regime)
        return [under.edges.can_leave, under.edges.can_arrive, under.edges.can_pass, under.closed]

    can_leave, can_arrive, can_pass, closed = derived.keep(("reach", regime), reach)
    edges = roads.edges._replace(can_leave=can_leave, can_arrive=can_arrive, can_pass=can_pass)
    return replace(roads, edges=edges, closed=closed)
