"""`trodden serve`"""

from typing import Annotated

import typer

from trodden_cli import options
from trodden_cli.terminal import notify, print_json, say, working


def serve(
    run: options.RunFolder,
    map_file: options.OtherMap = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    host: Annotated[str, typer.Option(help="Others can reach it only if you change this.")] = (
        "127.0.0.1"
    ),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 5000,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(help="A site whose pages may ask for routes, or * for all. Can be repeated."),
    ] = None,
    traffic: options.TrafficFile = None,
    workers: Annotated[int, typer.Option(min=1, help="Processes, which share one map.")] = 1,
    as_json: options.Json = False,
) -> None:
    """Answer OSRM's route, table and nearest requests, and follow changes to the files given."""
    with working("Preparing"):
        from trodden_server.service import RouteService, RunFiles

        layers = options.layers(elevation, gtfs, way_columns)
        options.check_layers_have_map(map_file, layers)
        files, origins = RunFiles(run, map_file, layers), allow_origin or []
        service = RouteService(files, host, port, origins, traffic=traffic, workers=workers)
    if not service.is_local:
        notify("Anyone who can reach this address can ask for routes, over plain HTTP.")
    if as_json:
        print_json({"url": service.url, "privacy": service.served.privacy.headline})
    else:
        say(f"The map is at {service.url}/")
        say(f"Routes are at {service.url}/route/v1/{service.served.planner.mode}/LON,LAT;LON,LAT")
        say(f"{service.served.privacy.headline}\nCtrl-C stops it.")
    service.run()
