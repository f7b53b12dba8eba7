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
    as_json: options.Json = False,
) -> None:
    """Answer route requests in OSRM's protocol, and show a map page, until stopped."""
    with working("Preparing"):
        from trodden_server.service import RouteService

        opened = options.open_run(run, map_file, options.layers(elevation, gtfs, way_columns))
        service = RouteService(opened, host, port, allow_origin or [])
    if not service.is_local:
        notify("Anyone who can reach this address can ask for routes, over plain HTTP.")
    if as_json:
        print_json({"url": service.url, "privacy": opened.privacy.headline})
    else:
        say(f"The map is at {service.url}/")
        say(f"Routes are at {service.url}/route/v1/{opened.planner.mode}/LON,LAT;LON,LAT")
        say(f"{opened.privacy.headline}\nCtrl-C stops it.")
    service.run()
