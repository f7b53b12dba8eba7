"""An OSM file in which an engine finds open just what the run's map has open.

Engines read access by rules of their own, and drop tags that close a way. So the file leaves out
what is closed, and restates the rest in plain tags.
"""

from pathlib import Path

import numpy as np
from osmium.osm import mutable

from trodden.roads.network import Roads
from trodden.roads.osm.writer import osm_writer
from trodden_server.exports.conditions import Language
from trodden_server.exports.draft import Subject, one_line
from trodden_server.exports.map_copy import CopiedMap
from trodden_server.exports.plain_tags import Dialect, PlainTags
from trodden_server.exports.rebuilt_map import RebuiltMap

MAP = "trodden.osm.pbf"
REBUILT = (
    f"OSM's ids, and tags that the costs do not use: {MAP} was rebuilt from the run. To keep "
    "them, give the OSM file with --map."
)
_FIRST_NEW_ID = 1 << 36


def write_map(subject: Subject, language: Language, dialect: Dialect, target: Path) -> None:
    """From the OSM file that the run's map was made from, or else from that map alone."""
    source = (
        CopiedMap(subject.roads, subject.osm)
        if subject.osm
        else RebuiltMap(subject.roads, subject.regime, language)
    )
    plain = PlainTags(source.roads, subject.regime, dialect)
    own_nodes = _own_nodes(source.roads, plain.barriers)
    origin = one_line(f"{subject.title} {subject.run.privacy.headline}")
    with target.open("wb") as file, osm_writer(file, MAP, origin) as writer:
        added = {}
        for node, place, given in source.nodes():
            tags = plain.of_node(node, given)
            writer.add_node(mutable.Node(id=node, location=place, tags=tags))
            for new in own_nodes.get(node, {}).values():
                added[new] = mutable.Node(id=new, location=place, tags=tags)
        for new in sorted(added):
            writer.add_node(added[new])
        for way, nodes, given in source.ways([*plain.ways]):
            own = [own_nodes.get(node, {}).get(way, node) for node in nodes]
            writer.add_way(mutable.Way(id=way, nodes=own, tags=plain.of_way(way, given)))
        for relation, members, given in source.relations():
            tags = plain.of_relation(given)
            if tags and all(ref in plain.ways for kind, ref, _ in members if kind == "w"):
                writer.add_relation(mutable.Relation(id=relation, members=members, tags=tags))


def _own_nodes(roads: Roads, barriers: set[int]) -> dict[int, dict[int, int]]:
    """GraphHopper ignores a barrier at a junction. So there each way gets a node of its own."""
    segments = roads.segments
    at = np.isin(segments.point_id, list(barriers))
    node, way = segments.point_id[at], segments.way_id[segments.point_segment[at]]
    ids, arms = np.unique(node, return_counts=True)
    pairs = np.unique(np.c_[node, way][np.isin(node, ids[arms > 2])], axis=0)
    own: dict[int, dict[int, int]] = {}
    for new, (old, of_way) in enumerate(pairs.tolist(), _FIRST_NEW_ID):
        own.setdefault(old, {})[of_way] = new
    return own
