"""`trodden ask`"""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trodden.errors import InputError
from trodden_cli import options
from trodden_cli.terminal import print_json, say, working

if TYPE_CHECKING:
    from trodden_client.own_folder import OwnFolder
    from trodden_client.personal.tastes.person import Tastes


def ask(
    run: Annotated[
        Path | None, typer.Argument(metavar="RUN", help="The folder of a trained run.")
    ] = None,
    map_file: options.OtherMap = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    near: Annotated[
        str | None, typer.Option(metavar="LAT,LON", help="Ask about trips around this place.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
    show: Annotated[bool, typer.Option("--show", help="Say what has been learned.")] = False,
    tracks: Annotated[Path | None, typer.Option(help="Learn from your own tracks too.")] = None,
    columns: options.Columns = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last answer.")] = False,
    share: Annotated[
        bool | None,
        typer.Option(help="Let answers join this device's noised vector. Off until you say so."),
    ] = None,
    home: options.Home = options.DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Learn your own tastes from a few questions, on a page in your browser.

    With --show, --tracks, --undo, --share or --no-share it does that and opens no page.
    """
    from trodden_client.own_folder import OwnFolder
    from trodden_client.personal.tastes.answers import set_sharing
    from trodden_client.personal.tastes.person import Tastes

    # A failure must neither leave a consent standing nor give one, so one goes first and one last.
    if share is False:
        set_sharing(OwnFolder.open(home), allowed=False)
    has_page = not (show or tracks or undo or share is not None)
    if not run and (has_page or show or tracks or undo):
        raise InputError("Give the folder of a trained RUN. Only --share and --no-share need none.")
    if columns and not tracks:
        raise InputError("--columns goes with --tracks.")
    if (near or port) and not has_page:
        raise InputError("--near and --port are for the page, which the other options do not open.")
    place = options.parse_place("--near", near) if near else None
    if not run:
        own = OwnFolder.open(home, create=True)
        if share:
            set_sharing(own, allowed=True)
        if as_json:
            print_json({"shared": share})
        else:
            say(_sharing_in_words(own))
        return
    opened = options.open_run(run, map_file, options.layers(elevation, gtfs, way_columns))
    tastes = Tastes(opened, home, create=bool(has_page or tracks or share))
    if has_page:
        _serve(tastes, port, place, opens=browser and sys.stdout.isatty(), as_json=as_json)
        return
    if undo:
        tastes.undo()
    if tracks:
        with working("Learning from your tracks"):
            tastes.learn_from_tracks(tracks, options.parse_columns(columns))
    if share:
        tastes.posterior()  # Raises if a file is damaged.
        set_sharing(tastes.own, allowed=True)
    _report(tastes, as_json=as_json)


def _serve(
    tastes: Tastes, port: int, near: tuple[float, float] | None, *, opens: bool, as_json: bool
) -> None:
    with working("Preparing"):
        from trodden_client.personal.tastes.service import QuestionService

        service = QuestionService(tastes, port, near)
    if as_json:
        print_json({"url": service.url})
    else:
        say(f"The questions are at {service.url}")
        say("Keep that address to yourself. Answers are saved as you go, and Ctrl-C stops it.")
        say("Then `trodden route RUN --personal` gives your own routes.")
    with tempfile.TemporaryDirectory() as folder:
        if opens and not as_json:
            # Other users can read a browser's command line, so the address goes in a private file.
            door = Path(folder) / "ask.html"
            door.write_text(f'<meta http-equiv="refresh" content="0;url={service.url}">')
            typer.launch(door.as_uri())
        service.run()


def _report(tastes: Tastes, *, as_json: bool) -> None:
    from trodden_client.personal.tastes.answers import is_shared

    learned, evidence = tastes.portrait(), tastes.trip_evidence()
    answers, trips = tastes.answers().count, evidence.trips if evidence else 0
    if as_json:
        findings = [finding._asdict() for finding in learned.findings]
        counts = {"answers": answers, "trips": trips, "shared": is_shared(tastes.own)}
        print_json(counts | {"findings": findings, "hurried": learned.hurried})
        return
    say(f"From {answers:,} answer{'s' * (answers != 1)} and {trips:,} trip{'s' * (trips != 1)}:")
    for sentence in learned.sentences():
        say(f"  - {sentence}")
    say(_sharing_in_words(tastes.own))


def _sharing_in_words(own: OwnFolder) -> str:
    from trodden_client.personal.tastes.answers import is_shared

    if not is_shared(own):
        return "Your answers are not shared."
    if own.has_joined:
        from trodden_client.home import DeviceHome

        mode = DeviceHome(own.folder).settings.mode
        return f"Your answers for mode {mode} join this device's noised vector, until --no-share."
    return "Your answers will join this device's noised vector, after `trodden client init`."
