"""A simulation as an ordinary Flower app, which simulations/flower-app names for `flwr run`.

The node with `partition-id` n is the nth person in the tracks. Flower runs the server and its
workers in separate processes, so each builds the same `Federation` and uses its own part of it.
"""

import time
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from trodden.config import Config, load_config
from trodden.errors import InputError, ProtocolError
from trodden.io.run_folder import check_destination
from trodden.maps import Map, open_map
from trodden.privacy.schedule import plan_schedule
from trodden.privacy.shortfall import find_shortfall
from trodden_client.app import client_app
from trodden_client.device import Device
from trodden_client.tracks.area import check_map_is_public
from trodden_server.app import Training
from trodden_server.irl.job import JOB
from trodden_server.irl.public_inputs import PublicInputs, read_public_inputs
from trodden_sim.account import Marks, charge, marks_of, open_account, totals_of
from trodden_sim.population import read_fixes, trips_of
from trodden_sim.runtime.federation import FIRST_DEVICE_ID, Federation
from trodden_sim.runtime.shard import route_tasks
from trodden_sim.simulation import TooFewPeopleWarning

_UNSUPPORTED = {
    "mask": "a node's messages go to different workers, which would not share its keys",
    "dropout": "Flower delivers every message",
    "holdout": "every person is a node",
    "holdout_areas": "each node reads all its trips",
}
_SETTLE_S = 0.5


@dataclass(frozen=True)
class _Settings:
    """A run config, checked."""

    map: Path
    tracks: Path
    out: Path
    config: Config


_NO_SUM = "The nodes failed, so no run is saved. See their log above."

server = ServerApp()


@server.main()
def _train(grid: Grid, context: Context) -> None:
    settings = _read_settings(context)
    check_destination(settings.out)
    open_account().close()
    compiled, public_inputs, federation, marks = _federate(settings)
    config, people, nodes = settings.config, len(federation.devices), _count_nodes(grid)
    if nodes != people:
        raise InputError(
            f"Each person is one node, but the people in {settings.tracks} number {people} and "
            f"the nodes {nodes}. Give --federation-config num-supernodes={people}."
        )
    if config.seed is not None and federation.rounds.schedule.cohort.size < people:
        raise InputError(
            "A seed cannot repeat a run whose cohorts are drawn from Flower's random node ids. "
            f"Remove seed from the config file, or set cohort = {people} there."
        )
    if shortfall := find_shortfall(config, people, federation.rounds.schedule.length):
        cure = ", ".join(f"{name} = {value!r}".lower() for name, value in shortfall.cure.items())
        warnings.warn(f"{shortfall} This would work: {cure}.", TooFewPeopleWarning, stacklevel=1)
    training = Training(compiled, config, federation.rounds, public_inputs, simulated=True)
    try:
        run = JOB.train(training, grid)
    except ProtocolError as error:  # Nodes that fail are left out, until none is left.
        raise InputError(_NO_SUM) from error
    # No device drops out by design here, so this means that the workers failed.
    if not any(each.devices for each in run.rounds):
        raise InputError(_NO_SUM)
    charge(run.digest, run.privacy, marks)
    JOB.save(run, settings.out)
    totals = totals_of(run.digest)
    sentences = totals.sentences() if totals else ()
    print(f"Saved the run as {settings.out}.", run.privacy.headline, *sentences)


def _device_of(context: Context) -> Device:
    federation = _worker_federation(context.run_id, _read_settings(context))
    return federation.devices[FIRST_DEVICE_ID + int(context.node_config["partition-id"])]


client = client_app(_device_of)


# Ray sends a worker a fresh copy of `client` with every message, so only the module can remember.
@lru_cache(maxsize=1)
def _worker_federation(run_id: int, settings: _Settings) -> Federation:
    """`run_id` is part of the key, so that each run begins with empty ledgers."""
    return _federate(settings)[2]


def _federate(settings: _Settings) -> tuple[Map, PublicInputs, Federation, list[Marks]]:
    config = settings.config
    compiled = open_map(settings.map, config.mode)
    fixes, source = read_fixes(settings.tracks, compiled.roads, config, None, None)
    if config.privacy:
        check_map_is_public(compiled, fixes.values())
    people = trips_of(fixes, compiled.roads, source)
    public_inputs = read_public_inputs(config, compiled.roads)
    length = JOB.length(compiled.roads.profile, public_inputs)
    tasks = route_tasks(compiled, people)
    federation = Federation(tasks, config, plan_schedule(config, len(people), length))
    return compiled, public_inputs, federation, marks_of(fixes)


def _count_nodes(grid: Grid) -> int:
    """Flower starts the server while it is still registering the nodes."""
    before = None
    while (count := len(list(grid.get_node_ids()))) != before:
        before = count
        time.sleep(_SETTLE_S)
    return count


def _read_settings(context: Context) -> _Settings:
    given = {name: value for name, value in context.run_config.items() if value != ""}

    def path(name: str) -> Path:
        found = Path(str(given.get(name, "")))
        if not found.is_absolute():
            problem = (
                f"gives {name} as {found}, but Flower's programs have their own working folder"
                if name in given
                else f"lacks {name}"
            )
            raise InputError(
                f"The run config {problem}. Give --run-config \"{name}='/an/absolute/path'\"."
            )
        return found

    config = load_config(
        path("config") if "config" in given else None,
        epsilon=given.get("epsilon"),
        privacy=True if "epsilon" in given else None,
    )
    for name, reason in _UNSUPPORTED.items():
        if getattr(config, name):
            raise InputError(
                f"The setting {name} cannot work under `flwr run`, because {reason}. "
                f"Remove it from {given['config']}, or use `trodden simulate`."
            )
    return _Settings(path("map"), path("tracks"), path("out"), config)
