"""Maps and tracks written in metres east and north of a point on the equator."""

import itertools
import tempfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from trodden.irl.costs import starting_costs
from trodden.maps import compile_map
from trodden.planner import Planner
from trodden.roads.layers import Layers
from trodden.roads.profile import load_profile
from trodden_client.tracks.fixes import make_fixes

M_PER_DEGREE = 111_195.08
START_S = 1711324800  # 2024-03-25, midnight UTC
STREET = {"highway": "residential"}


def lat_lon(east, north):
    return north / M_PER_DEGREE, 10 + east / M_PER_DEGREE


def metres(lon_lat):
    return (np.asarray(lon_lat) - [10, 0]) * M_PER_DEGREE


def _tags(tags):
    return "".join(f"<tag k={quoteattr(k)} v={quoteattr(v)}/>" for k, v in tags.items())


def osm_elements(nodes, ways, restrictions=(), node_tags=None):
    """Nodes are {id: (x, y)}, ways {id: (nodes, tags)} and restrictions [(from, via, to, tags)].

    A via is a node, or a list of ways.
    """
    for node, place in nodes.items():
        lat, lon = lat_lon(*place)
        tags = _tags((node_tags or {}).get(node, {}))
        yield f'<node id="{node}" lat="{lat:.7f}" lon="{lon:.7f}">{tags}</node>'
    for way, (members, tags) in ways.items():
        refs = "".join(f'<nd ref="{node}"/>' for node in members)
        yield f'<way id="{way}">{refs}{_tags(tags)}</way>'
    for number, (from_way, via, to_way, tags) in enumerate(restrictions, 1):
        vias = [("way", way) for way in via] if isinstance(via, list) else [("node", via)]
        members = "".join(f'<member type="{kind}" ref="{ref}" role="via"/>' for kind, ref in vias)
        yield (
            f'<relation id="{number}"><member type="way" ref="{from_way}" role="from"/>'
            f'{members}<member type="way" ref="{to_way}" role="to"/>'
            f"{_tags({'type': 'restriction', **tags})}</relation>"
        )


def osm_text(elements):
    return '<osm version="0.6">' + "\n".join(elements) + "</osm>"


def build(*description, mode="car", layers=Layers(), **more):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "map.osm"
        path.write_text(osm_text(osm_elements(*description, **more)))
        return compile_map(path, load_profile(mode), layers)


def route(compiled, origin, destination):
    planner = Planner(compiled, starting_costs(compiled.roads))
    return planner.route(lat_lon(*origin), lat_lon(*destination))


def grid(side, block_m=200):
    """Nodes and ways of a square grid of streets, with a way for each block."""
    nodes = {1 + x * side + y: (x * block_m, y * block_m) for x in range(side) for y in range(side)}
    pairs = [
        (a, b)
        for a, b in itertools.combinations(nodes, 2)
        if np.abs(np.subtract(nodes[a], nodes[b])).sum() == block_m
    ]
    return nodes, {way: (list(pair), STREET) for way, pair in enumerate(pairs, 1)}


def along(corners, spacing_m=50):
    """Evenly spaced points along a line."""
    corners = np.array(corners, dtype=float)
    distance = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))]
    at = np.linspace(0, distance[-1], round(distance[-1] / spacing_m) + 1)
    return np.stack([np.interp(at, distance, axis) for axis in corners.T], axis=1)


def fixes(points, after_s=None, **more):
    """A fix every 4 s unless told otherwise, so that `along` gives 45 km/h."""
    lat, lon = lat_lon(*np.array(points, dtype=float).reshape(-1, 2).T)
    after_s = 4.0 * np.arange(len(lat)) if after_s is None else after_s
    return make_fixes(lat, lon, time_s=np.add(START_S, after_s), **more)
