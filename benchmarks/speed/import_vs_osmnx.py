"""From San Francisco's map file to a graph that answers route queries, against OSMnx."""

import tempfile
import time
from pathlib import Path

import osmium
import osmnx

from benchmarks.figures import DATA, record
from trodden.irl.costs import starting_costs
from trodden.maps import compile_map
from trodden.roads.profile import load_profile

SOURCE = DATA / "san-francisco" / "roads.osm.pbf"
CAR = load_profile("car")


def write_car_roads(path):
    """OSMnx reads only XML, and takes every way in it, so both get one with just the car roads."""
    classes = CAR.classes.keys() - set(CAR.access.needs_permission["@class"])
    ways = osmium.FileProcessor(SOURCE, osmium.osm.WAY).with_filter(
        osmium.filter.TagFilter(*(("highway", name) for name in classes))
    )
    with osmium.BackReferenceWriter(path, ref_src=SOURCE, remove_tags=False) as writer:
        for way in ways:
            writer.add(way)


def ours(path):
    compiled = compile_map(path, CAR)
    compiled.router(starting_costs(compiled.roads))


def peer(path):
    osmnx.add_edge_travel_times(osmnx.add_edge_speeds(osmnx.graph_from_xml(path, retain_all=True)))


def seconds(build, path):
    began = time.perf_counter()
    build(path)
    return time.perf_counter() - began


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_car_roads(xml := Path(folder) / "roads.osm")
        rounds = [(seconds(ours, xml), seconds(peer, xml)) for _ in range(3)]
    ours_s, peer_s = map(min, zip(*rounds, strict=True))
    record(
        "import_vs_osmnx",
        peer_s / ours_s,
        f"San Francisco's car roads as OSM XML, best of 3, no cache. Ours, with turns, features "
        f"and a customised hierarchy: {ours_s:.2f} s. OSMnx {osmnx.__version__} graph_from_xml "
        f"with speeds and travel times: {peer_s:.2f} s.",
    )
