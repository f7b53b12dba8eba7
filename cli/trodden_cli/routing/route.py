"""`trodden route`"""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trodden.errors import InputError
from trodden_cli import options
from trodden_cli.terminal import notify, print_json, say

if TYPE_CHECKING:
    from trodden.explanation import Comparison

BY_FREQUENCY = "Transit is planned by frequency on a weekday, not by timetable."
PERSONAL = "These routes follow one person's own tastes, and no privacy guarantee covers them."


class Format(StrEnum):
    GEOJSON = "geojson"
    GPX = "gpx"


class SituationChoice(StrEnum):
    USUAL = "usual"
    LATE = "late"
    RAIN = "rain"
    DARK = "dark"


def route(
    run: Annotated[
        Path | None, typer.Argument(metavar="[RUN]", help="Without one, the starting profile.")
    ] = None,
    map_file: options.OtherMap = None,
    mode: options.Mode = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    origin: Annotated[str | None, typer.Option("--from", metavar="LAT,LON")] = None,
    destination: Annotated[str | None, typer.Option("--to", metavar="LAT,LON")] = None,
    pairs: Annotated[
        Path | None, typer.Option(help="A table of id, from_lat, from_lon, to_lat, to_lon.")
    ] = None,
    time: options.Time = None,
    condition: options.Condition = None,
    traffic: options.TrafficFile = None,
    exclude: options.Exclude = None,
    personal: Annotated[
        bool, typer.Option("--personal", help="Use your own tastes, from `trodden ask`.")
    ] = False,
    situation: Annotated[
        SituationChoice | None,
        typer.Option(case_sensitive=False, help="For --personal. Default: usual."),
    ] = None,
    home: options.Home = options.DEFAULT_HOME,
    alternatives: Annotated[int, typer.Option(help="Add up to 3 routes that go other ways.")] = 0,
    explain: Annotated[
        bool,
        typer.Option(
            help="Say why a single route differs from the fastest, or from most people's."
        ),
    ] = True,
    out: Annotated[Path | None, typer.Option(help="Write the routes to this file.")] = None,
    kind: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Default: gpx for a .gpx file."),
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find routes, as GeoJSON or GPX."""
    from trodden.explanation import Explainer
    from trodden.findings import Findings
    from trodden.io.outputs import Kind, Output
    from trodden.io.route_files import Found, as_geojson, as_gpx
    from trodden.planner import Planner, check_alternatives

    if bool(pairs) == bool(origin or destination) or bool(origin) != bool(destination):
        raise InputError("Give either --from and --to, or --pairs.")
    is_gpx = kind == Format.GPX if kind else bool(out and out.suffix.lower() == ".gpx")
    if is_gpx and as_json and not out:
        raise InputError("GPX is not JSON. With --json, give --out for it.")
    if not personal and (situation or home != options.DEFAULT_HOME):
        raise InputError("--situation and --home go with --personal.")
    if personal and not run:
        raise InputError("--personal needs a RUN, since your tastes are changes to its costs.")
    layers = options.layers(elevation, gtfs, way_columns)
    opened = options.open_run(run, map_file, layers) if run else None
    notes = {"privacy": opened.privacy.headline} if opened else {}
    if opened:
        planner = opened.planner
        if mode and mode.lower() != planner.mode:
            raise InputError(f"{run} is for mode {planner.mode}. Leave out --mode.")
    elif map_file:
        planner = Planner.starting_profile(map_file, mode or "car", layers)
    else:
        raise InputError("Give a RUN folder, or --map to route by the starting profile.")

    explainer: Callable[[Planner], Explainer] = Findings(opened).explainer if opened else Explainer
    is_secret = personal or bool(opened and not opened.privacy.private)
    inputs = [map_file, pairs, traffic, *layers.elevation, *layers.gtfs, way_columns]
    own_run = None if personal else run
    output = out and Output(out, Kind.ROUTES, force, is_secret, inputs, own_run)
    if opened and personal:
        from trodden_client.personal.tastes.person import Tastes

        tastes = Tastes(opened, home, create=False)
        planner = tastes.planner(situation.value if situation else "usual")
        notes = {"privacy": PERSONAL}

        def explainer(own: Planner) -> Explainer:
            return tastes.explainer(own, options.restricted(opened.planner, traffic, exclude, when))

    if planner.mode == "transit":
        notes["note"] = BY_FREQUENCY
    when = options.parse_time(time, matters=bool(planner.timezone or traffic))
    planner = options.restricted(planner, traffic, exclude, when)
    context, comparison = planner.contexts.of(when, condition), None
    check_alternatives(alternatives)
    if pairs:
        from trodden.io.route_pairs import read_pairs

        table = read_pairs(pairs, planner, when, condition)
        if traffic and table.has_own_times:
            raise InputError(f"--traffic is for one time, but {pairs} has its own. Give --time.")
        found = table.routes(planner, alternatives)
    else:
        start = options.parse_place("--from", origin or "")
        stop = options.parse_place("--to", destination or "")
        if explain:
            comparison = explainer(planner).compare(start, stop, context, alternatives, when)
            routes = [comparison.route, *comparison.alternatives]
        else:
            (routes,) = planner.with_alternatives(
                [start], [stop], alternatives, context, planner.time_s(when)
            )
        found = iter([(0, routes)])
    counts = {"pairs": 0, "routed": 0}

    def counted() -> Found:
        for name, own in found:
            counts["pairs"] += 1
            counts["routed"] += own[0].reason is None
            yield name, own

    explained: dict[str, Any] = {"explanation": comparison.as_json()} if comparison else {}
    with output.open() if output else nullcontext(sys.stdout.buffer) as file:
        if is_gpx:
            file.writelines(as_gpx(counted(), [*notes.values()]))
        else:
            file.writelines(as_geojson(counted(), notes | explained))
        file.flush()
    if comparison and not as_json:
        (say if out else notify)(_in_words(comparison, alternatives))
    if out and as_json:
        print_json({"out": out} | counts | explained)
    elif out:
        say(f"Wrote {out}: {counts['routed']:,} of {counts['pairs']:,} pairs have a route.")
        if planner.mode == "transit":
            say(BY_FREQUENCY)


def _in_words(comparison: Comparison, asked: int) -> str:
    from trodden.explanation import measures

    others = comparison.alternatives
    lines = [comparison.summary, *(f"  - {reason}" for reason in comparison.reasons)]
    lines += [
        f"Alternative {rank}: {measures(other)}, and it "
        f"feels {max(other.cost_s / comparison.route.cost_s - 1, 0):.0%} longer."
        for rank, other in enumerate(others, 1)
    ]
    if asked and not others and not comparison.route.reason:
        lines.append("No other good route goes a clearly different way.")
    return "\n".join(lines)
