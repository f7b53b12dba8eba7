"""`trodden map info`, and the group that `map fetch` is in."""

from pathlib import Path
from typing import Annotated

import typer

from trodden_cli import options
from trodden_cli.routing import map_fetch
from trodden_cli.terminal import print_facts, print_json, print_table, working

app = typer.Typer(help="Get a map, and see what is built from it.", no_args_is_help=True)
app.command()(map_fetch.fetch)


@app.command()
def info(
    source: Annotated[Path, typer.Argument(metavar="MAP", help=f"{options.MAP_HELP} Or a run.")],
    mode: options.Mode = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    as_json: options.Json = False,
) -> None:
    """Show the network that a mode gets from a map, and how much of it has each feature."""
    with working("Compiling the map"):
        from trodden.maps import open_map
        from trodden.roads.summary import summarise
        from trodden.run import Run

        layers = options.layers(elevation, gtfs, way_columns)
        compiled = (
            Run.open(source).map if source.is_dir() else open_map(source, mode or "car", layers)
        )
        summary = summarise(compiled.roads)
    if as_json:
        print_json(summary)
        return
    print_facts(f"{source}, for mode {summary.mode}", summary.facts())
    print_table(["Class", "km"], [(name, f"{km:,.1f}") for name, km in summary.km_by_class.items()])
    print_table(
        ["Feature", "Share of length, or turns"],
        [(f"edge.{name}", f"{share:.1%}") for name, share in summary.edge_features.items()]
        + [(f"turn.{name}", f"{count:,}") for name, count in summary.turn_features.items()],
    )
