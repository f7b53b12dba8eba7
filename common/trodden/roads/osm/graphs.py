"""The edges of an OSMnx or networkx graph as OSM ways, so that profiles apply to them unchanged."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import networkx as nx
import numpy as np
import pyproj
import shapely

from trodden.arrays import Floats, offsets
from trodden.errors import InputError
from trodden.roads.network import FIRST_MADE_UP_ID
from trodden.roads.osm.graph_tags import Attributes, decisive, edge_tags, node_tags, texts, turned
from trodden.roads.osm.graphml import read_graphml
from trodden.roads.sphere import is_on_earth

__all__ = ["GraphWay", "graph_nodes", "graph_ways", "read_graphml"]

if TYPE_CHECKING:
    Graph = nx.Graph[Any]
else:
    Graph = nx.Graph

# A graph's own numbers are kept below FIRST_MADE_UP_ID, and digests of names below this.
_FIRST_INNER_ID = 3 << 60
_SAME_PLACE_DEGREES = 1e-7
_ALONG, _AGAINST = ("yes", "true", "1"), ("-1", "reverse")

_Place = tuple[float, float]


class GraphWay(NamedTuple):
    """One street between two nodes of the graph. Several may share an id."""

    id: int
    tags: dict[str, str]
    points: list[tuple[int, float, float]]  # Node id, latitude, longitude


class _Arc(NamedTuple):
    tail: Hashable
    head: Hashable
    inner: tuple[_Place, ...]
    tags: dict[str, str]
    attributes: Attributes

    def turned(self) -> _Arc:
        return _Arc(self.head, self.tail, self.inner[::-1], turned(self.tags), self.attributes)

    def with_oneway(self, oneway: str) -> _Arc:
        if self.tags.get("oneway") == "reversible":
            return self
        return self._replace(tags=self.tags | {"oneway": oneway})


def graph_nodes(graph: Graph) -> dict[int, dict[str, str]]:
    """The tags of the nodes that have any, by the ids that `graph_ways` gives them."""
    ids = _node_ids(graph)
    return {ids[node]: tags for node, data in graph.nodes(data=True) if (tags := node_tags(data))}


def graph_ways(graph: Graph) -> Iterator[GraphWay]:
    """Twin arcs give one two-way street, and an arc with no twin is one-way in its direction."""
    if not graph.number_of_edges():
        raise InputError(f"{_name(graph)} has no edges. Give a graph of streets.")
    ids, places, fresh = _node_ids(graph), _node_places(graph), count(_FIRST_INNER_ID)
    arcs = _arcs(graph, places)
    for arc in _paired(arcs) if graph.is_directed() else (_directed(graph, arc) for arc in arcs):
        tail, head = ids[arc.tail], ids[arc.head]
        osmids = texts(arc.attributes.get("osmid"))
        ends = (tail, places[arc.tail]), (head, places[arc.head])
        course = min((ends, arc.inner), (ends[::-1], arc.inner[::-1]))
        inner = [(next(fresh), *place) for place in arc.inner]
        yield GraphWay(
            _number(osmids[0] if osmids else repr(course)),
            arc.tags,
            [(tail, *places[arc.tail]), *inner, (head, *places[arc.head])],
        )


def _name(graph: Graph) -> str:
    return str(graph.graph.get("source", "The graph"))


def _number(name: str) -> int:
    if name.isdecimal() and len(name) < 20 and 0 < int(name) < FIRST_MADE_UP_ID:
        return int(name)
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).digest()
    return FIRST_MADE_UP_ID + int.from_bytes(digest) % (_FIRST_INNER_ID - FIRST_MADE_UP_ID)


def _node_ids(graph: Graph) -> dict[Hashable, int]:
    """By the name as text, so that a graph has the same ids after being saved as GraphML."""
    nodes: dict[int, Hashable] = {}
    for node in graph:
        number = _number(str(node))
        while number in nodes:
            number = _number(f"after {number}")
        nodes[number] = node
    return {node: number for number, node in nodes.items()}


def _node_places(graph: Graph) -> dict[Hashable, _Place]:
    is_xy = any("x" in data and "y" in data for data in graph.nodes.values())
    east, north = ("x", "y") if is_xy else ("lon", "lat")
    rows = []
    for node, data in graph.nodes(data=True):
        try:
            rows.append((float(data[east]), float(data[north])))
        except KeyError, TypeError, ValueError:
            raise InputError(
                f"{_name(graph)} has no coordinates for node {node!r}. "
                "Give every node the numbers x and y, or lon and lat."
            ) from None
    crs = graph.graph.get("crs") if is_xy else None
    return dict(zip(graph, _degrees(graph, np.array(rows), crs), strict=True))


def _degrees(graph: Graph, xy: Floats, crs: object) -> list[_Place]:
    lon, lat = xy.T
    if crs and len(xy):
        # PROJ can be set to download datum grids, which would tell a server the area.
        was_online = pyproj.network.is_network_enabled()  # type: ignore[attr-defined]
        pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
        try:
            lon, lat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(lon, lat)
        except pyproj.exceptions.ProjError as error:
            raise InputError(
                f"{_name(graph)} has the crs {str(crs)[:60]!r}, which cannot be converted to "
                'degrees. Set graph.graph["crs"] to a code such as "EPSG:32633".'
            ) from error
        finally:
            pyproj.network.set_network_enabled(was_online)  # type: ignore[attr-defined]
    if not (is_valid := is_on_earth(lat, lon)).all():
        x, y = xy[is_valid.argmin()]
        raise InputError(
            f"{_name(graph)} has a point at x {x:g}, y {y:g}, which is not a longitude and "
            'latitude. If the graph is projected, name its projection in graph.graph["crs"].'
        )
    return list(zip(lat.tolist(), lon.tolist(), strict=True))


def _line(graph: Graph, tail: Hashable, head: Hashable, geometry: Any) -> Floats:
    if isinstance(geometry, str) and not texts(geometry):
        geometry = None
    if geometry is None or isinstance(geometry, float):
        return np.empty((0, 2))
    if isinstance(geometry, str):
        geometry = shapely.from_wkt(geometry, on_invalid="ignore")
    if isinstance(geometry, shapely.MultiLineString):
        geometry = shapely.line_merge(geometry)
    if not isinstance(geometry, shapely.LineString):
        raise InputError(
            f"{_name(graph)} has a geometry that is not one line, from node {tail!r} to {head!r}. "
            "Give a LineString or its WKT, or none."
        )
    return shapely.get_coordinates(geometry)


def _arcs(graph: Graph, places: dict[Hashable, _Place]) -> Iterator[_Arc]:
    """An undirected edge runs as its `from` says, or else as its geometry is drawn."""
    edges = list(graph.edges(data=True))
    lines = [_line(graph, tail, head, data.get("geometry")) for tail, head, data in edges]
    drawn = _degrees(graph, np.concatenate(lines), graph.graph.get("crs"))
    first = offsets(np.array([len(line) for line in lines]))
    for number, (tail, head, data) in enumerate(edges):
        inner = drawn[first[number] : first[number + 1]]
        is_backwards = bool(inner) and (
            _apart(inner[0], places[head]) + _apart(inner[-1], places[tail])
            < _apart(inner[0], places[tail]) + _apart(inner[-1], places[head])
        )
        if is_backwards:
            inner.reverse()
        for end, node in (0, tail), (-1, head):
            while inner and _apart(inner[end], places[node]) < _SAME_PLACE_DEGREES:
                del inner[end]
        if "from" in data:
            is_backwards = str(data["from"]) != str(tail)
        if is_backwards and not graph.is_directed():
            tail, head, inner = head, tail, inner[::-1]
        if tail != head or inner:
            yield _Arc(tail, head, tuple(inner), edge_tags(data), data)


def _apart(one: _Place, other: _Place) -> float:
    return abs(one[0] - other[0]) + abs((one[1] - other[1] + 180) % 360 - 180)


def _paired(arcs: Iterator[_Arc]) -> Iterator[_Arc]:
    """Twins follow one line in opposite directions, with the same OSM ids and access."""
    waiting: dict[Hashable, list[_Arc]] = defaultdict(list)
    for arc in arcs:
        street = frozenset(texts(arc.attributes.get("osmid"))), decisive(arc.tags)
        if twins := waiting.get((street, arc.head, arc.tail, arc.inner[::-1])):
            twin = twins.pop()
            yield (arc if _is_reversed(twin) else twin).with_oneway("no")
        else:
            waiting[street, arc.tail, arc.head, arc.inner].append(arc)
    for lone in waiting.values():
        for arc in lone:
            yield arc if _is_whole_way(arc) else arc.with_oneway("yes")


def _is_reversed(arc: _Arc) -> bool:
    return texts(arc.attributes.get("reversed")) == ["yes"]


def _is_whole_way(arc: _Arc) -> bool:
    """With its `all_oneway` setting, OSMnx gives a two-way street one arc and its raw tag."""
    is_raw = str(arc.attributes.get("oneway")) not in ("True", "False")
    is_oneway = arc.tags.get("oneway") in _ALONG + _AGAINST
    return "reversed" in arc.attributes and is_raw and not is_oneway


def _directed(graph: Graph, arc: _Arc) -> _Arc:
    """An undirected edge is two-way unless its tags say otherwise."""
    oneway = arc.tags.get("oneway")
    if oneway not in _ALONG + _AGAINST:
        return (arc.turned() if _is_reversed(arc) else arc).with_oneway("no")
    if "from" not in arc.attributes and arc.attributes.get("geometry") is None:
        raise InputError(
            f"{_name(graph)} is undirected, so the one-way edge between {arc.tail!r} and "
            f"{arc.head!r} has no direction. Give a directed graph, or edges with from and to."
        )
    # OSMnx has already turned the arcs that it made from such ways.
    is_against = oneway in _AGAINST and "reversed" not in arc.attributes
    return (arc.turned() if is_against else arc).with_oneway("yes")
