"""The elements of the OSM file that a map was made from, with their own ids and tags."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import osmium
from osmium.filter import IdFilter
from osmium.osm import NODE, RELATION, WAY, Node, Relation, Way

from trodden.errors import InputError
from trodden.roads.network import Roads, is_osm_id
from trodden.roads.osm.reader import tags_of
from trodden.roads.profile import Tags

# Each has an id first and tags last. A member has a type, an id and a role.
type NodeRow = tuple[int, tuple[float, float], Tags]
type WayRow = tuple[int, list[int], Tags]
type RelationRow = tuple[int, list[tuple[str, int, str]], Tags]


class CopiedMap:
    def __init__(self, roads: Roads, source: Path) -> None:
        segments = roads.segments
        if not (is_osm_id(segments.point_id).all() and is_osm_id(segments.way_id).all()):
            raise InputError(f"The run's map came from a graph. Put the run on {source} first.")
        self.roads, self._source = roads, source

    def nodes(self) -> Iterator[NodeRow]:
        for node in _read(self._source, Node, np.unique(self.roads.segments.point_id).tolist()):
            yield node.id, (node.lon, node.lat), tags_of(node)

    def ways(self, ids: list[int]) -> Iterator[WayRow]:
        source, unseen = self._source, set(ids)
        for way in _read(source, Way, ids):
            yield way.id, [node.ref for node in way.nodes], tags_of(way)
            unseen.discard(way.id)
        if unseen:
            raise InputError(
                f"{source} lacks roads of the run's map. Give the file it was made from."
            )

    def relations(self) -> Iterator[RelationRow]:
        for relation in _read(self._source, Relation):
            if (relation.tags.get("type") or "").startswith("restriction"):
                members = [(each.type, each.ref, each.role) for each in relation.members]
                yield relation.id, members, tags_of(relation)


def _read[Element: (Node, Way, Relation)](
    source: Path, kind: type[Element], ids: list[int] | None = None
) -> Iterator[Element]:
    """One kind at a time, since engines need them in order, and a file may have any."""
    try:
        # libosmium would hand a name that starts like a URL to curl; an absolute path never does.
        found = osmium.FileProcessor(source.absolute(), {Node: NODE, Way: WAY}.get(kind, RELATION))
        for element in found if ids is None else found.with_filter(IdFilter(ids)):
            if isinstance(element, kind):
                yield element
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(f"{source} cannot be read as an OpenStreetMap file ({error}).") from error
