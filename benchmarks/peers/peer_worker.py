"""The side of `routers.py` that runs in the peers' environment, which has nothing of ours.

Takes a job's name as its argument and the job's arguments as JSON on stdin. Writes the answer as
JSON to the file named second, since the engines log to stdout.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import osrm
import valhalla

OSRM_HOME = Path(osrm.__file__).parent
VALHALLA_HOME = Path(valhalla.__file__).parent


def build_osrm(osm, dataset, customize_options, algorithm):
    car = OSRM_HOME / "share" / "profiles" / "car.lua"
    steps = {
        "mld": [("partition", dataset), ("customize", dataset, *customize_options)],
        "ch": [("contract", dataset, *customize_options)],
    }
    for tool, *arguments in [("extract", osm, "--profile", car), *steps[algorithm]]:
        command = [OSRM_HOME / "bin" / f"osrm-{tool}", *arguments, "--threads", "1"]
        subprocess.run(command, check=True)


def run_osrm_tools(commands, folder):
    environment = os.environ | {
        "PATH": f"{OSRM_HOME / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "OSRM_PROFILES": str(OSRM_HOME / "share" / "profiles"),
    }
    for command in commands:
        subprocess.run(command, shell=True, check=True, cwd=folder, env=environment)


def route_osrm(dataset, pairs):
    """For each pair, the line and the duration."""
    engine = _open_osrm(dataset)

    def line(pair):
        ends = [tuple(end) for end in pair]
        request = osrm.RouteParameters(coordinates=ends, geometries="geojson", overview="full")
        try:
            found = engine.Route(request)["routes"][0]
        except RuntimeError as error:
            _expect(error, "NoRoute", "NoSegment")
            return [], None
        return [list(point) for point in found["geometry"]["coordinates"]], found["duration"]

    return [line(pair) for pair in pairs]


def match_osrm(dataset, traces):
    engine = _open_osrm(dataset)

    def pieces(trace):
        request = osrm.MatchParameters(
            coordinates=[(lon, lat) for lon, lat, _, _ in trace],
            timestamps=[round(time_s) for _, _, time_s, _ in trace],
            radiuses=[radius_m for _, _, _, radius_m in trace],
            gaps="ignore",
            annotations=["nodes"],
            overview="false",
            generate_hints=False,
        )
        try:
            matchings = engine.Match(request)["matchings"]
        except RuntimeError as error:
            _expect(error, "NoMatch", "NoSegment")
            return []
        return [
            [[int(node) for node in leg["annotation"]["nodes"]] for leg in matching["legs"]]
            for matching in matchings
        ]

    return [pieces(trace) if len(trace) > 1 else [] for trace in traces]


def build_valhalla(osm, folder):
    config = Path(folder) / "config.json"
    config.write_text(json.dumps(_valhalla_config(folder)))
    tool = VALHALLA_HOME / "bin" / "valhalla_build_tiles"
    subprocess.run([tool, "--config", config, "--concurrency", "1", osm], check=True)


def route_valhalla(folder, pairs):
    actor = valhalla.Actor(_valhalla_config(folder))

    def line(pair):
        request = {
            "locations": [{"lon": lon, "lat": lat} for lon, lat in pair],
            "costing": "auto",
            "directions_type": "none",
            "format": "osrm",
            "shape_format": "geojson",
        }
        try:
            found = actor.route(request)["routes"][0]
        except RuntimeError as error:
            _expect(error, "No path", "No suitable edges", "unconnected regions")
            return [], None
        return found["geometry"]["coordinates"], found["duration"]

    return [line(pair) for pair in pairs]


def _open_osrm(dataset):
    return osrm.OSRM(storage_config=dataset, algorithm="MLD", use_shared_memory=False)


def _valhalla_config(folder):
    return valhalla.get_config(tile_extract="", tile_dir=folder)


def _expect(error, *reasons):
    """Any other failure is a fault in the request, and must not count against the engine."""
    if not any(reason in str(error) for reason in reasons):
        raise error


if __name__ == "__main__":
    jobs = build_osrm, run_osrm_tools, route_osrm, match_osrm, build_valhalla, route_valhalla
    job = {each.__name__: each for each in jobs}[sys.argv[1]]
    Path(sys.argv[2]).write_text(json.dumps(job(**json.load(sys.stdin))))
