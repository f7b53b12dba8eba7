"""Train with one simulated device for each person in some tracks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trodden.arrays import Ints
from trodden.config import Config
from trodden.errors import InputError, expect
from trodden.io.files import as_path
from trodden.io.run_folder import check_destination
from trodden.maps import Map, MapSource
from trodden.run import Round, Run
from trodden_client.tracks.trips import Trips
from trodden_server.app import ROAD_COSTS
from trodden_sim.account import Totals, totals_of
from trodden_sim.evaluation.estimates import Evaluation, ends_in_held_out_area, evaluate_trips
from trodden_sim.population import Tracks, trips_of
from trodden_sim.runtime.engines import Engine, InProcess
from trodden_sim.runtime.shard import route_tasks
from trodden_sim.runtime.simulated_job import SimulatedJob, TooFewPeopleWarning, rounds_table

__all__ = ["Result", "Simulation", "TooFewPeopleWarning", "simulate"]


@dataclass(frozen=True)
class Result:
    """`run` can be published. `holdout` is exact, so it is never stored with the run."""

    run: Run
    holdout: Evaluation | None

    @property
    def rounds(self) -> pd.DataFrame:
        """A row for each round: the noised scores, and the epsilon spent so far."""
        return rounds_table(self.run.rounds, self.run.privacy)

    @property
    def total(self) -> Totals | None:
        """What this and this user's other simulations have spent on the same people."""
        return totals_of(self.run.digest)


class Simulation(SimulatedJob[Run, Round, Trips]):
    """The people of a simulation, read and checked but not yet trained on."""

    def __init__(
        self, roads: Map | MapSource, tracks: Tracks, config: Config, *, cache: Path | None = None
    ) -> None:
        super().__init__(ROAD_COSTS, route_tasks, roads, tracks, config, cache, trips_of)

    def train(
        self,
        on_progress: Callable[[float], None] = lambda share: None,
        *,
        out: str | Path | None = None,
        engine: Engine = InProcess(),
    ) -> Result:
        """Run the rounds. `on_progress` hears what share of them is done.

        With `out` the run is saved there, and one that was interrupted goes on from its checkpoint.
        """
        run, held_out = self._run(on_progress, out, engine)
        if not held_out:
            return Result(run, None)
        return Result(run, evaluate_trips(run, held_out, self._public_inputs.calendar))

    def _split(self, training: Ints, held_out: Ints) -> tuple[list[Trips], list[Trips]]:
        people, others = super()._split(training, held_out)
        if others and not any(trips.size for trips in others):
            raise InputError("The people held out have no usable trip. Hold out more of them.")
        if self.config.holdout_areas:
            people = [
                trips.take(np.flatnonzero(~ends_in_held_out_area(trips, self.config)))
                for trips in people
            ]
        return people, others


def simulate(
    roads: Map | MapSource,
    tracks: Tracks,
    config: Config = Config(),
    *,
    out: str | Path | None = None,
    engine: Engine = InProcess(),
) -> Result:
    """Learn costs for a map from a path or a table of tracks, and save the run as `out`."""
    expect(config, Config, "config", "a Config")
    if out:
        check_destination(as_path(out, "out"), config.start_from)
    simulation = Simulation(roads, tracks, config)
    simulation.warn_of_shortfall()
    return simulation.train(out=out, engine=engine)
