"""`trodden evaluate`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from trodden_cli import options
from trodden_cli.terminal import print_json, say, working


def evaluate(
    run: options.RunFolder,
    tracks: options.Tracks,
    map_file: options.OtherMap = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    columns: options.Columns = None,
    person_per: options.PersonPer = None,
    conditions: options.Conditions = None,
    out: Annotated[
        Path | None, typer.Option(help="Draw trips, with their routes and scores, on this page.")
    ] = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Score a run's routes and durations against tracks, beside simpler ways to get them."""
    with working("Scoring"):
        from trodden.config import load_config
        from trodden.io.outputs import Kind, Output
        from trodden_cli.training.summary import print_evaluation
        from trodden_sim.evaluation.estimates import evaluate_trips, read_test_trips
        from trodden_sim.evaluation.trips_page import trips_page

        layers = options.layers(elevation, gtfs, way_columns)
        inputs = tracks, conditions, map_file, *layers.elevation, *layers.gtfs, way_columns
        page = out and Output(out, Kind.TEST_TRIPS, force, private=True, inputs=inputs)
        opened = options.open_run(run, map_file, layers)
        who = load_config(person_per=person_per and person_per.value).person_per
        people, calendar = read_test_trips(
            opened, tracks, options.parse_columns(columns), who, conditions
        )
        found = evaluate_trips(opened, [*people.values()], calendar)
        if page:
            page.write(trips_page(opened, people, calendar, found))
    if as_json:
        facts = {"private": False, "run_privacy": opened.privacy.headline, "out": out}
        print_json(asdict(found) | facts)
        return
    print_evaluation(found)
    say(f"The run itself: {opened.privacy.headline}")
    if out:
        say(f"The trips are drawn on {out.resolve().as_uri()}, which is not private either.")
