"""The OSM nodes that routes pass. Coordinates cannot tell nodes apart that lie within 10 cm."""

import itertools

import numpy as np

from trodden.planner import points_of
from trodden.routing.ends import find_ends
from trodden.routing.shapes import trace
from trodden_server.exports.directed_roads import points_in_order


def nodes_of_routes(planner, origins, destinations, time):
    """For each route that `planner.routes` finds, with its first and last edges whole."""
    time_s = planner.time_s(time)
    regime, roads = planner.regimes.at(time_s), planner.map.roads
    ends = find_ends(planner.roads_under(regime), points_of(origins), points_of(destinations))
    routes = planner.router(0, regime).between(*ends)
    lines = [each.lon_lat for each in planner.routes(origins, destinations, 0, time_s)]
    assert np.array_equal(np.concatenate(lines), trace(roads, routes).lon_lat())
    first, point = points_in_order(roads, routes.edge)
    nodes = roads.segments.point_id[point]
    # An edge begins at the node where the last one ended.
    is_new = np.diff(nodes, prepend=0) != 0
    spans = itertools.pairwise(first[routes.first])
    return [np.r_[nodes[a], nodes[a + 1 : b][is_new[a + 1 : b]]] for a, b in spans if b > a]
