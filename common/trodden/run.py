"""A RUN: the result of training, and the folder that stores it. Opening one loads no torch."""

import itertools
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from trodden import route_task
from trodden.archives import read_arrays
from trodden.config import Config
from trodden.costs.learned import Model
from trodden.costs.preferences import Preferences, describe
from trodden.costs.values import Costs
from trodden.errors import InputError
from trodden.files import read_stored
from trodden.lookahead import task as lookahead_task
from trodden.maps import Map, MapSource, open_map
from trodden.planner import Planner
from trodden.privacy.report import PrivacyReport
from trodden.roads.layers import Layers

REPORT = "report.html"
LOOKAHEAD_MANIFEST = "lookahead.json"
_HOLDS = {route_task.NAME: "road costs", lookahead_task.NAME: "a look-ahead model"}

_log = logging.getLogger(__name__)


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Round(_Stored):
    """What one round's noised sum said. The scores are None where the round yielded nothing."""

    round: int
    outer_loop: int
    devices: int
    starting_score: float | None
    score: float | None
    gain_noise: float | None  # The deviation that noise gives `score - starting_score`


class Gain(NamedTuple):
    """What learning added to the mean mirror score, and the deviation that noise gives that."""

    value: float
    noise: float


class _Manifest(_Stored):
    format: Literal[1] = 1
    config: Config
    rounds: list[Round]
    noise: dict[str, float] = {}


@dataclass(frozen=True)
class Run:
    """All of it is public, or derived from tracks only through the noised sums."""

    config: Config
    model: Model
    map: Map
    costs_by_context: list[Costs]
    rounds: list[Round]
    privacy: PrivacyReport
    # The deviation that noise gives each preference: in the log factor of `edge.NAME` and of a
    # typical street's own term (`streets`), and in the seconds of `turn.NAME`.
    noise: dict[str, float] = field(default_factory=dict)

    @property
    def costs(self) -> Costs:
        """The plain costs, for an unknown time and no condition."""
        return self.costs_by_context[0]

    @cached_property
    def planner(self) -> Planner:
        """Routes under the learned costs, on the run's own map."""
        return Planner(self.map, self.costs_by_context, self.model.contexts)

    @property
    def preferences(self) -> Preferences:
        """What was learned, in a person's terms."""
        return describe(self.map.roads, self.costs)

    def on(self, source: MapSource, layers: Layers = Layers()) -> Self:
        """The same run on another or a newer map with the same layers."""
        profile = self.model.profile
        if not layers.elevation and any(each.slope for each in profile.edge_features.values()):
            raise InputError("The run learned about hills. Give the new map's --elevation too.")
        compiled = open_map(source, profile, layers)
        return replace(self, map=compiled, costs_by_context=self.model.costs_on(compiled))

    def planner_on(self, source: MapSource, layers: Layers = Layers()) -> Planner:
        """Routes under the learned weights, on another or a newer map with the same layers."""
        return self.on(source, layers).planner

    def gain(self) -> Gain | None:
        """Over the last third of the rounds that gave a sum; None if none did."""
        gains = [
            Gain(each.score - each.starting_score, each.gain_noise or 0.0)
            for each in self.rounds
            if each.score is not None and each.starting_score is not None
        ]
        if not gains:
            return None
        values, noises = np.array(last_third(gains)).T
        return Gain(float(values.mean()), float(np.linalg.norm(noises) / len(noises)))

    def save(self, folder: str | Path) -> None:
        """Write the folder whole or not at all. An earlier run there is moved aside."""
        with saving(Path(folder), self.privacy, route_task.NAME) as draft:
            manifest = _Manifest(config=self.config, rounds=self.rounds, noise=self.noise)
            for name, part in (("run", manifest), ("model", self.model)):
                (draft / f"{name}.json").write_text(part.model_dump_json(indent=2), "utf-8")
            self.map.save(draft / "map.npz")
            edge_s, turn_s = zip(*self.costs_by_context, strict=True)
            np.savez(draft / "costs.npz", edge_s=edge_s, turn_s=turn_s)

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Read what `save` wrote."""
        folder = Path(folder)
        manifest = _read(folder, "run.json", _Manifest)
        model, compiled = read_model(folder), Map.load(folder / "map.npz")
        costs = _read_costs(folder / "costs.npz", compiled, len(model.contexts.mixing))
        facts = manifest.rounds, read_privacy(folder), manifest.noise
        return cls(manifest.config, model, compiled, costs, *facts)


def last_third[Item](items: list[Item]) -> list[Item]:
    """The rounds that a result is averaged over."""
    return items[len(items) * 2 // 3 :]


def read_model(folder: str | Path) -> Model:
    """What a run learned, without its map."""
    return _read(Path(folder), "model.json", Model)


def read_privacy(folder: str | Path) -> PrivacyReport:
    """A run's privacy facts, without its map."""
    return _read(Path(folder), "privacy.json", PrivacyReport)


def stored_files(folder: Path) -> list[Path]:
    """The files of a run that could not be made again."""
    return [file for file in folder.iterdir() if file.suffix in (".json", ".npz")]


def task_of(folder: Path) -> str | None:
    """The task whose result a folder holds, if any."""
    # Unlike Path's, this `exists` is False for a folder that cannot be read.
    if not os.path.exists(folder / "privacy.json"):  # noqa: PTH110
        return None
    return lookahead_task.NAME if (folder / LOOKAHEAD_MANIFEST).exists() else route_task.NAME


@contextmanager
def saving(folder: Path, privacy: PrivacyReport, task: str) -> Iterator[Path]:
    """A draft with `privacy.json` in it, which becomes the folder if the block ends well."""
    folder = folder.resolve()
    check_destination(folder, task=task)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".trodden-") as scratch:
        draft = Path(scratch) / "run"
        # A model that is not private is kept from the machine's other users, as tracks are.
        draft.mkdir(mode=0o777 if privacy.private else 0o700)
        (draft / "privacy.json").write_text(privacy.model_dump_json(indent=2), "utf-8")
        yield draft
        if task_of(folder):
            _log.warning("The run that was in %s is now in %s.", folder, _move_aside(folder))
        draft.replace(folder)


def check_destination(
    folder: Path, earlier_runs: Iterable[Path] = (), *, task: str = route_task.NAME
) -> None:
    """Fail now, and not after training, if a task's result could not be saved there."""
    try:
        if (there := task_of(folder)) and there != task:
            raise InputError(
                f"{folder} holds {_HOLDS[there]}, and is left as it is. Name another folder for "
                f"{_HOLDS[task]}."
            )
        if any(folder.resolve().is_relative_to(run.resolve()) for run in earlier_runs):
            raise InputError(
                f"{folder} is a run to start from, which stays as it is. Name another."
            )
        if folder.resolve() in (Path.cwd(), *Path.cwd().parents):
            raise InputError(f"{folder} holds the working folder. Name a new folder for the run.")
        if folder.exists() and any(folder.iterdir()) and not (folder / "privacy.json").exists():
            raise InputError(f"{folder} holds files that are not a run. Name a new folder.")
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryDirectory(dir=folder.resolve().parent).cleanup()
    except OSError as error:
        raise InputError(f"A run cannot be saved as {folder}: {error.strerror}.") from error


def _move_aside(folder: Path) -> Path:
    names = (folder.with_name(f"{folder.name}.earlier-{number}") for number in itertools.count(1))
    return folder.rename(next(name for name in names if not name.exists()))


def _read[Part: BaseModel](folder: Path, name: str, kind: type[Part]) -> Part:
    if kind is not PrivacyReport and task_of(folder) == lookahead_task.NAME:
        raise InputError(
            f"{folder} holds a look-ahead model, not road costs. Use it with `trodden lookahead`."
        )
    cure = f"{folder} is not a whole run. Give the folder that training wrote with --out."
    return read_stored(folder / name, kind, cure)


def _read_costs(path: Path, compiled: Map, contexts: int) -> list[Costs]:
    archive = read_arrays(path)
    costs = [archive.get(name, np.zeros(0)) for name in Costs._fields]
    roads = compiled.roads
    shapes = [(contexts, len(roads.edges.time_s)), (contexts, len(roads.turns.to_edge))]
    if [cost.shape for cost in costs] != shapes or not all((cost >= 0).all() for cost in costs):
        raise InputError(f"{path} does not hold costs for the map beside it. Restore it.")
    return list(map(Costs, *costs, strict=True))
