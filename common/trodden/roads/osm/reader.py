"""Read the ways, controls and turn restrictions of one mode from an OSM file."""

import itertools
from pathlib import Path

import osmium
from osmium.filter import KeyFilter, TagFilter
from osmium.osm import NODE, RELATION, WAY, Node, Relation, Way

from trodden.errors import InputError
from trodden.roads.osm.access import restriction_rules
from trodden.roads.osm.extract import Extract, Restriction
from trodden.roads.osm.tags import CARRIERS, OTHER_WAYS, node_keys


def read_osm(path: Path, extract: Extract) -> None:
    """Read PBF or XML, plain or compressed, with its elements in any order."""
    reader, profile = _Reader(extract), extract.profile
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    wanted = [("highway", value) for value in profile.classes]
    wanted += [*(("route", value) for value in CARRIERS), ("type", "restriction")]
    wanted += [tag for tag, name in OTHER_WAYS.items() if name in profile.classes]
    wanted += [("type", f"restriction:{name}") for name in profile.access.vehicle]
    # libosmium would hand a name that starts like a URL to curl; an absolute path never does.
    name = str(path.absolute())
    try:
        with osmium.io.Reader(name, NODE) as nodes:
            osmium.apply(nodes, locations, KeyFilter(*node_keys(profile)), reader)
        with osmium.io.Reader(name, WAY | RELATION) as ways:
            osmium.apply(ways, TagFilter(*wanted), locations, reader)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"{path} cannot be read as an OpenStreetMap file ({error}). "
            "Give an extract named .osm.pbf, .osm, .osm.gz or .osm.bz2, or a .graphml file."
        ) from error


def tags_of(element: Node | Way | Relation) -> dict[str, str]:
    """Stopping at the last tag spares pyosmium an exception, which costs more than the tags do."""
    tags = element.tags
    return dict(itertools.islice(tags, len(tags)))


class _Reader:
    """pyosmium calls `node`, `way` and `relation` with each element that passes the filters."""

    def __init__(self, extract: Extract) -> None:
        self._extract = extract

    def node(self, node: Node) -> None:
        self._extract.add_node(node.id, tags_of(node))

    def way(self, way: Way) -> None:
        nodes = way.nodes
        # By index, which is quicker than pyosmium's own iterator.
        points = [
            (node.ref, place.x, place.y) if (place := node.location).valid() else None
            for node in map(nodes.__getitem__, range(len(nodes)))
        ]
        self._extract.add_way(way.id, tags_of(way), points)

    def relation(self, relation: Relation) -> None:
        if not (rules := restriction_rules(self._extract.profile.access, tags_of(relation))):
            return
        members = [(member.role, member.type, member.ref) for member in relation.members]
        from_ways, via_nodes, via_ways, to_ways = (
            [ref for role, element, ref in members if (role, element) == wanted]
            for wanted in (("from", "w"), ("via", "n"), ("via", "w"), ("to", "w"))
        )
        if from_ways and to_ways and (via_ways or len(via_nodes) == 1):
            via_node = None if via_ways else via_nodes[0]
            self._extract.restrictions += [
                Restriction(kind, from_ways, via_node, via_ways, to_ways, rule)
                for kind, rule in rules.items()
            ]
