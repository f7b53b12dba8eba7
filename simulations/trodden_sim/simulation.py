"""Train with one simulated device for each person in some tracks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trodden.arrays import Ints
from trodden.config import Config
from trodden.errors import InputError, expect
from trodden.io.files import as_path
from trodden.io.run_folder import check_destination
from trodden.maps import Map, MapSource, open_map
from trodden.route_task import update_layout
from trodden.run import Run
from trodden_client.tracks.trips import Trips
from trodden_server.irl.job import JOB, train
from trodden_server.irl.optimiser import Optimiser
from trodden_server.irl.outer_loop import OwnMethod
from trodden_sim.evaluation.estimates import ends_in_held_out_area
from trodden_sim.population import Tracks, trips_of
from trodden_sim.result import Result
from trodden_sim.runtime.engines import Engine, InProcess
from trodden_sim.runtime.shard import own_cost_model, route_tasks
from trodden_sim.runtime.simulated_job import SimulatedJob, TooFewPeopleWarning

if TYPE_CHECKING:
    import torch

__all__ = ["Simulation", "TooFewPeopleWarning", "simulate"]


class Simulation(SimulatedJob[Run, Trips]):
    """The people of a simulation, read and checked but not yet trained on."""

    def __init__(
        self,
        roads: Map | MapSource,
        tracks: Tracks,
        config: Config,
        *,
        cache: Path | None = None,
        cost_model: torch.nn.Module | None = None,
        optimiser: Optimiser | None = None,
    ) -> None:
        job, self._module = JOB, cost_model
        if cost_model is not None or optimiser is not None:
            config = _for_own_method(config, optimiser)
            roads = roads if isinstance(roads, Map) else open_map(roads, config.mode)
            own = OwnMethod(own_cost_model(roads, cost_model), optimiser)
            job = replace(job, train=partial(train, own=own))
            if own.cost_model:
                length = update_layout(len(own.cost_model.start), 0).length
                job = replace(job, length=lambda profile, public_inputs: length)
        tasks = partial(route_tasks, module=cost_model)
        super().__init__(
            job, tasks, roads, tracks, config, cache, trips_of, runs_own_code=job is not JOB
        )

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
        run, held_out = self.run(on_progress, out, engine)
        return Result.of(run, held_out, self.calendar, self._module)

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
    cost_model: torch.nn.Module | None = None,
    optimiser: Optimiser | None = None,
) -> Result:
    """Learn costs for a map from a path or a table of tracks, and save the run as `out`."""
    expect(config, Config, "config", "a Config")
    if out:
        check_destination(as_path(out, "out"), config.start_from)
    simulation = Simulation(roads, tracks, config, cost_model=cost_model, optimiser=optimiser)
    simulation.warn_of_shortfall()
    return simulation.train(out=out, engine=engine)


def _for_own_method(config: Config, optimiser: object) -> Config:
    """Street terms, travel times, contexts and earlier cities all rest on the built-in parts."""
    expect(config, Config, "config", "a Config")
    expect(
        optimiser, (Optimiser, type(None)), "optimiser", "an object with `step(gradient, noise)`"
    )
    for name in ("timezone", "conditions", "start_from"):
        if getattr(config, name):
            raise InputError(f"The setting {name} cannot go with your own cost model or optimiser.")
    return config.model_copy(update={"streets": False, "times": False})
