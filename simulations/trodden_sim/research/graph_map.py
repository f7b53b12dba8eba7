"""A researcher's own networkx graph, with routes as sequences of its nodes, in and out."""

import itertools
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from trodden.arrays import Floats, offsets
from trodden.errors import InputError, expect
from trodden.maps import open_map
from trodden.roads.layers.way_columns import LARGEST_VALUE, high_value
from trodden.roads.network import end_points
from trodden.roads.profile import MOST_EDGE_FEATURES, EdgeFeature, Profile, load_profile
from trodden.roads.snapping import Snaps
from trodden.roads.sphere import displace, to_degrees
from trodden.routing.routes import Routes
from trodden.routing.timetable import Timetable
from trodden.run import Run, as_run
from trodden_client.tracks.trips import SMALLEST_RADIUS_M

if TYPE_CHECKING:
    import networkx

type Graph = networkx.Graph[Any]
type EdgeKey = tuple[Hashable, ...]  # As the graph names an edge: two nodes, and perhaps a key

_NOT_FEATURES = {"length", "travel_time", "osmid", "id", "key", "from", "to", "reversed"}
_SPACING_M, _OWN_OFFSET_M = 20.0, 3.0


class GraphMap:
    """Every edge of the graph can be travelled, and nothing else. OSM's tags are not read."""

    def __init__(
        self, graph: Graph, features: Sequence[str] | None = None, mode: str = "car"
    ) -> None:
        """`features` name numeric attributes of the edges. Without them, all such are taken."""
        import networkx

        expect(graph, networkx.Graph, "graph", "a networkx graph")
        self._number = {node: number for number, node in enumerate(graph, 1)}
        self._nodes, profile = [None, *graph], _open_to_all(load_profile(mode))
        bare, keys = _bare(graph, self._number)
        compiled = open_map(bare, profile)
        segments, edges = compiled.roads.segments, compiled.roads.edges
        ends = end_points(segments, edges.segment, edges.forward)
        self._tail, self._head = (segments.point_id[end].tolist() for end in ends)
        way_ids = segments.way_id[edges.segment].tolist()
        self._keys = [keys[arc] for arc in zip(self._tail, self._head, way_ids, strict=True)]
        self._leaving, self._entering = (defaultdict[int, list[int]](list) for _ in ends)
        for edge, (tail, head) in enumerate(zip(self._tail, self._head, strict=True)):
            self._leaving[tail].append(edge)
            self._entering[head].append(edge)

        length_m = self._numbers(graph, "length", edges.length_m, least=0)
        by_speed_s = edges.time_s * length_m / edges.length_m
        time_s = self._numbers(graph, "travel_time", by_speed_s, least=0)
        names = _numeric_names(graph) if features is None else list(dict.fromkeys(features))
        if not 0 < len(names) <= MOST_EDGE_FEATURES:
            raise InputError(
                f"The graph needs 1 to {MOST_EDGE_FEATURES} numeric edge attributes to learn from, "
                "beside length and travel_time. For a graph with OSM's tags, use `open_map`."
            )
        if unknown := set(names) - {name for *_, data in graph.edges(data=True) for name in data}:
            raise InputError(f"No edge of the graph has the attribute {min(unknown, key=str)!r}.")
        values = np.stack([self._numbers(graph, name, 0 * time_s) for name in names], axis=1)
        highs = [*map(high_value, values.T)]
        described = {
            str(name): EdgeFeature(label=f"edges with more {name}", column=str(name), over=high)
            for name, high in zip(names, highs, strict=True)
        }
        scaled = (values / highs).clip(-LARGEST_VALUE, LARGEST_VALUE).astype(np.float32)
        roads = replace(
            compiled.roads,
            profile=profile.model_copy(update={"edge_features": described}),
            edges=edges._replace(time_s=time_s, features=scaled),
        )
        self.map = replace(compiled, roads=roads)

    def tracks(self, routes: Mapping[Any, Iterable[Sequence[Hashable]]]) -> pd.DataFrame:
        """Fixes along each person's routes, as `simulate` and `evaluate` take them."""
        expect(routes, Mapping, "routes", "a dictionary from each person to their routes")
        roads, user, numbers, steps = self.map.roads, [], [], []
        for person, own in routes.items():
            for number, route in enumerate(own):
                steps.append(self._edges_along(route, person))
                user.append(str(person))
                numbers.append(number)
        if not steps:
            raise InputError("There are no routes. Give each person a list of lists of nodes.")
        edge, whole = np.concatenate(steps), np.ones(len(steps))
        along = Routes(offsets(np.array([*map(len, steps)])), edge, 0 * edge, 0 * whole, whole)
        # The fixes have no times, so the clock here counts metres.
        timetable = Timetable(roads, along, 0.0 * edge, roads.edges.length_m[edge])
        trip, after_m = timetable.ticks(_SPACING_M)
        # Each person's fixes are a little their own, or all who share a street would pass for one.
        seeds = zip(
            (zlib.crc32(name.encode(errors="replace")) for name in user), numbers, strict=True
        )
        offsets_m = [
            np.random.default_rng(seed).uniform(-_OWN_OFFSET_M, _OWN_OFFSET_M, (fixes, 2))
            for seed, fixes in zip(seeds, np.bincount(trip), strict=True)
        ]
        lat, lon = to_degrees(displace(timetable.places(trip, after_m), np.vstack(offsets_m)))
        return pd.DataFrame(
            {
                "user": np.array(user, object)[trip],
                "trip": trip,
                "lat": lat,
                "lon": lon,
                "accuracy": SMALLEST_RADIUS_M,
                "mode": roads.profile.mode,
            }
        )

    def route(self, run: Run | str, origin: Hashable, destination: Hashable) -> list[Any] | None:
        """The nodes of the cheapest route under a run's costs, or None where there is no path."""
        router = self._own(run).planner.router(0)
        tail, head = self._number_of(origin), self._number_of(destination)
        if tail == head:
            return [origin]
        if tail not in self._leaving or head not in self._entering:
            return None
        found = router.between(_at(self._leaving[tail], 0.0), _at(self._entering[head], 1.0))
        return (
            [origin, *(self._nodes[self._head[e]] for e in found.edge)] if found.found[0] else None
        )

    def edge_costs(self, run: Run | str) -> dict[EdgeKey, float]:
        """The learned cost of each edge, without turns. An undirected one has its mean."""
        found = defaultdict(list)
        for key, cost_s in zip(self._keys, self._own(run).costs.edge_s.tolist(), strict=True):
            found[key].append(cost_s)
        return {key: sum(costs_s) / len(costs_s) for key, costs_s in found.items()}

    def _own(self, run: Run | str) -> Run:
        run, ours = as_run(run), self.map.roads
        theirs = run.map.roads
        if theirs is not ours and not (
            np.array_equal(theirs.segments.point_id, ours.segments.point_id)
            and np.array_equal(theirs.segments.point, ours.segments.point)
            and np.array_equal(theirs.edges.time_s, ours.edges.time_s)
        ):
            raise InputError("That run was not trained on this graph's `map`.")
        return run

    def _number_of(self, node: Hashable) -> int:
        if not isinstance(node, Hashable) or node not in self._number:
            raise InputError(f"The graph has no node {node!r}.")
        return self._number[node]

    def _edges_along(self, route: Sequence[Hashable], person: object) -> list[int]:
        """Of parallel edges, the quickest."""
        if isinstance(route, str) or not isinstance(route, Sequence | np.ndarray) or len(route) < 2:
            raise InputError(f"Each route of {person!r} must be a list of two nodes or more.")
        edges = []
        for tail, head in itertools.pairwise(map(self._number_of, route)):
            between = [edge for edge in self._leaving.get(tail, ()) if self._head[edge] == head]
            if not between:
                raise InputError(
                    f"A route of {person!r} goes from {self._nodes[tail]!r} to "
                    f"{self._nodes[head]!r}, and the graph has no such edge."
                )
            edges.append(min(between, key=self.map.roads.edges.time_s.__getitem__))
        return edges

    def _numbers(self, graph: Graph, name: str, absent: Floats, least: float = -math.inf) -> Floats:
        values = absent.astype(np.float64)
        for edge, key in enumerate(self._keys):
            value = graph.edges[key].get(name)  # type: ignore[index]
            if value is None or value != value:
                continue
            if not _is_number(value) or not least <= value < math.inf or value == -math.inf:
                wanted = "a finite number" + ", not below 0" * (least == 0)
                raise InputError(f"The edge {key!r} has {name} {value!r}. Give {wanted}.")
            values[edge] = value
        return values


def _open_to_all(profile: Profile) -> Profile:
    """The mode's speed and turns, under the rules of a car, which keeps to a street's direction."""
    if profile.mode == "transit":
        raise InputError("A graph has no transit lines. Choose another mode.")
    car = load_profile("car")
    features = {"named": car.edge_features["named"]}
    return profile.model_copy(update={"access": car.access, "edge_features": features})


def _bare(graph: Graph, number: Mapping[Hashable, int]) -> tuple[Graph, dict[Any, EdgeKey]]:
    """The graph's shape alone, and its edges by their ends and their ids in that."""
    import networkx

    bare: Any = networkx.MultiDiGraph() if graph.is_directed() else networkx.MultiGraph()
    bare.graph["crs"] = graph.graph.get("crs")
    for node, data in graph.nodes(data=True):
        place = {name: data[name] for name in ("x", "y", "lon", "lat") if name in data}
        if not (place.keys() >= {"x", "y"} or place.keys() >= {"lon", "lat"}):
            raise InputError(f"Node {node!r} has no place. Give it x and y, or lon and lat.")
        bare.add_node(number[node], **place)
    keys, ids, seen = {}, dict[Hashable, int](), Counter[tuple[int, int]]()
    for key, data in graph.edges.items():
        tail, head = number[key[0]], number[key[1]]
        seen[tail, head] += 1
        # Opposite edges share an id, so that they become one street if they share a line too.
        way = ids.setdefault((frozenset((tail, head)), seen[tail, head]), len(ids) + 1)
        bare.add_edge(tail, head, osmid=way, geometry=data.get("geometry"))
        keys[tail, head, way] = key
        keys.setdefault((head, tail, way), key)
    return bare, keys


def _is_number(value: object) -> bool:
    return isinstance(value, Real | np.bool_)


def _numeric_names(graph: Graph) -> list[str]:
    is_numeric: dict[str, bool] = {}
    for *_, data in graph.edges(data=True):
        for name, value in data.items():
            if value is not None:
                is_numeric[name] = is_numeric.get(name, True) and _is_number(value)
    return sorted((name for name in is_numeric.keys() - _NOT_FEATURES if is_numeric[name]), key=str)


def _at(edges: list[int], share: float) -> Snaps:
    zeros = np.zeros(len(edges))
    first = np.array([0, len(edges)])
    return Snaps(first, np.array(edges, np.int32), zeros + share, zeros, zeros.astype(np.int64))
