"""`trodden routines learn`, `show`, `follow` and `generate`"""

import datetime
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trodden.errors import InputError
from trodden_cli import options
from trodden_cli.terminal import notify, print_json, print_table, say, working

if TYPE_CHECKING:
    from trodden_client.own_folder import OwnFolder
    from trodden_client.personal.routines import Follower, Ground, Routines

app = typer.Typer(help="Learn your routines, and follow a day by them.", no_args_is_help=True)

_Run = Annotated[
    Path | None, typer.Argument(metavar="[RUN]", help="A trained run: its roads and their costs.")
]
_Map = Annotated[
    Path | None, typer.Option("--map", help="A map for the footways and, without RUN, the roads.")
]


@app.command()
def learn(
    run: _Run = None,
    tracks: options.OwnTracks = None,
    map_file: _Map = None,
    days: Annotated[int, typer.Option(min=1, max=3660, help="Use the log's last so many.")] = 120,
    columns: options.Columns = None,
    home: options.Home = options.DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Find your goals, stops and parking places in a log, and how you travel between them."""
    with working("Learning") as on_progress:
        from trodden_client.own_folder import OwnFolder
        from trodden_client.personal.own_fixes import own_fixes
        from trodden_client.personal.routines import learn_routines

        ground, own = _ground(run, map_file), OwnFolder.open(home, create=True)
        consent, rules = own.consent(), own.exclusions()
        fixes = own_fixes(own, tracks, options.parse_columns(columns))
        learned = learn_routines(
            ground, fixes, exclusions=rules, days=days, on_progress=on_progress
        )
        sources = {"run": run and run.resolve(), "map": map_file and map_file.resolve()}
        learned = learned.model_copy(update=sources)
        file = learned.save(own, consent)
    _print_routines(learned, as_json)
    notify(f"They are in {file} and are never sent. `trodden client forget` deletes them.")


@app.command()
def show(home: options.Home = options.DEFAULT_HOME, as_json: options.Json = False) -> None:
    """List the places and journeys that were learned."""
    _print_routines(_open(home)[-1], as_json)


@app.command()
def follow(
    run: _Run = None,
    tracks: options.OwnTracks = None,
    day: Annotated[
        str | None, typer.Option(help="Like 2027-01-04, in local time. Default: the log's last.")
    ] = None,
    stream: Annotated[
        bool, typer.Option("--stream", help="Answer each line of JSON on stdin with one on stdout.")
    ] = False,
    lookahead: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="With --stream: add this model's forecast.")
    ] = None,
    alarm_at: Annotated[
        float | None, typer.Option(help="The Bayes factor for an alarm. Default: 20.")
    ] = None,
    goal: Annotated[int | None, typer.Option(min=1, help="The number of your next goal.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The page of the day. Default: in the device's folder.")
    ] = None,
    map_file: _Map = None,
    columns: options.Columns = None,
    home: options.Home = options.DEFAULT_HOME,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Say, fix by fix, where you are and are going, and flag a wrong turn or a missed stop."""
    if stream and (tracks or day or out):
        raise InputError(
            "--stream reads stdin and draws no page. Leave out --tracks, --day and --out."
        )
    if lookahead and not stream:
        raise InputError("--lookahead goes with --stream. For a log, use `lookahead predict`.")
    with working("Loading"):
        from trodden.io.outputs import Kind, Output
        from trodden_client.personal.own_fixes import device_tracks
        from trodden_client.personal.routines import Follower
        from trodden_client.personal.routines.alarms import ALARM_AT

        own, consent, routines = _open(home)
        inputs = tracks or device_tracks(own), map_file or routines.map
        output = out and Output(out, Kind.DAY, force, private=True, inputs=inputs)
        ground = _ground(run or routines.run, map_file or routines.map)
        follower = Follower(routines, ground, ALARM_AT if alarm_at is None else alarm_at)
        follower.expect(goal and goal - 1)
    if stream:
        _answer_lines(follower, routines, lookahead, own, consent)
        return
    with working("Following"):
        from trodden_client.personal.own_fixes import own_fixes
        from trodden_client.personal.routines.journeys import one_day, timeline
        from trodden_client.personal.routines.page import day_page
        from trodden_client.personal.routines.story import facts_of, tell

        log = timeline(own_fixes(own, tracks, options.parse_columns(columns)))
        fixes, rules = one_day(log, _parse_day(day)), own.exclusions()
        if not (beliefs := list(follower.replay(fixes, rules, through_gaps=True))):
            raise InputError("All of that day is excluded. Name another with --day.")
        page = day_page(ground, routines, beliefs, rules.apply(fixes))
        events = tell(beliefs, routines)
        out = out or own.personal / "day.html"
        if output:
            output.write(page)
        else:
            own.keep(out, page.encode(errors="replace"), consent)
    if as_json:
        told = [
            {"time_s": beliefs[row].time_s, "text": text, "is_alarm": is_alarm}
            for row, text, is_alarm in events
        ]
        print_json(
            {"page": out, "events": told, "beliefs": [facts_of(b, routines) for b in beliefs]}
        )
        return
    for row, text, _ in events:
        when = datetime.datetime.fromtimestamp(beliefs[row].time_s, datetime.UTC).astimezone()
        say(f"{when:%Y-%m-%d %H:%M:%S}  {text}")
    say(f"\nThe day is replayed on {out.resolve().as_uri()}")


@app.command()
def generate(
    out: Annotated[Path, typer.Option(help="A new folder for the map and the log.")],
    map_file: Annotated[
        Path | None, typer.Option("--map", help="Live on this map instead of a generated town.")
    ] = None,
    days: Annotated[int | None, typer.Option(help="Default: 60.")] = None,
    errors: Annotated[
        float | None, typer.Option(help="The share of trips with a mistake. Default: 0.08.")
    ] = None,
    gps_noise: Annotated[float | None, typer.Option(help="In metres. Default: 8.")] = None,
    interval: Annotated[int | None, typer.Option(help="Seconds between fixes. Default: 5.")] = None,
    seed: Annotated[int, typer.Option(help="Picks the town and the person.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Write the GPS log of a simulated person with routines, and the truth about their trips."""
    with working("Generating"):
        from trodden.config import validated
        from trodden.io.files import new_folder
        from trodden.maps import open_map
        from trodden_sim import write_town
        from trodden_sim.commuters import TOWN_BLOCKS, Commuter, simulate_life

        settings = {"error_share": errors, "gps_noise_m": gps_noise, "interval_s": interval}
        commuter = validated(Commuter, days=days, seed=seed, **settings)
        log, trips = out / "log.csv", out / "trips.csv"
        with new_folder(out, private=False) as draft:
            source = map_file or write_town(draft / "town.osm.pbf", TOWN_BLOCKS, seed)
            life = simulate_life(open_map(source), open_map(source, "foot"), commuter)
            life.fixes.to_csv(draft / log.name, index=False)
            life.trips.to_csv(draft / trips.name, index=False)
        map_file = map_file or out / source.name
    if as_json:
        print_json({"map": map_file, "tracks": log, "trips": trips, "fixes": len(life.fixes)})
    else:
        say(f"{log}: {len(life.fixes):,} fixes of a simulated person over {commuter.days} days.")
        say(f"The map is {map_file}, and what really happened is in {trips}.")


def _open(home: Path) -> tuple[OwnFolder, bytes, Routines]:
    from trodden_client.own_folder import OwnFolder
    from trodden_client.personal.routines import Routines

    own = OwnFolder.open(home)
    return own, own.consent(), Routines.open(own)


def _ground(run: Path | None, map_file: Path | None) -> Ground:
    """The run gives the roads or, if it is for walkers, the footways. The map gives the rest."""
    from trodden.planner import Planner
    from trodden.run import Run
    from trodden_client.personal.routines import Ground

    learned = Run.open(run).planner if run else None
    roads, footways = (None, learned) if learned and learned.mode == "foot" else (learned, None)
    if map_file:
        roads = roads or Planner.starting_profile(map_file)
        footways = footways or Planner.starting_profile(map_file, "foot")
    if roads is None:
        raise InputError("Routines need roads. Give the RUN of a vehicle, or --map, or both.")
    return Ground(roads, footways)


def _parse_day(text: str | None) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text.strip()) if text else None
    except ValueError:
        raise InputError(f"--day {text!r} is not a date. Write it like 2027-01-04.") from None


def _answer_lines(
    follower: Follower, routines: Routines, model: Path | None, own: OwnFolder, consent: bytes
) -> None:
    from pydantic_core import to_json

    from trodden_client.personal.routines.stream import answer_lines

    lookahead = None
    if model:
        from trodden.lookahead.model import LookaheadModel
        from trodden_client.personal.lookahead.own import kept_embedding
        from trodden_client.personal.lookahead.stream import LookaheadStream

        opened = LookaheadModel.open(model)
        lookahead = LookaheadStream(opened, kept_embedding(opened, own))
    for answer in answer_lines(sys.stdin.buffer, follower, routines, lookahead):
        if own.consent() != consent:
            raise InputError("The device was paused, or told to forget or exclude something.")
        sys.stdout.buffer.write(to_json(answer) + b"\n")
        sys.stdout.buffer.flush()


def _print_routines(routines: Routines, as_json: bool) -> None:
    from collections import Counter

    journeys = Counter(journey[:2] for journey in routines.journeys).most_common()
    if as_json:
        counted = [{"from": one + 1, "to": other + 1, "count": n} for (one, other), n in journeys]
        print_json({"places": routines.places, "journeys": counted})
        return
    rows = [
        (each.name, f"{each.lat:.5f},{each.lon:.5f}", str(each.visits)) for each in routines.places
    ]
    print_table(["Place", "Where", "Visits"], rows)
    habits = [(f"Goal {one + 1} to goal {other + 1}", str(n)) for (one, other), n in journeys[:10]]
    print_table(["Commonest journeys", "Times"], habits)
