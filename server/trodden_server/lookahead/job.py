"""The server's side of training the look-ahead network."""

import logging
from pathlib import Path

from flwr.serverapp import Grid

from trodden.config import ROAD_COSTS_ONLY, Config
from trodden.federated.task import LOOKAHEAD
from trodden.lookahead import task
from trodden.lookahead.model import LookaheadModel
from trodden.lookahead.traffic import Traffic
from trodden_server.app import Job, Training
from trodden_server.lookahead.learning import LookaheadLearning
from trodden_server.lookahead.pretraining import Start, pretrain

_log = logging.getLogger(__name__)


def train(training: Training, grid: Grid) -> LookaheadModel:
    traffic = Traffic(training.map)
    start = _start(traffic, training.folder and training.folder / "start.npz")
    learner = LookaheadLearning(start, training.map.roads.profile, training.rounds.schedule.rounds)
    rounds = training.run(grid, learner)
    weights = start.weights, learner.weights
    return LookaheadModel(
        training.publishable_config, traffic, *weights, rounds, training.privacy()
    )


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


JOB = Job(
    LOOKAHEAD.name,
    train,
    lambda profile, public_inputs: task.LAYOUT.length,
    LookaheadModel.save,
    _without_road_settings,
)
