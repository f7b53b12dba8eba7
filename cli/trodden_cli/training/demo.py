"""`trodden demo`"""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trodden_cli import options
from trodden_cli.terminal import notify, print_json, print_table, say, working

if TYPE_CHECKING:
    from trodden_sim.synthetic.trial import Trial

_EPSILON_FOR_A_HANDFUL = 50.0


def demo(
    out: Annotated[Path | None, typer.Option(help="Keep the run in this folder.")] = None,
    people: options.People = None,
    trips: options.TripsEach = None,
    blocks: options.Blocks = 24,
    epsilon: options.Epsilon = None,
    deployed: Annotated[
        bool,
        typer.Option("--deployed", help="Use a real server and 5 device processes on loopback."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Learn the hidden preferences of simulated people in a generated town, privately."""
    with tempfile.TemporaryDirectory() as folder:
        with working("Building a town"):
            from trodden.config import load_config, validated
            from trodden.io.run_folder import check_destination
            from trodden.maps import open_map
            from trodden_cli.training import summary
            from trodden_server.report import save_with_report
            from trodden_sim import Travellers, simulate_tracks, write_town
            from trodden_sim.synthetic.trial import judge, run_trial

            if deployed:
                people, trips, epsilon = people or 5, trips or 48, epsilon or _EPSILON_FOR_A_HANDFUL
            # These people have no taste in single streets, so old alternatives serve for longer.
            config = load_config(epsilon=epsilon, streets=False, rounds_per_outer_loop=3)
            travellers = validated(Travellers, people=people, trips=trips)
            if out:
                check_destination(out)
            town_file = write_town(Path(folder) / "town.osm.pbf", blocks)
            town = open_map(town_file)
        if deployed:
            from trodden_cli.training.server import note_round
            from trodden_sim.runtime.loopback import train_on_loopback

            notify(
                f"Starting a server and {travellers.people} devices. So few need a large epsilon."
            )
            fixes = simulate_tracks(town, travellers)
            trial = judge(train_on_loopback(town_file, fixes, config, note_round), travellers)
        else:
            with working("Travelling and training") as on_progress:
                trial = run_trial(town, travellers, config, on_progress)
    if out:
        save_with_report(trial.run, out)
    if as_json:
        hidden = {"hidden": summary.preferences_as_json(trial.hidden)}
        print_json(summary.run_as_json(trial.run, out) | hidden | trial.scores())
        return
    say(f"\n{travellers.people:,} simulated people made {travellers.trips} trips each.")
    say("No track left its device, and the server was told none of these preferences:")
    _print_trial(trial, set(travellers.hidden(town.roads.profile)))
    if out:
        summary.print_next_steps(trial.run, out)


def _print_trial(trial: Trial, planted: set[str]) -> None:
    from trodden.findings import UNCLEAR, Findings
    from trodden.irl.preferences import feels

    hidden, learned = trial.hidden, trial.run.preferences
    findings = Findings(trial.run)
    rows = [
        (
            f"{true.label} feel",
            feels(true.starting_factor),
            feels(true.factor),
            findings.feels(found),
        )
        for true, found in zip(hidden.roads, learned.roads, strict=True)
        if f"edge.{true.name}" in planted
    ] + [
        (
            f"{true.label} costs",
            *(f"{s:.0f} s" for s in (true.starting_cost_s, true.cost_s)),
            f"{found.cost_s:.0f} s" if findings.has_turn(found) else UNCLEAR,
        )
        for true, found in zip(hidden.turns, learned.turns, strict=True)
        if f"turn.{true.name}" in planted
    ]
    scores = trial.starting_score, trial.true_score, trial.learned_score
    rows.append(("Mirror score on new people", *(f"{score:.3f}" for score in scores)))
    print_table(["", "Starting", "Hidden", "Learned"], rows)
    if not findings.has_any:
        say(findings.nothing_learned)
    elif trial.gap_closed is not None:
        say(f"Learning closed {trial.gap_closed:.0%} of the gap to the true costs.")
    if trial.shortfall:
        say(f"{trial.shortfall} Try --people {trial.shortfall.people_needed}.")
    say(trial.run.privacy.headline)
