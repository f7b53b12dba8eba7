"""`trodden lookahead train`, `evaluate`, `fit`, `predict` and `bridge`"""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trodden.federated.task import LOOKAHEAD
from trodden_cli import options
from trodden_cli.terminal import notify, print_json, print_table, say, working
from trodden_cli.training.budget import print_total, total_as_json
from trodden_cli.training.simulate import advise

if TYPE_CHECKING:
    import pandas as pd

    from trodden.io.outputs import Output
    from trodden.lookahead.model import LookaheadModel
    from trodden.privacy.total import Totals
    from trodden_client.tracks.fixes import Fixes
    from trodden_sim.lookahead import LookaheadEvaluation

app = typer.Typer(help="Predict where a traveller will be in a minute.", no_args_is_help=True)

ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A trained look-ahead model.")]
Table = Annotated[Path | None, typer.Option(help="Write every row to this CSV file.")]
_GUESSES = {
    "model": "This model",
    "no_embedding": "Without the embedding",
    "map_alone": "From the map alone",
    "standing_still": "Standing still",
    "constant_velocity": "The last step's velocity",
    "minute_velocity": "The last minute's velocity",
    "damped_velocity": "60% of the velocity",
    "straight_line": "A straight line",
}
_ANOMALIES_SHOWN = 10


@app.command()
def train(
    context: typer.Context,
    map_file: Annotated[Path, typer.Option("--map", help=options.MAP_HELP)],
    tracks: options.Tracks,
    out: Annotated[Path, typer.Option(help="The folder for the model.")],
    mode: options.Mode = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    epsilon: options.Epsilon = None,
    no_privacy: Annotated[bool, typer.Option("--no-privacy", help="Add no noise.")] = False,
    delta: options.Delta = None,
    trust: options.Trust = None,
    mask: Annotated[bool, typer.Option("--mask", help="Run the secure sum too.")] = False,
    seed: options.Seed = None,
    person_per: options.PersonPer = None,
    columns: options.Columns = None,
    cache: options.Cache = None,
    holdout: Annotated[
        float | None, typer.Option(help="The share of people to score on instead of training.")
    ] = None,
    config_file: options.ConfigFile = None,
    as_json: options.Json = False,
) -> None:
    """Train the shared network, with one simulated device for each person.

    If it is interrupted, the same command goes on from the last whole round.
    """
    from trodden.config import load_config
    from trodden.io.run_folder import check_destination

    config = load_config(
        config_file,
        mode=mode,
        privacy=options.privacy(no_privacy, epsilon),
        epsilon=epsilon,
        delta=delta,
        trust=trust and trust.value,
        mask=mask or None,
        seed=seed,
        person_per=person_per and person_per.value,
        columns=options.parse_columns(columns),
        holdout=holdout,
    )
    check_destination(out, task=LOOKAHEAD)
    with working("Reading the map and tracks"):
        from trodden.maps import open_map
        from trodden_sim.lookahead import LookaheadSimulation

        compiled = open_map(map_file, config.mode, options.layers(elevation, gtfs, way_columns))
        simulation = LookaheadSimulation(
            compiled, tracks, config, cache=options.cache_folder(cache, out)
        )
    advise(context, simulation.shortfall)
    with working("Training") as on_progress:
        result = simulation.train(on_progress, out=out)
    report_training(result.model, out, result.holdout, result.total, as_json=as_json)


@app.command()
def evaluate(
    model: ModelFolder,
    tracks: options.Tracks,
    columns: options.Columns = None,
    person_per: options.PersonPer = None,
    as_json: options.Json = False,
) -> None:
    """Score forecasts and bridges on tracks, beside the simple ways of guessing."""
    with working("Scoring"):
        from trodden.config import load_config
        from trodden.lookahead.model import LookaheadModel
        from trodden_sim.lookahead import evaluate_lookahead

        opened = LookaheadModel.open(model)
        who = load_config(person_per=person_per and person_per.value).person_per
        found = evaluate_lookahead(
            opened, tracks, person_per=who, columns=options.parse_columns(columns)
        )
    if as_json:
        print_json(asdict(found) | {"private": False, "model_privacy": opened.privacy.headline})
        return
    _print_evaluation(found)
    say(f"The model itself: {opened.privacy.headline}")


@app.command()
def fit(
    model: ModelFolder,
    tracks: options.Tracks,
    columns: options.Columns = None,
    home: options.Home = options.DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Fit your own embedding from your tracks. It stays on this device."""
    with working("Fitting"):
        from trodden_client.own_folder import OwnFolder
        from trodden_client.personal.lookahead.own import fit as fit_own

        opened, fixes = _read(model, tracks, columns)
        own = OwnFolder.open(home, create=True)
        embedding = fit_own(opened, fixes, own)
    if as_json:
        print_json({"home": own.folder} | embedding.model_dump(exclude={"format"}))
        return
    say(f"Fitted your embedding on {embedding.hidden_fixes:,} hidden fixes.")
    say(f"It is kept in {own.folder}, and `trodden client forget` deletes it.")


@app.command()
def predict(
    model: ModelFolder,
    tracks: options.Tracks,
    out: Table = None,
    columns: options.Columns = None,
    home: options.Home = options.DEFAULT_HOME,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """For each of your fixes, say where you will be a minute on, and flag large misses."""
    with working("Predicting"):
        from trodden.io.outputs import Kind, Output
        from trodden_client.personal.lookahead import tables

        output = Output(out, Kind.FORECASTS, force, private=True, inputs=[tracks]) if out else None
        table = tables.predict(*_as_owner(*_read(model, tracks, columns), home))
    if _deliver(table, output, as_json=as_json):
        return
    last, anomalies = table.iloc[-1], table[table["is_anomaly"]]
    say(
        f"A minute after the last fix: {last.ahead_lat:.5f},{last.ahead_lon:.5f}. 9 times in 10, "
        f"within {last.along_m:.0f} m of that along {last.bearing_deg:.0f} degrees and "
        f"{last.across_m:.0f} m across."
    )
    say(f"{len(anomalies):,} of {len(table):,} fixes were far from their forecasts.")
    rows = [
        (f"{row.time:%Y-%m-%d %H:%M:%S}", f"{row.lat:.5f},{row.lon:.5f}", f"{row.miss:.1f}")
        for _, row in anomalies.nlargest(_ANOMALIES_SHOWN, "miss").iterrows()
    ]
    if rows:
        print_table(["The furthest (UTC)", "Place", "Times the region"], rows)


@app.command()
def bridge(
    model: ModelFolder,
    tracks: options.Tracks,
    out: Table = None,
    every: Annotated[float, typer.Option(help="Seconds between the places filled in.")] = 15.0,
    columns: options.Columns = None,
    home: options.Home = options.DEFAULT_HOME,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Fill the gaps of up to five minutes in your tracks, each place with its 90% region."""
    with working("Bridging"):
        from trodden.io.outputs import Kind, Output
        from trodden_client.personal.lookahead import tables

        output = Output(out, Kind.BRIDGES, force, private=True, inputs=[tracks]) if out else None
        table = tables.bridge(*_as_owner(*_read(model, tracks, columns), home), every_s=every)
    if not _deliver(table, output, as_json=as_json):
        say(f"Filled in {len(table):,} places." + ("" if out else " --out or --json gives them."))


def report_training(
    model: LookaheadModel,
    out: Path,
    holdout: LookaheadEvaluation | None,
    totals: Totals | None,
    *,
    as_json: bool,
) -> None:
    """The end of a simulation or of a deployment."""
    if as_json:
        scores = holdout and asdict(holdout)
        facts = {"model": out, "privacy": model.privacy, "rounds": model.rounds, "holdout": scores}
        print_json(facts | {"total": total_as_json(totals)})
        return
    from trodden_cli.training.summary import print_rounds

    print_rounds(model.privacy, model.rounds)
    say(model.privacy.headline)
    print_total(totals)
    if holdout:
        say("\nOn the people held out:")
        _print_evaluation(holdout)
    folder = shlex.quote(str(out))
    say(f"\nSaved in {out}. Next:")
    say(f"  trodden lookahead fit {folder} --tracks MY_TRACKS")
    say(f"  trodden lookahead predict {folder} --tracks MY_TRACKS")
    say(f"  trodden budget report {folder}")


def _print_evaluation(found: LookaheadEvaluation) -> None:
    for title, scores in (
        ("A minute ahead", found.minute),
        ("In gaps of 30 to 120 s", found.gaps),
        ("A minute ahead, with each person's embedding", found.personal),
    ):
        if scores:
            rows = [(_GUESSES[name], f"{error:,.1f} m") for name, error in scores.error_m.items()]
            print_table([title, "Mean error"], rows)
            say(
                f"Over {scores.cases:,} cases, that is {scores.ratio:.3f} of the best simple "
                f"guess's error. The 90% region held {scores.coverage:.1%}."
            )
    say("These scores are exact, so they are not private and are not stored in the model.")


def _read(model: Path, tracks: Path, columns: str | None) -> tuple[LookaheadModel, Fixes]:
    from trodden.lookahead.model import LookaheadModel
    from trodden_client.personal.own_fixes import one_persons_fixes
    from trodden_client.tracks.placement import misplacement

    opened = LookaheadModel.open(model)
    fixes = one_persons_fixes(tracks, options.parse_columns(columns))
    if problem := misplacement([fixes], opened.traffic.map.roads):
        notify(f"Off its map the model has no roads to go by: {problem}")
    return opened, fixes


def _as_owner(
    model: LookaheadModel, fixes: Fixes, home: Path
) -> tuple[LookaheadModel, Fixes, tuple[float, ...] | None]:
    """With the owner's exclusions and embedding. Someone who has no folder is a stranger."""
    from trodden_client.own_folder import OwnFolder
    from trodden_client.personal.lookahead.own import kept_embedding

    if home == options.DEFAULT_HOME and not home.exists():
        return model, fixes, None
    own = OwnFolder.open(home)
    return model, own.exclusions().apply(fixes), kept_embedding(model, own)


def _deliver(table: pd.DataFrame, output: Output | None, *, as_json: bool) -> bool:
    """Whether all is said."""
    if output:
        output.write(table.to_csv(index=False))
        notify(f"Wrote {output.path}, which shows your tracks.")
    if as_json:
        sys.stdout.write(table.to_json(orient="records", date_format="iso") + "\n")
    return as_json
