"""One training run over the network, from the start or from where a stopped one left off."""

import logging
import secrets
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np
from flwr.serverapp import Grid
from pydantic import BaseModel, ConfigDict, Field

from trodden.config import Config
from trodden.errors import InputError, ProtocolError
from trodden.federated.fleet import MapManifest
from trodden.federated.task import ROAD_COSTS, Task
from trodden.io.files import new_folder, only_process, read_stored, write_private
from trodden.io.run_folder import check_destination
from trodden.maps import open_map
from trodden.privacy.random_stream import RandomStream
from trodden.privacy.report import Spend
from trodden.privacy.schedule import delta_of, leak_chance_of, plan_schedule
from trodden.privacy.shortfall import find_shortfall
from trodden.privacy.total import Total, total_of
from trodden_server.app import Job, Training
from trodden_server.deployment.home import ServerHome
from trodden_server.deployment.link import open_link
from trodden_server.deployment.map_manifest import describe_map, store_map
from trodden_server.federated.accounts import Accounts
from trodden_server.federated.aggregation import Enrolment
from trodden_server.federated.rounds import PrivateRounds, RoundTimeouts
from trodden_server.federated.strategy import Outcome
from trodden_server.irl.public_inputs import PublicInputs, read_public_inputs

_log = logging.getLogger(__name__)
MOST_FAILURES_IN_A_ROW = 3
_LOOK_EVERY_S = 0.2
Unfinished = Literal["resume", "finish", "abandon"]


class _Terms(BaseModel):
    """What is fixed when a run begins, so that edits to the settings cannot upset its account."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    format: Literal[1] = 1
    run_id: str
    devices: int
    config: Config
    offer: MapManifest
    public_inputs: PublicInputs = Field(alias="premises")
    task: str = ROAD_COSTS.name


def train(
    home: ServerHome,
    out: Path,
    task: Task = ROAD_COSTS,
    *,
    unfinished: Unfinished = "resume",
    on_round: Callable[[Outcome, int], None] = lambda result, rounds: None,
) -> Any:
    """Serve the devices until the run is done, and save and give the task's result.

    A run that was stopped is resumed, finished with the rounds that it has, or given up.
    """
    check_destination(out, home.training.start_from, task=task)
    job: Job[Any] = task.load("job")
    folder, config = home.folder / "training", job.settings(home.settings.training)
    with only_process(home.folder):
        if unfinished == "abandon" or (unfinished == "resume" and not folder.exists()):
            _begin(job, home, config, folder)
        terms = _read_terms(folder)
        if terms.task != job.task:
            raise InputError(
                f"The unfinished run is of the task {terms.task}. Go on with it by giving --task "
                f"{terms.task}, or give it up with --afresh."
            )
        if unfinished == "resume" and _asks_for_more_privacy(config, terms):
            raise InputError(
                "The settings now ask for more privacy than the unfinished run gives. Put them "
                "back, keep its rounds so far with --finish, or give it up with --afresh."
            )
        if config != terms.config:
            _log.warning(
                "This run keeps the settings that it began with. --afresh starts a new one."
            )
        trained = _run_rounds(job, home, terms, on_round, more=unfinished != "finish")
        job.save(trained, out)
        _put_away(folder)
    return trained


def total_spent(home: ServerHome) -> Total:
    """Over the server's past runs, finished or given up. Each counts at its most for any device."""
    spends, asked = [], []
    for folder in (home.folder / "past").glob("*/"):
        terms = _read_terms(folder)
        with closing(Accounts(folder / "accounts.sqlite", new=False)) as accounts:
            spent, turns = accounts.spent_rho(), max(accounts.turns.values(), default=0)
        if spent:
            limits = delta_of(terms.config, terms.devices), leak_chance_of(terms.config, turns)
            spends.append(Spend(max(spent.values()), *limits))
            asked.append(spent.keys())
    devices = set().union(*asked)
    return total_of(spends, np.array([[device in each for device in devices] for each in asked]))


def _asks_for_more_privacy(config: Config, terms: _Terms) -> bool:
    began = terms.config
    return (
        config.epsilon < began.epsilon
        or delta_of(config, terms.devices) < delta_of(began, terms.devices)
        or config.collusion > began.collusion
        or (config.trust, began.trust) == ("local", "distributed")
    )


def _begin(job: Job[Any], home: ServerHome, config: Config, folder: Path) -> None:
    settings, devices = home.settings, len(home.enrolled().keys)
    layers = settings.layers.within(home.folder)
    offer, paths = describe_map(home.folder / settings.map, home.training.mode, layers)
    roads = open_map(home.folder / settings.map, offer.profile, layers).roads
    public_inputs = read_public_inputs(config.within(home.folder), roads)
    length = job.length(offer.profile, public_inputs)
    if not devices:
        raise InputError("No device is enrolled. Run `trodden server enroll` first.")
    plan_schedule(config, devices, length)
    if shortfall := find_shortfall(config, devices, length):
        _log.warning("%s", shortfall)
    if folder.exists():
        _put_away(folder)
    with new_folder(folder, private=True) as draft:
        store_map(draft / "map", offer, paths)
        terms = _Terms(
            run_id=secrets.token_hex(16),
            devices=devices,
            config=config,
            offer=offer.model_copy(update={"timezone": public_inputs.timezone}),
            public_inputs=public_inputs,
            task=job.task,
        )
        Accounts(draft / "accounts.sqlite").close()
        write_private(draft / "terms.json", terms.model_dump_json(indent=2).encode())


def _run_rounds[Trained](
    job: Job[Trained],
    home: ServerHome,
    terms: _Terms,
    on_round: Callable[[Outcome, int], None],
    *,
    more: bool,
) -> Trained:
    folder, settings = home.folder / "training", home.settings
    config, compiled = terms.config, terms.offer.open(folder / "map")
    accounts = Accounts(folder / "accounts.sqlite", new=False)
    last = config.rounds if more else accounts.rounds
    if not last:
        raise InputError("The run has had no round yet, so there is nothing to finish.")
    if accounts.rounds and more:
        _log.info("Resuming after round %d of %d.", accounts.rounds, config.rounds)

    def enrolment() -> Enrolment:
        return Enrolment(home.enrolled().roster, home.operator_key.public_key())

    length = job.length(compiled.roads.profile, terms.public_inputs)
    is_masked = config.trust == "distributed"
    rounds = PrivateRounds(
        job.task,
        plan_schedule(config, terms.devices, length),
        accounts,
        RandomStream.fresh(),
        enrolment if is_masked else None,
        run_id=terms.run_id,
        timeouts=RoundTimeouts(
            settings.reply_after_s, settings.deadline_s, settings.quorum, _Waiting()
        ),
    )
    failed: list[Outcome] = []

    def note(result: Outcome) -> None:
        on_round(result, last)
        failed[:] = [] if result.devices else [*failed, result]
        if len(failed) >= MOST_FAILURES_IN_A_ROW and accounts.rounds < last:
            raise ProtocolError(
                f"{len(failed)} rounds in a row had too few answers, and each costs budget, so the "
                "run has stopped. See to the devices or raise deadline_s, then run this again."
            )

    config = config.model_copy(update={"mask": is_masked, "rounds": last})
    training = Training(
        compiled, config, rounds, terms.public_inputs, folder, note, simulated=False
    )
    with closing(accounts), open_link(home, terms.offer, folder / "map") as grid:
        if accounts.rounds < last:
            _gather(home, grid)
        return job.run(training, grid, grid.context())


def _gather(home: ServerHome, grid: Grid) -> None:
    settings = home.settings
    _log.info(
        "Listening at %s. Waiting up to %g s for devices.", settings.address, settings.gather_s
    )
    deadline = time.monotonic() + settings.gather_s
    while home.enrolled().keys.keys() - set(grid.get_node_ids()) and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY_S)


class _Waiting:
    """Sleeps a moment, and says why whenever the reason changes."""

    def __init__(self) -> None:
        self._said: tuple[int, int] | None = None

    def __call__(self, available: int, needed: int) -> None:
        if self._said != (available, needed):
            self._said = available, needed
            _log.info(
                "Waiting: the next round needs %d devices with budget left, and has %d. "
                "To keep what has been learned instead, stop and use --finish.",
                needed,
                available,
            )
        time.sleep(_LOOK_EVERY_S)


def _read_terms(folder: Path) -> _Terms:
    return read_stored(folder / "terms.json", _Terms, "No run is under way.")


def _put_away(folder: Path) -> None:
    """Keep the accounts, which say what each device was charged."""
    terms, shelf = _read_terms(folder), folder.with_name("past")
    shelf.mkdir(mode=0o700, exist_ok=True)
    kept = folder.rename(shelf / f"{terms.run_id}-{time.time_ns()}")
    shutil.rmtree(kept / "map", ignore_errors=True)
