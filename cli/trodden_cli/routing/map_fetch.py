"""`trodden map fetch`"""

from pathlib import Path
from typing import Annotated

import typer

from trodden_cli import options
from trodden_cli.terminal import downloading, notify, print_json, say

DEFAULT_HOST = "overpass-api.de"


def fetch(
    bbox: Annotated[
        str, typer.Option(metavar="SOUTH,WEST,NORTH,EAST", help="The area, in degrees.")
    ],
    out: Annotated[Path, typer.Option(help="A new .osm.pbf, .osm, .osm.gz or .osm.bz2 file.")],
    server: Annotated[
        str, typer.Option(metavar="URL", help="The Overpass API server to ask.")
    ] = f"https://{DEFAULT_HOST}/api/interpreter",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Download the roads of an area from OpenStreetMap. This tells the server the area."""
    from trodden.roads.boxes import parse_box
    from trodden.roads.osm.overpass import check_new_map, fetch_map, server_host

    box, host = parse_box(bbox), server_host(server)
    box.check()
    check_new_map(out, force=force)
    notify(f"Asking {host} for the roads in {box}. It may take minutes to begin its reply.")
    with downloading("Fetching") as on_bytes:
        found = fetch_map(box, out, server, on_bytes, force=force)
    if as_json:
        print_json({"map": out, "host": host, "bbox": box._asdict()} | found._asdict())
        return
    say(
        f"Wrote {out}. Ways: {found.ways:,}. Nodes: {found.nodes:,}. "
        f"Turn restrictions: {found.restrictions:,}."
    )
    say("Map data \N{COPYRIGHT SIGN} OpenStreetMap contributors, under the ODbL.")
