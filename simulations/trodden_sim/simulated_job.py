"""Any job's rounds, with one simulated device for each person."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from flwr.app import Message
from pydantic import BaseModel

from trodden.config import Config
from trodden.errors import InputError
from trodden.maps import Map, MapSource, open_map
from trodden.messages import Stage
from trodden.privacy.report import PrivacyReport
from trodden.privacy.schedule import plan_schedule
from trodden.privacy.shortfall import find_shortfall
from trodden.roads.profile import load_profile
from trodden.run import check_destination
from trodden_server.app import Job, Outcome
from trodden_server.premises import read_premises
from trodden_sim.checkpoint import Checkpoint, digest_inputs, open_checkpoint
from trodden_sim.engines import Engine
from trodden_sim.federation import Operator
from trodden_sim.shard import TaskMaker

_WITH_VECTORS = {stage.message_type for stage in Stage if stage.carries_vector}


class TooFewPeopleWarning(UserWarning):
    """The noise will drown most of what these people could teach."""


class SimulatedJob[Trained, Said: Outcome, Person: Iterable[Any]]:
    """A job and its people, read and checked but not yet trained on. A person is some arrays."""

    def __init__(
        self,
        job: Job[Trained, Said],
        make_tasks: TaskMaker,
        roads: Map | MapSource,
        config: Config,
        read: Callable[[Map], list[Person]],
    ) -> None:
        self._job, self._make_tasks = job, make_tasks
        self.config = config = job.settings(config)
        self.map = roads if isinstance(roads, Map) else open_map(roads, config.mode)
        profile = self.map.roads.profile
        if "mode" in config.model_fields_set and load_profile(config.mode).mode != profile.mode:
            raise InputError(f"The map was opened for mode {profile.mode}, not {config.mode}.")
        self._premises = read_premises(config, profile)
        self._people = people = read(self.map)
        self._held = held = round(config.holdout * len(people))
        if config.holdout and not 0 < held < len(people):
            raise InputError(
                f"A holdout of {config.holdout:g} of {len(people)} people leaves none on one side."
            )
        self._length = job.length(profile, self._premises)
        self.shortfall = find_shortfall(config, len(people) - held, self._length)

    def warn_of_shortfall(self) -> None:
        """For whoever called the caller. It is an error if the people cannot train at all."""
        if shortfall := self.shortfall:
            cure = ", ".join(f"{name}={value!r}" for name, value in shortfall.cure.items())
            advice = f"{shortfall} A Config with {cure} would work."
            if not shortfall.can_train:
                raise InputError(advice)
            warnings.warn(advice, TooFewPeopleWarning, stacklevel=3)

    def _run(
        self, on_progress: Callable[[float], None], out: str | Path | None, engine: Engine
    ) -> tuple[Trained, list[Person]]:
        """The result, saved as `out` if that is given, and the people who were held out."""
        if not out:
            return self._rounds(Checkpoint.in_memory(), engine, on_progress)
        check_destination(Path(out), self.config.start_from, task=self._job.task)
        inputs = digest_inputs(self.map.roads, self._people, self.config, self._premises)
        with open_checkpoint(Path(out), inputs) as checkpoint:
            trained, held_out = self._rounds(checkpoint, engine, on_progress)
            self._job.save(trained, Path(out))
        return trained, held_out

    def _rounds(
        self, checkpoint: Checkpoint, engine: Engine, on_progress: Callable[[float], None]
    ) -> tuple[Trained, list[Person]]:
        config, results = self.config, list[Trained]()
        people, held_out = self._split(checkpoint.split if config.seed is None else config.seed)
        schedule = plan_schedule(config, len(people), self._length)
        operator = Operator(self._job.task, config, schedule, checkpoint.accounts, self._make_tasks)

        def note(message: Message, share: float) -> None:
            if message.metadata.message_type in _WITH_VECTORS:
                on_progress((int(message.metadata.group_id) + share) / config.rounds)

        app = self._job.app(
            self.map,
            config,
            operator.rounds,
            results.append,
            simulated=True,
            premises=self._premises,
            folder=checkpoint.folder,
        )
        with engine.grid(operator, self.map, people, note) as grid:
            app(grid, grid.context())
        return results[0], held_out

    def _split(self, seed: int) -> tuple[list[Person], list[Person]]:
        """Those who train, and those who are held out."""
        order = np.random.default_rng(seed).permutation(len(self._people))
        held_out, people = (
            [self._people[person] for person in np.sort(side)]
            for side in np.split(order, [self._held])
        )
        return people, held_out


def rounds_table(rounds: Sequence[BaseModel], privacy: PrivacyReport) -> pd.DataFrame:
    """A row for each round: what its noised sum said, and the epsilon spent so far."""
    pairs = zip(rounds, privacy.rounds, strict=True)
    rows = [each.model_dump() | {"epsilon": spend.epsilon} for each, spend in pairs]
    return pd.DataFrame(rows).set_index("round")
