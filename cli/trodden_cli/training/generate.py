"""`trodden generate`"""

from pathlib import Path
from typing import Annotated

import typer

from trodden.errors import InputError
from trodden_cli import options
from trodden_cli.terminal import print_json, say, working

REGIONAL_TRIP_KM = 200.0


def generate(
    out: Annotated[Path, typer.Option(help="A new folder for the map and the tracks.")],
    map_file: Annotated[
        Path | None, typer.Option("--map", help="Travel on this map instead of a generated town.")
    ] = None,
    mode: options.Mode = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    blocks: Annotated[
        int | None, typer.Option(help="Along each side of a town. Default: 24, or 16 in a region.")
    ] = None,
    towns: Annotated[
        int | None,
        typer.Option(help="Make a region of so many towns. 2,400 give about 5 million edges."),
    ] = None,
    people: options.People = None,
    trips: options.TripsEach = None,
    trip_km: Annotated[
        float | None,
        typer.Option(help="A typical trip, in a straight line. Default: 200 in a region."),
    ] = None,
    prefer: Annotated[
        list[str] | None,
        typer.Option(metavar="FEATURE=WEIGHT", help="A hidden weight, such as edge.toll=0.9."),
    ] = None,
    gps_noise: Annotated[float | None, typer.Option(help="In metres. Default: 10.")] = None,
    interval: Annotated[
        float | None, typer.Option(help="Seconds between fixes. Default: 15.")
    ] = None,
    gaps: Annotated[
        float | None, typer.Option(help="The share of trips that lose signal. Default: 0.1.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Picks the town and the people.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Write a town or a region, and the GPS tracks of simulated people with hidden preferences."""
    if map_file and towns is not None:
        raise InputError("Give either --map or --towns, not both.")
    with working("Generating"):
        from trodden.config import validated
        from trodden.io.files import new_folder
        from trodden.maps import open_map
        from trodden_sim import Travellers, simulate_tracks, write_region, write_town

        travellers = validated(
            Travellers,
            people=people,
            trips=trips,
            trip_km=REGIONAL_TRIP_KM if towns and trip_km is None else trip_km,
            preferences=prefer and dict(pair.partition("=")[::2] for pair in prefer),
            gps_noise_m=gps_noise,
            interval_s=interval,
            gap_share=gaps,
            seed=seed,
        )
        size = {} if blocks is None else {"blocks": blocks}
        tracks, hidden = out / "tracks.parquet", out / "travellers.json"
        with new_folder(out, private=False) as draft:
            if towns is not None:
                source = write_region(draft / "region.osm.pbf", towns, seed=seed, **size)
            else:
                source = map_file or write_town(draft / "town.osm.pbf", seed=seed, **size)
            compiled = open_map(source, mode or "car", options.layers(elevation, gtfs, way_columns))
            travellers = travellers.model_copy(
                update={"preferences": travellers.hidden(compiled.roads.profile)}
            )
            fixes = simulate_tracks(compiled, travellers)
            fixes.to_parquet(draft / tracks.name)
            (draft / hidden.name).write_text(travellers.model_dump_json(indent=2), "utf-8")
        map_file = map_file or out / source.name
    if as_json:
        print_json({"map": map_file, "tracks": tracks, "fixes": len(fixes)})
    else:
        say(f"{tracks}: {len(fixes):,} fixes of {travellers.people:,} simulated people.")
        say(f"Their map is {map_file}, and their hidden preferences are in {hidden}.")
