"""Train with one simulated device for each person in some tracks."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from flwr.app import Message

from trodden import route_task
from trodden.config import Config
from trodden.errors import InputError
from trodden.maps import Map, MapSource, open_map
from trodden.messages import Stage
from trodden.privacy.schedule import plan_schedule
from trodden.privacy.shortfall import find_shortfall
from trodden.roads.profile import load_profile
from trodden.run import Run, check_destination
from trodden_client.tracks.trips import Trips
from trodden_server.app import server_app
from trodden_server.premises import read_premises
from trodden_server.report import save_with_report
from trodden_sim.checkpoint import Checkpoint, digest_inputs, open_checkpoint
from trodden_sim.engines import Engine, InProcess
from trodden_sim.evaluation import Evaluation, ends_in_held_out_area, evaluate_trips
from trodden_sim.federation import Operator
from trodden_sim.population import Tracks, read_trips

_WITH_VECTORS = {stage.message_type for stage in Stage if stage.carries_vector}


class TooFewPeopleWarning(UserWarning):
    """The noise will drown most of what these people could teach."""


@dataclass(frozen=True)
class Result:
    """`run` can be published. `holdout` is exact, so it is never stored with the run."""

    run: Run
    holdout: Evaluation | None

    @property
    def rounds(self) -> pd.DataFrame:
        """A row for each round: the noised scores, and the epsilon spent so far."""
        rounds = zip(self.run.rounds, self.run.privacy.rounds, strict=True)
        rows = [each.model_dump() | {"epsilon": spend.epsilon} for each, spend in rounds]
        return pd.DataFrame(rows).set_index("round")


class Simulation:
    """The people of a simulation, read and checked but not yet trained on."""

    def __init__(
        self, roads: "Map | MapSource", tracks: Tracks, config: Config, *, cache: Path | None = None
    ) -> None:
        self.config = config
        self.map = roads if isinstance(roads, Map) else open_map(roads, config.mode)
        mode = self.map.roads.profile.mode
        if "mode" in config.model_fields_set and load_profile(config.mode).mode != mode:
            raise InputError(f"The map was opened for mode {mode}, not {config.mode}.")
        self._premises = read_premises(config, self.map.roads.profile)
        self._people = people = read_trips(tracks, self.map.roads, config, cache=cache)
        self._held = held = round(config.holdout * len(people))
        if config.holdout and not 0 < held < len(people):
            raise InputError(
                f"A holdout of {config.holdout:g} of {len(people)} people leaves none on one side."
            )
        contexts = self._premises.calendar.contexts
        self._length = route_task.vector_length(self.map.roads.profile, contexts)
        self.shortfall = find_shortfall(config, len(people) - held, self._length)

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
        if not out:
            return self._train(Checkpoint.in_memory(), engine, on_progress)
        check_destination(Path(out), self.config.start_from)
        inputs = digest_inputs(self.map.roads, self._people, self.config, self._premises)
        with open_checkpoint(Path(out), inputs) as checkpoint:
            result = self._train(checkpoint, engine, on_progress)
            save_with_report(result.run, out)
        return result

    def _train(
        self, checkpoint: Checkpoint, engine: Engine, on_progress: Callable[[float], None]
    ) -> Result:
        config, runs = self.config, list[Run]()
        people, held_out = self._split(checkpoint.split if config.seed is None else config.seed)
        schedule = plan_schedule(config, len(people), self._length)
        operator = Operator(route_task.NAME, config, schedule, checkpoint.accounts)

        def note(message: Message, share: float) -> None:
            if message.metadata.message_type in _WITH_VECTORS:
                on_progress((int(message.metadata.group_id) + share) / config.rounds)

        app = server_app(
            self.map,
            config,
            operator.rounds,
            runs.append,
            simulated=True,
            premises=self._premises,
            folder=checkpoint.folder,
        )
        with engine.grid(operator, self.map, people, note) as grid:
            app(grid, grid.context())
        if not held_out:
            return Result(runs[0], None)
        return Result(runs[0], evaluate_trips(runs[0], held_out, self._premises.calendar))

    def _split(self, seed: int) -> tuple[list[Trips], list[Trips]]:
        """The trips of those who train, and of those who are held out."""
        order = np.random.default_rng(seed).permutation(len(self._people))
        held_out, people = (
            [self._people[person] for person in np.sort(side)]
            for side in np.split(order, [self._held])
        )
        if held_out and not any(trips.size for trips in held_out):
            raise InputError("The people held out have no usable trip. Hold out more of them.")
        if self.config.holdout_areas:
            people = [
                trips.take(np.flatnonzero(~ends_in_held_out_area(trips, self.config)))
                for trips in people
            ]
        return people, held_out


def simulate(
    roads: "Map | MapSource",
    tracks: Tracks,
    config: Config = Config(),
    *,
    out: str | Path | None = None,
    engine: Engine = InProcess(),
) -> Result:
    """Learn costs for a map from a path or a table of tracks, and save the run as `out`."""
    if out:
        check_destination(Path(out), config.start_from)
    simulation = Simulation(roads, tracks, config)
    if shortfall := simulation.shortfall:
        cure = ", ".join(f"{name}={value!r}" for name, value in shortfall.cure.items())
        advice = f"{shortfall} A Config with {cure} would work."
        if not shortfall.can_train:
            raise InputError(advice)
        warnings.warn(advice, TooFewPeopleWarning, stacklevel=2)
    return simulation.train(out=out, engine=engine)
