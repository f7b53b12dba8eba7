"""Read GraphML, as OSMnx or any other program saves it."""

import warnings
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

import networkx as nx

from trodden.errors import InputError

# The whole document is held in memory, at about ten times its size.
MOST_BYTES = 512 << 20
_FAULTS = ParseError, expat.ExpatError, nx.NetworkXError, ValueError, LookupError, TypeError


def read_graphml(path: Path) -> nx.Graph[Any]:
    """Values stay as the file has them: `graph_ways` reads lists and geometry from text."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(
                f"{path} is larger than {MOST_BYTES >> 20} MB. Give an OSM file of the area."
            )
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            _refuse_entities(file)
            graph: nx.Graph[Any] = nx.read_graphml(file, force_multigraph=True)
    except (OSError, AttributeError, RecursionError, *_FAULTS) as error:
        problem = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be read as GraphML ({problem}). "
            "Save it with osmnx.save_graphml or networkx.write_graphml."
        ) from error
    for name, items in (
        ("node_default", graph.nodes.values()),
        ("edge_default", graph.edges.values()),
    ):
        defaults = graph.graph.pop(name, {})
        for attributes in items:
            attributes.update(defaults | attributes)
    graph.graph["source"] = str(path)
    return graph


def _refuse_entities(file: IO[bytes]) -> None:
    """Entities can be defined only before the first element."""
    started: list[str] = []

    def refuse(*_: object) -> None:
        raise ValueError("it defines XML entities, which are not expanded")

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler = lambda name, _: started.append(name)
    while not started and (block := file.read(1 << 16)):
        parser.Parse(block)
    if not started:
        parser.Parse(b"", True)
    file.seek(0)
