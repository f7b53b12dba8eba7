"""The job of training the look-ahead network, the same in a simulation and over a network."""

import logging
from collections.abc import Callable
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from trodden.config import ROAD_COSTS_ONLY, Config
from trodden.lookahead import task
from trodden.lookahead.model import LookaheadModel, Progress
from trodden.lookahead.traffic import Traffic
from trodden.maps import Map
from trodden_server.app import Job, publishable
from trodden_server.federated.privacy_report import privacy_report
from trodden_server.federated.rounds import PrivateRounds
from trodden_server.federated.strategy import PrivateStrategy
from trodden_server.irl.public_inputs import PublicInputs
from trodden_server.lookahead.learning import LookaheadLearning
from trodden_server.lookahead.pretraining import Start, pretrain

_log = logging.getLogger(__name__)


def lookahead_app(
    compiled: Map,
    config: Config,
    rounds: PrivateRounds,
    deliver: Callable[[LookaheadModel], None],
    *,
    simulated: bool,
    public_inputs: PublicInputs,
    folder: Path | None = None,
    on_round: Callable[[Progress], None] = lambda result: None,
) -> ServerApp:
    """As `server_app`. It builds on no earlier run, so it has no use for the premises."""
    app = ServerApp()

    @app.main()
    def train(grid: Grid, context: Context) -> None:
        traffic, profile = Traffic(compiled), compiled.roads.profile
        start = _start(traffic, folder and folder / "start.npz")
        learning = LookaheadLearning(start, profile, rounds.schedule.rounds)
        results = PrivateStrategy(rounds, learning, on_round).run(grid, config.rounds)
        report = privacy_report(rounds, config, simulated=simulated)
        weights = start.weights, learning.weights
        deliver(LookaheadModel(publishable(config, profile), traffic, *weights, results, report))

    return app


def _start(traffic: Traffic, file: Path | None) -> Start:
    """Kept with the accounts, whose sums mean nothing along any other directions."""
    if file and file.exists():
        return Start.load(file)
    start = pretrain(traffic)
    if file:
        start.save(file)
    return start


def _without_road_settings(config: Config) -> Config:
    unused = [name for name in ROAD_COSTS_ONLY if getattr(config, name) != getattr(Config(), name)]
    if unused:
        _log.warning("Look-ahead does not use these settings: %s.", ", ".join(unused))
    return Config(**config.model_dump(exclude=set(ROAD_COSTS_ONLY), exclude_unset=True))


LOOKAHEAD = Job[LookaheadModel, Progress](
    task=task.NAME,
    settings=_without_road_settings,
    length=lambda profile, public_inputs: task.LENGTH,
    app=lookahead_app,
    save=LookaheadModel.save,
)
