"""The Flower `ServerApp` of any task, the same in a simulation and over a network."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from trodden.config import Config
from trodden.maps import Map
from trodden.privacy.report import PrivacyReport
from trodden.roads.profile import Profile
from trodden_server.federated.privacy_report import privacy_report
from trodden_server.federated.rounds import PrivateRounds
from trodden_server.federated.strategy import Learner, Outcome, PrivateStrategy
from trodden_server.irl.public_inputs import PublicInputs


@dataclass(frozen=True)
class Training:
    """What a job is given. With a `folder` and accounts on disk, a stopped run goes on."""

    map: Map
    config: Config
    rounds: PrivateRounds
    public_inputs: PublicInputs
    folder: Path | None = None
    on_round: Callable[[Any], None] = lambda outcome: None
    simulated: bool = field(kw_only=True)

    def run[Said: Outcome](self, grid: Grid, learner: Learner[Said]) -> list[Said]:
        """All the rounds."""
        return PrivateStrategy(self.rounds, learner, self.on_round).run(grid, self.config.rounds)

    def privacy(self) -> PrivacyReport:
        """Of the rounds so far."""
        inherited = self.public_inputs.inherited
        return privacy_report(self.rounds, self.config, inherited, simulated=self.simulated)

    @property
    def publishable_config(self) -> Config:
        """A result can be published, so it holds what was read from files and not their paths."""
        public = {"mode": self.map.roads.profile.mode, "conditions": None, "start_from": ()}
        return self.config.model_copy(update=public)


@dataclass(frozen=True)
class Job[Trained]:
    """The server's side of a task: all that a simulation or a deployment needs to know of it."""

    task: str
    train: Callable[[Training, Grid], Trained]
    length: Callable[[Profile, PublicInputs], int]
    save: Callable[[Trained, Path], None]
    settings: Callable[[Config], Config] = lambda config: config  # Those that apply

    def run(self, training: Training, grid: Grid, context: Context) -> Trained:
        """As a Flower app, on whatever grid it is given."""
        app, results = ServerApp(), list[Trained]()
        app.main()(lambda grid, context: results.append(self.train(training, grid)))
        app(grid, context)
        return results[0]
