"""From a map and its layers to a network. Each reader is loaded only when it is needed."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from trodden.errors import InputError
from trodden.roads.build import build_roads
from trodden.roads.layers import Layers, fit_profile
from trodden.roads.network import Roads
from trodden.roads.osm.extract import Extract, point_at
from trodden.roads.osm.reader import read_osm
from trodden.roads.profile import Profile

if TYPE_CHECKING:
    import networkx

    from trodden.roads.layers.way_columns import WayColumns


def read_roads(source: str | Path | networkx.Graph[Any], profile: Profile, layers: Layers) -> Roads:
    """The network of an OSM file, a GraphML file or a graph."""
    columns = read_columns(layers)
    extract = read_extract(source, profile, layers, columns)
    return build_roads(extract, layers.files()["elevation"], columns)


def read_columns(layers: Layers) -> WayColumns | None:
    """The user's own columns, if there are any. This also checks that each layer's files exist."""
    if not (paths := layers.files()["way_columns"]):
        return None
    from trodden.roads.layers.way_columns import WayColumns

    return WayColumns(paths[0])


def read_extract(
    source: str | Path | networkx.Graph[Any],
    profile: Profile,
    layers: Layers,
    columns: WayColumns | None,
) -> Extract:
    """The ways and lines that a network is built from."""
    extract = Extract(fit_profile(profile, layers, columns))
    is_file = isinstance(source, str | Path)
    if is_file and not str(source).lower().endswith(".graphml"):
        read_osm(Path(str(source)), extract)
    else:
        _read_graph(source, extract)
    if not extract.run_way_id:
        raise InputError(
            f"{source if is_file else 'The graph'} has no road that mode {profile.mode!r} may use. "
            "Give an extract with highway ways and their nodes; if its ids are negative, run "
            "`osmium renumber` first."
        )
    if layers.gtfs:
        from trodden.roads.transit.gtfs import read_lines
        from trodden.roads.transit.network import add_lines

        add_lines(extract, read_lines(layers.gtfs))
    return extract


def _read_graph(source: str | Path | networkx.Graph[Any], extract: Extract) -> None:
    from trodden.roads.osm.graphs import graph_nodes, graph_ways, read_graphml

    graph = read_graphml(Path(source)) if isinstance(source, str | Path) else source
    for node, tags in graph_nodes(graph).items():
        extract.add_node(node, tags)
    for way in graph_ways(graph):
        extract.add_way(way.id, way.tags, [point_at(*point) for point in way.points])
