"""A researcher's own task, run through the same ledger, clip, noise and strategy as road costs."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from flwr.serverapp import Grid
from numpy.typing import ArrayLike

from trodden.arrays import Floats
from trodden.config import Config
from trodden.errors import InputError, expect
from trodden.maps import Map, MapSource
from trodden.privacy.report import PrivacyReport
from trodden.privacy.total import Totals
from trodden_client.tracks.fixes import Fixes
from trodden_server.app import Job, Training
from trodden_server.federated.rounds import Mean
from trodden_sim.account import totals_of
from trodden_sim.population import Tracks
from trodden_sim.runtime.engines import InProcess
from trodden_sim.runtime.simulated_job import SimulatedJob

NAME = "own_task"


@runtime_checkable
class OwnTask(Protocol):
    """The guarantee holds if `update` has no effect but what it returns."""

    @property
    def start(self) -> ArrayLike: ...

    def update(self, fixes: Fixes, weights: Floats) -> ArrayLike:
        """On a device: a vector as long as the weights. Any length above 1 is clipped away."""

    def step(self, weights: Floats, mean: Floats, noise: float) -> ArrayLike:
        """On the server: the next weights, given the mean update and its noise's deviation."""


@dataclass(frozen=True)
class TaskResult:
    """`history` has a row for each round: the weights after it."""

    history: Floats
    privacy: PrivacyReport
    digest: str  # Of the noised means

    @property
    def weights(self) -> Floats:
        return np.asarray(self.history[-1])

    @property
    def total(self) -> Totals | None:
        """What this and this user's other simulations have spent on the same people."""
        return totals_of(self.digest)


class _Outcome(NamedTuple):
    round: int
    devices: int


def _vector(values: ArrayLike, length: int, source: str) -> Floats:
    vector = np.array(values, np.float64)
    if vector.shape != (length,) or not length or not np.isfinite(vector).all():
        raise InputError(f"A task's {source} must be one row of {length or 'some'} finite numbers.")
    return vector


class _Learner:
    """A real device hides a failure of its task. Here the first one ends the run, to be mended."""

    def __init__(self, task: OwnTask) -> None:
        self.task, self.length = task, int(np.size(task.start))
        self.history = [_vector(task.start, self.length, "start")]
        self.failures: list[Exception] = []
        self.sums = hashlib.sha256()

    def parameters(self) -> bytes:
        return self.history[-1].tobytes()

    def step(self, mean: Mean | None) -> _Outcome:
        if self.failures:
            raise self.failures[0]
        weights = self.history[-1]
        if mean:
            self.sums.update(mean.vector.tobytes())
            stepped = self.task.step(weights.copy(), mean.vector, mean.noise)
            weights = _vector(stepped, self.length, "step")
        self.history.append(weights)
        return _Outcome(len(self.history) - 2, mean.devices if mean else 0)


@dataclass(frozen=True)
class _OnDevice:
    learner: _Learner
    fixes: Fixes
    name = NAME

    def check(self, parameters: bytes) -> int:
        return self.learner.length

    def update(self, parameters: bytes) -> Floats:
        try:
            update = self.learner.task.update(self.fixes, np.frombuffer(parameters).copy())
            return _vector(update, self.learner.length, "update")
        except Exception as error:
            self.learner.failures.append(error)
            return np.zeros(self.learner.length)


def _with_everyone(config: Config) -> Config:
    return config.model_copy(update={"holdout": 0.0})


def simulate_task(
    task: OwnTask, roads: Map | MapSource, tracks: Tracks, config: Config = Config()
) -> TaskResult:
    """Run a task's rounds in this process, with one simulated device for each person."""
    expect(task, OwnTask, "task", "an object with `start`, `update` and `step`")
    learner = _Learner(task)

    def on_devices(compiled: Map, people: Sequence[Fixes]) -> list[_OnDevice]:
        return [_OnDevice(learner, fixes) for fixes in people]

    def train(training: Training, grid: Grid) -> TaskResult:
        training.run(grid, learner)
        history, digest = np.array(learner.history[1:]), learner.sums.hexdigest()[:16]
        return TaskResult(history, training.privacy(), digest)

    job = Job(NAME, train, lambda *_: learner.length, save=lambda *_: None, settings=_with_everyone)
    simulation = SimulatedJob(
        job,
        on_devices,
        roads,
        tracks,
        config,
        None,
        lambda people, *_: [*people.values()],
        runs_own_code=True,
    )
    simulation.warn_of_shortfall()
    return simulation.run(lambda share: None, None, InProcess())[0]
