"""Train the look-ahead network with one simulated device for each person in some tracks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trodden.config import Config
from trodden.federated.task import LOOKAHEAD
from trodden.io.files import as_path
from trodden.io.run_folder import check_destination
from trodden.lookahead.model import LookaheadModel
from trodden.lookahead.motion import Motion
from trodden.maps import Map, MapSource
from trodden.privacy.total import Totals
from trodden_client.personal.lookahead.gradient import lookahead_tasks
from trodden_server.lookahead.job import JOB
from trodden_sim.account import totals_of
from trodden_sim.lookahead.evaluation import LookaheadEvaluation, evaluate_motion
from trodden_sim.lookahead.people import motion_of
from trodden_sim.population import Tracks
from trodden_sim.runtime.engines import Engine, InProcess
from trodden_sim.runtime.simulated_job import SimulatedJob, rounds_table


@dataclass(frozen=True)
class LookaheadResult:
    """`model` can be published. `holdout` is exact, so it is never stored with the model."""

    model: LookaheadModel
    holdout: LookaheadEvaluation | None

    @property
    def rounds(self) -> pd.DataFrame:
        """A row for each round: the noised error and coverage, and the epsilon spent so far."""
        return rounds_table(self.model.rounds, self.model.privacy)

    @property
    def total(self) -> Totals | None:
        """As `Result.total`."""
        return totals_of(self.model.digest)


class LookaheadSimulation(SimulatedJob[LookaheadModel, Motion]):
    """The people of a simulation, read and checked but not yet trained on."""

    def __init__(
        self, roads: Map | MapSource, tracks: Tracks, config: Config, *, cache: Path | None = None
    ) -> None:
        super().__init__(JOB, lookahead_tasks, roads, tracks, config, cache, motion_of)

    def train(
        self,
        on_progress: Callable[[float], None] = lambda share: None,
        *,
        out: str | Path | None = None,
        engine: Engine = InProcess(),
    ) -> LookaheadResult:
        """As `Simulation.train`."""
        model, held_out = self.run(on_progress, out, engine)
        return LookaheadResult(model, evaluate_motion(model, held_out) if held_out else None)


def train_lookahead(
    roads: Map | MapSource,
    tracks: Tracks,
    config: Config = Config(),
    *,
    out: str | Path | None = None,
    engine: Engine = InProcess(),
) -> LookaheadResult:
    """Train the network for a map from a path or a table of tracks, and save it as `out`."""
    if out:
        check_destination(as_path(out, "out"), task=LOOKAHEAD)
    simulation = LookaheadSimulation(roads, tracks, config)
    simulation.warn_of_shortfall()
    return simulation.train(out=out, engine=engine)
