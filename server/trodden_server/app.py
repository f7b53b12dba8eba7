"""The Flower `ServerApp`, the same in a simulation and over a network."""

import math
from collections.abc import Callable
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from trodden.config import Config
from trodden.maps import Map
from trodden.run import Round, Run
from trodden_server.learning import Crowd, RouteLearning
from trodden_server.premises import Premises
from trodden_server.privacy_report import privacy_report
from trodden_server.strategy import PrivateRounds


def server_app(
    compiled: Map,
    config: Config,
    rounds: PrivateRounds,
    deliver: Callable[[Run], None],
    *,
    simulated: bool,
    premises: Premises,
    folder: Path | None = None,
    on_round: Callable[[Round], None] = lambda result: None,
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
        crowd = Crowd(people, schedule.noise_on_run if detail_rounds > 0 else math.inf)
        learning = RouteLearning(compiled, config, crowd, premises, folder and folder / "basis.npz")
        for mean in rounds.history():
            learning.step(mean)
        while len(learning.rounds) < config.rounds:
            on_round(learning.step(rounds.run_round(grid, learning.parameters())))
        model = learning.model()
        report = privacy_report(rounds, config, premises.inherited, simulated=simulated)
        # A run can be published, so it holds what was read from files and not their paths.
        pathless = {"mode": model.profile.mode, "conditions": None, "start_from": ()}
        stored = config.model_copy(update=pathless)
        costs = model.costs_on(compiled)
        deliver(Run(stored, model, compiled, costs, learning.rounds, report, learning.noise()))

    return app
