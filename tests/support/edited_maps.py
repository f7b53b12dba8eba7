"""Edits to a real OSM file, made with pyosmium alone, and a record of what became of each way."""

import itertools
import math
import random
from collections import Counter
from dataclasses import dataclass

import osmium

M_PER_DEGREE = 111_195.08
_SIDES = {"forward": "backward", "backward": "forward", "left": "right", "right": "left"}


@dataclass(frozen=True)
class Edits:
    """The share of ways that each edit is tried on. Ways in relations are only renumbered."""

    renumber: bool = False
    split: float = 0.0
    merge: float = 0.0
    reverse: float = 0.0
    delete: float = 0.0
    move_m: float = 0.0  # Each node goes up to so far, in a direction of its own


def edit_map(source, target, edits):
    """Gives the old way of each pair of successive nodes: its id, negative against it."""
    rng, nodes, ways, relations = random.Random(0), {}, {}, []
    for each in osmium.FileProcessor(source):
        if each.is_node():
            nodes[each.id] = each.lon, each.lat, dict(each.tags)
        elif each.is_way():
            ways[each.id] = [node.ref for node in each.nodes], dict(each.tags)
        else:
            relations.append(
                (each.id, [(m.type, m.ref, m.role) for m in each.members], dict(each.tags))
            )
    origin = {}
    for way, (refs, tags) in ways.items():
        for pair in itertools.pairwise(refs) if "highway" in tags else ():
            origin[pair], origin[pair[::-1]] = way, -way
    bound = {ref for _, members, _ in relations for kind, ref, _ in members if kind == "w"}

    def chosen(share):
        return [way for way in ways if way not in bound and rng.random() < share]

    for way in chosen(edits.delete):
        del ways[way]
    _merge(ways, chosen(edits.merge))
    for new_way, way in enumerate(chosen(edits.split), max(ways) + 10**10):
        refs, tags = ways[way]
        if len(refs) > 2:
            cut = rng.randrange(1, len(refs) - 1)
            ways[way], ways[new_way] = (refs[: cut + 1], tags), (refs[cut:], tags)
    for way in chosen(edits.reverse):
        refs, tags = ways[way]
        if (
            "oneway" not in tags
            and "junction" not in tags
            and "motorway" not in tags.get("highway", "")
        ):
            turned = {":".join(_SIDES.get(w, w) for w in k.split(":")): v for k, v in tags.items()}
            ways[way] = refs[::-1], turned
    number = {way: way for way in ways}
    if edits.renumber:  # The same ids in another order, so that each now names a wrong way
        number = dict(zip(ways, rng.sample([*ways], len(ways)), strict=True))
    with osmium.SimpleWriter(target) as writer:
        for node, (lon, lat, tags) in nodes.items():
            away, angle = edits.move_m * rng.random() / M_PER_DEGREE, rng.uniform(0, math.tau)
            lon += away * math.cos(angle) / math.cos(math.radians(lat))
            place = lon, lat + away * math.sin(angle)
            writer.add_node(osmium.osm.mutable.Node(id=node, location=place, tags=tags))
        for way in sorted(ways, key=number.get):
            refs, tags = ways[way]
            writer.add_way(osmium.osm.mutable.Way(id=number[way], nodes=refs, tags=tags))
        for relation, members, tags in relations:
            members = [(k, number.get(r, r) if k == "w" else r, role) for k, r, role in members]
            writer.add_relation(
                osmium.osm.mutable.Relation(id=relation, members=members, tags=tags)
            )
    return origin


def _merge(ways, chosen):
    """Join each to the next that has the same tags, once."""
    starts = Counter(ways[way][0][0] for way in chosen)
    following = {ways[way][0][0]: way for way in chosen if starts[ways[way][0][0]] == 1}
    done = set()
    for way in chosen:
        if way in done or (other := following.get(ways[way][0][-1], way)) in done or other == way:
            continue
        if ways[way][1] == ways[other][1]:
            ways[way] = ways[way][0] + ways.pop(other)[0][1:], ways[way][1]
            done |= {way, other}


def true_terms(model, origin, roads):
    """For each edge of the edited map, the term that the model gave its first two nodes."""
    first, node = roads.segments.first_point.tolist(), roads.segments.point_id.tolist()
    found = []
    for segment, forward in zip(roads.edges.segment.tolist(), roads.edges.forward, strict=True):
        way = origin.get((node[first[segment]], node[first[segment] + 1]), 0)
        found.append(model.streets.get(abs(way), (0, 0))[int((way > 0) != forward)])
    return found
