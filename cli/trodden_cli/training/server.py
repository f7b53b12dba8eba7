"""`trodden server init`, `enroll`, `revoke`, `devices` and `run`"""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trodden.errors import InputError
from trodden.federated.task import ROAD_COSTS, TASKS
from trodden_cli import options
from trodden_cli.terminal import notify, print_json, print_table, say, working

if TYPE_CHECKING:
    from trodden.privacy.total import Totals
    from trodden_server.deployment.home import ServerHome
    from trodden_server.deployment.training import Unfinished
    from trodden_server.federated.strategy import Outcome

app = typer.Typer(help="Train over a network, as the operator.", no_args_is_help=True)

DEFAULT_HOME = Path("trodden-server")
Home = Annotated[Path, typer.Option(help="The server's folder.")]


TaskName = StrEnum("TaskName", [*TASKS])  # type: ignore[misc]
_USUAL_TASK = TaskName(ROAD_COSTS.name)


@app.command()
def init(
    map_file: Annotated[Path, typer.Option("--map", help=options.MAP_HELP)],
    address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where devices will connect.")
    ] = "localhost:8443",
    mode: options.Mode = None,
    elevation: options.Elevation = None,
    gtfs: options.Gtfs = None,
    way_columns: options.WayColumns = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    trust: options.Trust = None,
    timezone: options.Timezone = None,
    conditions: options.Conditions = None,
    start_from: options.StartFrom = None,
    config_file: options.ConfigFile = None,
    home: Home = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Make the server's folder, its keys, its settings and the invitation for devices."""
    from trodden.config import load_config, validated
    from trodden.maps import open_map
    from trodden_server.deployment.home import ServerHome
    from trodden_server.deployment.map_manifest import describe_map
    from trodden_server.deployment.settings import ServerSettings, default_listen
    from trodden_server.irl.public_inputs import read_public_inputs

    training = load_config(
        config_file,
        mode=mode,
        epsilon=epsilon,
        delta=delta,
        trust=trust and trust.value,
        timezone=timezone,
        conditions=conditions,
        start_from=start_from or None,
    )
    training = training.within(Path.cwd())
    settings = validated(
        ServerSettings,
        address=address,
        listen=default_listen(address),
        map=map_file.resolve(),
        layers=options.layers(elevation, gtfs, way_columns).within(Path.cwd()),
        training=training,
    )
    with working("Compiling the map"):
        describe_map(map_file, training.mode, settings.layers)
        read_public_inputs(training, open_map(map_file, training.mode, settings.layers).roads)
    made = ServerHome.create(home, settings)
    if as_json:
        print_json(
            {"home": home, "settings": home / "server.toml", "invitation": made.invitation_file}
        )
        return
    say(f"Made {home}. Its settings are in {home / 'server.toml'}.")
    say(f"Give {made.invitation_file} to each owner, and enroll the requests that they send back:")
    say(f"  trodden server enroll REQUEST_OR_FILE --home {shlex.quote(str(home))}")


@app.command()
def enroll(
    requests: Annotated[
        list[str], typer.Argument(help="Requests, or files with one on each line.")
    ],
    home: Home = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Let devices take part. A running server follows at once."""
    from trodden_server.deployment.home import ServerHome, read_requests

    opened = ServerHome(home)
    devices = [device for source in requests for device in read_requests(source)]
    opened.enroll(devices)
    _report(opened, "enrolled", sorted({keys.device_id for keys, _ in devices}), as_json=as_json)


@app.command()
def revoke(
    devices: Annotated[list[str], typer.Argument(help="Ids or labels.")],
    home: Home = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Shut devices out. A running server follows at once."""
    from trodden_server.deployment.home import ServerHome

    opened = ServerHome(home)
    _report(opened, "revoked", opened.revoke(devices), as_json=as_json)


@app.command()
def devices(home: Home = DEFAULT_HOME, as_json: options.Json = False) -> None:
    """List the enrolled devices."""
    from trodden_server.deployment.home import ServerHome

    rows = [
        (str(device), label) for device, label in sorted(ServerHome(home).enrolled().labels.items())
    ]
    if as_json:
        print_json([{"id": device, "label": label} for device, label in rows])
    else:
        print_table(["Id", "Label"], rows)


@app.command()
def run(
    out: Annotated[Path, typer.Option(help="The folder for the run.")] = Path("run"),
    task: Annotated[
        TaskName, typer.Option(help="What to train. Each owner must allow lookahead.")
    ] = _USUAL_TASK,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Give up an unfinished run. It stays charged.")
    ] = False,
    finish: Annotated[
        bool, typer.Option("--finish", help="Save an unfinished run with the rounds that it has.")
    ] = False,
    home: Home = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Serve the devices and train, or resume a run that was stopped."""
    from trodden_server.deployment.home import ServerHome

    if afresh and finish:
        raise InputError("Give either --afresh or --finish, not both.")
    opened = ServerHome(home)
    from trodden_server.deployment.training import train

    unfinished: Unfinished = "abandon" if afresh else "finish" if finish else "resume"
    trained = train(opened, out, TASKS[task], unfinished=unfinished, on_round=note_round)
    TASKS[task].load("summary")(trained, out, None, _totals(opened), as_json=as_json)


def _totals(home: ServerHome) -> Totals | None:
    from trodden.privacy.total import Totals
    from trodden_server.deployment.training import total_spent

    try:
        total = total_spent(home)
    except InputError as error:
        notify(f"The run is saved, but the total of all runs is not known: {error}")
        return None
    return Totals(total, total)


def note_round(result: Outcome, rounds: int) -> None:
    """One line for each round, which suits a log as well as a terminal."""
    outcome = f"summed {result.devices:,} devices" if result.devices else "too few devices answered"
    notify(f"Round {result.round + 1} of {rounds}: {outcome}.")


def _report(home: ServerHome, done: str, ids: list[int], *, as_json: bool) -> None:
    total = len(home.enrolled().keys)
    if as_json:
        # As text, since JavaScript cannot hold these numbers exactly.
        print_json({done: [str(device) for device in ids], "devices": total})
    else:
        say(f"{done.capitalize()} {len(ids):,}. Devices now enrolled: {total:,}.")
