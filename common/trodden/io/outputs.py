"""The rule for every file that a user asks for: what it may replace, and who may read it.

An output may replace an empty file, or one that Trodden wrote as the same kind of output. With
`force` it may replace others, but never an input, nor what a run, a device or a server stores.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import BinaryIO

from trodden.errors import InputError, writing
from trodden.federated.task import TASKS
from trodden.io.files import PRIVATE, PUBLIC, replacing

HEAD_BYTES = 1000
REPORT = "report.html"
_PAGE = rb'<!doctype html>\n<html lang="en"><head>.*<link rel="icon" href="data:,"><title>'
_OF_A_RUN = {"privacy.json", "model.json", "map.npz", "costs.npz", "flows.npz"} | {
    task.manifest for task in TASKS.values()
}
# Files that show a folder to be a device's, a server's or a checkpoint.
_MARKS = "trodden-folder.txt", "ledger.sqlite", "operator.key", "accounts.sqlite"


class Kind(Enum):
    """Each is known by how its files begin, so those of earlier releases are known too."""

    ROUTES = (
        rb'\{"type":"FeatureCollection","attribution":"[^"]*OpenStreetMap contributors, ODbL"'
        rb'|<\?xml[^>]*>\s*<gpx version="1.1" creator="Trodden"'
    )
    MATRIX = rb'\{"type":"Matrix","attribution":|from,to,duration_s,distance_m\s'
    REPORT = _PAGE + rb"What roads cost by "
    PRIVACY_REPORT = _PAGE + rb"Privacy report<"
    TRIPS = _PAGE + rb"Trips<"
    TEST_TRIPS = _PAGE + rb"Test trips<"
    DAY = _PAGE + rb"A day<"
    FORECASTS = rb"time,lat,lon,ahead_lat,ahead_lon,along_m,across_m,bearing_deg,miss,is_anomaly\s"
    BRIDGES = rb"time,lat,lon,along_m,across_m,bearing_deg,gap_s\s"

    def begins(self, head: bytes) -> bool:
        """Whether a file's first `HEAD_BYTES` are of this kind."""
        return re.match(self.value, head) is not None


@dataclass(frozen=True)
class Output:
    """A file to write. Making one checks it, so that a command fails before it does its work.

    A `private` one shows where people went: it is for its owner alone, and stays out of every run
    but its `own_run`, which is no more private than it is.
    """

    path: Path
    kind: Kind | None  # None for what replaces nothing without `force`
    force: bool = False
    private: bool = False
    inputs: Sequence[Path | None] = ()
    own_run: Path | None = None

    def __post_init__(self) -> None:
        with writing(self.path):
            self._check()

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file appears whole when the block ends well, and otherwise not at all."""
        with writing(self.path):
            if self._is_stream:
                with self.path.open("wb") as stream:
                    yield stream
                return
            target, mode = self.path.resolve(), PRIVATE if self.private else PUBLIC
            target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(
                target, mode & target.stat().st_mode if target.exists() else mode
            ) as file:
                yield file
                self._check()

    def write(self, text: str) -> None:
        with self.open() as file:
            file.write(text.encode(errors="replace"))

    @property
    def _is_stream(self) -> bool:
        return self.path.is_char_device() or self.path.is_fifo()

    def _check(self) -> None:
        path, target = self.path, self.path.resolve()
        if self._is_stream:
            return
        is_in_own_run = bool(self.own_run and target.is_relative_to(self.own_run.resolve()))
        if self.private and not is_in_own_run:
            check_outside_runs(path)
        is_others_report = target.name == REPORT and not (
            is_in_own_run and self.kind is Kind.REPORT
        )
        if (target.name in _OF_A_RUN or is_others_report) and is_run(target.parent):
            raise InputError(f"{path} is one of a run's own files. Name another.")
        if not os.path.lexists(path):
            return
        inputs, head = [each.resolve() for each in self.inputs if each], b"A link to nothing"
        with suppress(FileNotFoundError), target.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if self.kind and self.kind.begins(head) and target not in inputs:
            return
        if is_stored(target):
            raise InputError(f"{path} belongs to a device or a server. Name another file.")
        if any(map(target.is_relative_to, inputs)):
            raise InputError(f"Writing {path} would overwrite an input. Name another file.")
        if head and not self.force:
            raise InputError(
                f"{path} already exists, and is left as it is. Name another file, or give --force "
                "to replace it."
            )


def is_run(folder: Path) -> bool:
    """Whether a folder holds the result of any task."""
    return _has(folder, "privacy.json")


def is_stored(path: Path) -> bool:
    """Whether a path is in the folder of a device, a server or a checkpoint."""
    return any(_has(folder, mark) for folder in path.resolve().parents for mark in _MARKS)


def check_outside_runs(path: Path) -> None:
    """A run can be published, so no track and nothing personal may be written into one."""
    if any(map(is_run, (path, *path.resolve().parents))):
        raise InputError(f"{path} would be personal, so it cannot be in a run. Name another.")


def _has(folder: Path, name: str) -> bool:
    return os.path.lexists(folder / name)
