"""`trodden export`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trodden.errors import InputError
from trodden_cli import options
from trodden_cli.terminal import notify, print_json, say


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
    out: Annotated[Path, typer.Option(metavar="DIR", help="No file in it is overwritten.")],
    map_file: Annotated[
        Path | None, typer.Option("--map", help="Apply the model to this map instead of the run's.")
    ] = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    time: Annotated[
        str | None, typer.Option(help="The costs at this time, as 2027-01-04T08:30.")
    ] = None,
    condition: Annotated[str | None, typer.Option(help="The costs in this condition.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write the learned costs for another routing engine, or for GIS."""
    from trodden.run import Run
    from trodden_server import exports

    if not map_file and (elevation or gtfs or way_columns):
        raise InputError("--elevation, --gtfs and --way-columns go with --map. A run has its own.")
    when, opened = options.parse_time(time), Run.open(run)
    if when and not opened.model.contexts.timezone:
        notify("These costs do not depend on the time. Train with --timezone for that.")
    if map_file:
        opened = opened.on(map_file, options.layers(elevation, gtfs, way_columns))
    result = exports.export(opened, engine, out, time=when, condition=condition)
    if as_json:
        print_json(result)
    else:
        say(f"Wrote {out}.\n\n{result.readme().rstrip()}")
