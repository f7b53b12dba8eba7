"""Map matching by OSRM, carried over to our edges: what the likelihood learners train on."""

from itertools import groupby, pairwise

import numpy as np

from trodden.roads.snapping import snap
from trodden.roads.sphere import to_space
from trodden.routing.routes import Routes
from trodden.routing.shapes import trace

# A shorter piece of a trip shows next to no choice of route.
SHORTEST_M = 500.0

# OSRM's default, for real tracks.
MATCHING_RADIUS_M = 5.0


def match_tracks(osrm, roads, tracks, radius_m, spacing_m=0.0):
    """The matched routes of a table of fixes, and the trip that each is a piece of.

    `radius_m` and `spacing_m` are numbers, or one for each fix. Fixes are taken in rising order of
    spacing, and one is left out if another already taken is nearer than that.
    """
    fixes = tracks.assign(
        time_s=(tracks["time"] - tracks["time"].min()).dt.total_seconds(),
        radius_m=radius_m,
        spacing_m=spacing_m,
    )
    trips = {trip: _thinned(rows) for trip, rows in fixes.groupby("trip")}
    traces = [rows[["lon", "lat", "time_s", "radius_m"]].to_numpy() for rows in trips.values()]
    edge_between, turn_between = _edges_by_nodes(roads), _turns_by_edges(roads)
    found = [
        (trip, edges)
        for trip, pieces in zip(trips, osrm.match(traces), strict=True)
        for legs in pieces
        for edges in _drivable_runs(_without_loops(legs), edge_between, turn_between)
        if roads.edges.length_m[edges].sum() >= SHORTEST_M
    ]
    paths = [edges for _, edges in found]
    turns = [[-1, *(turn_between[pair] for pair in pairwise(edges))] for edges in paths]
    middle = np.full(len(paths), 0.5)
    routes = Routes(
        first=np.cumsum([0, *map(len, paths)]),
        edge=np.concatenate(paths, dtype=np.int32),
        turn=np.concatenate(turns, dtype=np.int32),
        start_share=middle,
        end_share=middle,
    )
    return routes, np.array([trip for trip, _ in found])


def ends_of(roads, routes):
    """Where routes start and stop, as places to route between."""
    first, line = trace(roads, routes)[:2]
    return (
        _places(roads, line[first[:-1]], routes.edge[routes.first[:-1]]),
        _places(roads, line[first[1:] - 1], routes.edge[routes.first[1:] - 1]),
    )


def _places(roads, points, edge):
    """Each point's place on its given edge, and on no other nearby."""
    near = snap(roads, points, np.ones(len(roads.edges.length_m), dtype=bool))
    is_own = near.edge == np.repeat(edge, np.diff(near.first))
    first = np.r_[0, np.cumsum(is_own)][near.first]
    return type(near)(first, *(column[is_own] for column in near[1:]))


def _thinned(fixes):
    """Fixes closer together than their noise make a matcher zigzag, so keep only the best."""
    if not fixes["spacing_m"].any():
        return fixes
    points = to_space(fixes["lat"].to_numpy(), fixes["lon"].to_numpy())
    spacing_m, kept = fixes["spacing_m"].to_numpy(), []
    for fix in np.argsort(spacing_m, kind="stable"):
        if not kept or np.linalg.norm(points[kept] - points[fix], axis=1).min() >= spacing_m[fix]:
            kept.append(fix)
    return fixes.iloc[sorted(kept)]


def _without_loops(legs):
    """One list of nodes. This removes the overlap of legs, and detours to reach a stray fix."""
    path = {}
    for node in (node for leg in legs for node in leg):
        while node in path:
            path.popitem()
        path[node] = None
    return list(path)


def _drivable_runs(nodes, edge_between, turn_between):
    """Lists of edges, cut wherever OSRM takes a road or a turn that our map does not allow."""
    runs = [[]]
    for edge, _ in groupby(edge_between.get(pair) for pair in pairwise(nodes)):
        if runs[-1] and (runs[-1][-1], edge) not in turn_between:
            runs.append([])
        if edge is not None:
            runs[-1].append(edge)
    return [run for run in runs if len(run) > 2]


def _edges_by_nodes(roads):
    """The edge that leads from each OSM node to each of its neighbours."""
    first, node = roads.segments.first_point.tolist(), roads.segments.point_id.tolist()
    travel = zip(roads.edges.segment.tolist(), roads.edges.forward.tolist(), strict=True)
    return {
        pair: edge
        for edge, (segment, forward) in enumerate(travel)
        for pair in pairwise(node[first[segment] : first[segment + 1]][:: 1 if forward else -1])
    }


def _turns_by_edges(roads):
    pairs = zip(roads.turns.from_edge.tolist(), roads.turns.to_edge.tolist(), strict=True)
    return {pair: turn for turn, pair in enumerate(pairs)}
