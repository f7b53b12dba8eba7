"""`trodden matrix`"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from trodden_cli import options
from trodden_cli.terminal import notify, print_json, say


def matrix(
    run: options.RunFolder,
    points: Annotated[Path, typer.Option(help="A table of id, lat, lon.")],
    destinations: Annotated[
        Path | None, typer.Option(help="Another such table. Default: the points themselves.")
    ] = None,
    map_file: options.OtherMap = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    time: options.Time = None,
    condition: options.Condition = None,
    traffic: options.TrafficFile = None,
    exclude: options.Exclude = None,
    out: Annotated[Path | None, typer.Option(help="A .csv or .json file to write.")] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Give the duration and distance of the preferred route between each two points."""
    import numpy as np

    from trodden.io.matrix_files import read_points, write_csv, write_json
    from trodden.io.outputs import Kind, Output

    origins = read_points(points)
    targets = read_points(destinations) if destinations else origins
    layers = options.layers(elevation, gtfs, way_columns)
    opened = options.open_run(run, map_file, layers)
    inputs = [map_file, points, destinations, traffic, *layers.elevation, *layers.gtfs, way_columns]
    output = out and Output(out, Kind.MATRIX, force, not opened.privacy.private, inputs, run)
    when = options.parse_time(time, matters=bool(opened.planner.timezone or traffic))
    planner = options.restricted(opened.planner, traffic, exclude, when)
    found = planner.matrix(origins.lat_lon, targets.lat_lon, time=when, condition=condition)
    with output.open() if output else nullcontext(sys.stdout.buffer) as file:
        if out.suffix.lower() == ".json" if out else as_json:
            write_json(file, found, origins, targets, {"privacy": opened.privacy.headline})
        else:
            write_csv(file, found, origins, targets)
        file.flush()
    is_routed = ~np.isnan(found.duration_s)
    for given, axis in ((origins, 1), (targets, 0)):
        if len(lost := np.flatnonzero(~is_routed.any(axis))):
            first = given.ids[lost[0]]
            notify(f"{len(lost):,} points have no route, such as {first}. Are they on the map?")
            break
    counts = {"pairs": is_routed.size, "routed": int(is_routed.sum())}
    if out and as_json:
        print_json({"out": out} | counts)
    elif out:
        say(f"Wrote {out}: {counts['routed']:,} of {counts['pairs']:,} pairs have a route.")
