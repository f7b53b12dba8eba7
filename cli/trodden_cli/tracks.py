"""`trodden tracks`"""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trodden.errors import InputError
from trodden_cli import options
from trodden_cli.map_fetch import DEFAULT_HOST
from trodden_cli.terminal import print_facts, print_json, say, working, write_page

if TYPE_CHECKING:
    from trodden_client.tracks.fixes import Fixes

_FETCH_ADVICE = f"This command fetches a map of the main area, and tells {DEFAULT_HOST} that area:"


def tracks(
    path: Annotated[Path, typer.Argument(help=options.TRACKS_HELP)],
    map_file: Annotated[
        Path | None, typer.Option("--map", help="Keep what is on this map, and draw it on a page.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Where to write the page.")] = None,
    mode: Annotated[
        str | None, typer.Option(help="Keep this mode only. Default: car with a map, else all.")
    ] = None,
    gtfs: options.Gtfs = None,
    person_per: options.PersonPer = None,
    columns: options.Columns = None,
    cache: options.Cache = None,
    as_json: options.Json = False,
) -> None:
    """Say what can be read from some tracks, and why anything is dropped."""
    if out and not map_file:
        raise InputError("--out is for the page of trips, which needs --map.")
    with working("Reading"):
        from trodden.config import load_config
        from trodden.maps import open_map
        from trodden.roads.profile import load_profile
        from trodden_client.tracks.legs import for_any_mode
        from trodden_client.tracks.people import collect
        from trodden_client.tracks.placement import ELSEWHERE, misplacement
        from trodden_client.tracks.recording import Outcome
        from trodden_client.tracks.survey import survey

        profile = load_profile(mode or "car")
        layers = options.layers(None, gtfs, None)
        roads = open_map(map_file, profile, layers).roads if map_file else None
        found = collect(
            path,
            load_config(person_per=person_per and person_per.value).person_per,
            otherwise="all",
            columns=options.parse_columns(columns),
            cache=options.cache_folder(cache),
        )
        if not found.files[Outcome.NO_TRACK]:
            found.require_fixes(path)
        if problem := misplacement(found.people.values(), roads):
            if problem.startswith(ELSEWHERE) and (cure := _fetch_command(found.people.values())):
                problem += f"\n{_FETCH_ADVICE}\n  {cure}"
            raise InputError(f"{path}: {problem}")
        command = None if map_file else _fetch_command(found.people.values())
        result = survey(found, roads or (profile if mode else for_any_mode(profile)))
        page = None
        if roads and result.trips:
            page = out or Path(tempfile.mkdtemp(prefix="trodden-")) / "trips.html"
            write_page(page, result.page(roads), path, map_file)
    if as_json:
        print_json(result.figures() | {"page": page, "fetch_command": command})
        return
    for title, facts in result.sections().items():
        print_facts(title, facts.items())
    if page:
        say(f"\nThe trips are drawn on {page.resolve().as_uri()}")
    if command:
        say(f"\n{_FETCH_ADVICE}\n  {command}")


def _fetch_command(people: Iterable[Fixes]) -> str | None:
    from trodden_client.tracks.area import main_area

    box = main_area(people)
    return f"trodden map fetch --bbox {box} --out map.osm.pbf" if box else None
