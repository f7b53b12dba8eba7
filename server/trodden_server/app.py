"""The Flower `ServerApp`, the same in a simulation and over a network, and what any job shares."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from trodden import route_task
from trodden.config import Config
from trodden.maps import Map
from trodden.roads.profile import Profile
from trodden.run import Round, Run
from trodden_server.federated.privacy_report import privacy_report
from trodden_server.federated.rounds import PrivateRounds
from trodden_server.federated.strategy import Outcome, PrivateStrategy
from trodden_server.irl.outer_loop import Crowd, OuterLoop, OwnMethod
from trodden_server.irl.public_inputs import PublicInputs
from trodden_server.irl.result import Learned
from trodden_server.report import save_with_report


class AppMaker[Trained, Said: Outcome](Protocol):
    """The form of `server_app`."""

    def __call__(
        self,
        compiled: Map,
        config: Config,
        rounds: PrivateRounds,
        deliver: Callable[[Trained], None],
        *,
        simulated: bool,
        public_inputs: PublicInputs,
        folder: Path | None = ...,
        on_round: Callable[[Said], None] = ...,
    ) -> ServerApp: ...


@dataclass(frozen=True)
class Job[Trained, Said: Outcome]:
    """All that a simulation or a deployment needs to know of what it trains."""

    task: str
    settings: Callable[[Config], Config]  # Those of a config that apply
    length: Callable[[Profile, PublicInputs], int]
    app: AppMaker[Trained, Said]
    save: Callable[[Trained, Path], None]


def publishable(config: Config, profile: Profile) -> Config:
    """A result can be published, so it holds what was read from files and not their paths."""
    return config.model_copy(update={"mode": profile.mode, "conditions": None, "start_from": ()})


def server_app(
    compiled: Map,
    config: Config,
    rounds: PrivateRounds,
    deliver: Callable[[Run], None],
    *,
    simulated: bool,
    public_inputs: PublicInputs,
    folder: Path | None = None,
    on_round: Callable[[Round], None] = lambda result: None,
    own: OwnMethod = OwnMethod(),
) -> ServerApp:
    """An app that trains road costs on whatever grid it is given, and delivers the run.

    With a `folder` and accounts on disk, a stopped run goes on from where it was.
    """
    app = ServerApp()

    @app.main()
    def train(grid: Grid, context: Context) -> None:
        # By the rounds that were planned, so that a run which is finished early replays the same.
        schedule = rounds.schedule
        detail_rounds = schedule.rounds - config.feature_rounds
        people = min(schedule.devices, schedule.cohort.size * detail_rounds)
        crowd = Crowd(
            schedule.devices, people, schedule.noise_on_run if detail_rounds > 0 else math.inf
        )
        basis_file = folder and folder / "basis.npz"
        loop = OuterLoop(compiled, config, crowd, public_inputs, basis_file, own)
        results = PrivateStrategy(rounds, loop, on_round).run(grid, config.rounds)
        learned, stored = Learned(loop), publishable(config, compiled.roads.profile)
        report = privacy_report(rounds, config, public_inputs.inherited, simulated=simulated)
        facts = results, report, learned.noise, learned.chance
        deliver(
            Run(stored, learned.model, compiled, learned.costs, *facts, history=learned.history)
        )

    return app


ROAD_COSTS = Job[Run, Round](
    task=route_task.NAME,
    settings=lambda config: config,
    length=lambda profile, public_inputs: route_task.vector_length(
        profile, public_inputs.calendar.contexts
    ),
    app=server_app,
    save=save_with_report,
)
