"""`trodden export`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trodden_cli import options
from trodden_cli.terminal import print_json, say


class Engine(StrEnum):
    OSRM = "osrm"
    GRAPHHOPPER = "graphhopper"
    BROUTER = "brouter"
    OSMNX = "osmnx"
    GEOJSON = "geojson"


def export(
    run: options.RunFolder,
    engine: Annotated[
        Engine, typer.Option("--to", case_sensitive=False, help="What to write for.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Only --force replaces a file in it.")],
    map_file: options.OtherMap = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    time: options.Time = None,
    condition: options.Condition = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write the learned costs for another routing engine, or for GIS."""
    from trodden_server import exports

    opened = options.open_run(run, map_file, options.layers(elevation, gtfs, way_columns))
    when = options.parse_time(time, matters=bool(opened.planner.timezone))
    is_osm = map_file and map_file.suffix.lower() != ".graphml"
    osm = map_file if is_osm and engine in exports.COPY_THE_MAP else None
    result = exports.export(
        opened, engine, out, time=when, condition=condition, osm=osm, force=force
    )
    if as_json:
        print_json(result)
    else:
        say(f"Wrote {out}.\n\n{result.readme().rstrip()}")
