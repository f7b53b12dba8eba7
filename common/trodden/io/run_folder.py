"""The folder of any task's result: saved whole, and with its files tied to its guarantee."""

import hashlib
import itertools
import json
import logging
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from trodden.config import Config
from trodden.errors import InputError, writing
from trodden.federated.task import ROAD_COSTS, TASKS, Task
from trodden.io.files import read_stored
from trodden.io.outputs import is_run
from trodden.privacy.report import PrivacyReport

_log = logging.getLogger(__name__)


def task_of(folder: Path) -> Task | None:
    """The task whose result a folder holds, if any."""
    if not is_run(folder):
        return None
    return next((task for task in TASKS.values() if (folder / task.manifest).exists()), ROAD_COSTS)


def check_holds(folder: Path, task: Task) -> None:
    """Refuse another task's result."""
    if (there := task_of(folder)) and there != task:
        raise InputError(
            f"{folder} holds {there.learns}, not {task.learns}. Give the folder that "
            f"`{task.trained_by}` wrote with --out."
        )


def write_json(path: Path, part: BaseModel) -> None:
    path.write_text(part.model_dump_json(indent=2), "utf-8")


def digests_of(draft: Path) -> dict[str, str]:
    """For the manifest, which is written last."""
    return {file.name: _digest(file) for file in sorted(draft.iterdir())}


def read_guarantee(folder: Path, config: Config, digests: Mapping[str, str]) -> PrivacyReport:
    """The privacy facts, once the other files have been read and if they belong to the manifest."""
    privacy = read_stored(folder / "privacy.json", PrivacyReport, "Restore it.")
    for file in sorted(folder.iterdir()):
        if file.name in digests and _digest(file) != digests[file.name]:
            raise foreign(file)
    if privacy.private and not (config.privacy and config.seed is None):
        raise foreign(folder / "privacy.json")
    return privacy


def foreign(file: Path) -> InputError:
    """For a file that is sound, but is not the one that was saved with those beside it."""
    return InputError(
        f"{file} was changed, or is from another run than the files beside it, so no guarantee "
        "holds for them. Restore the whole folder."
    )


@contextmanager
def saving(folder: Path, privacy: PrivacyReport, task: Task) -> Iterator[Path]:
    """A draft with `privacy.json` in it, which becomes the folder if the block ends well."""
    folder = folder.resolve()
    check_destination(folder, task=task)
    with (
        writing(folder),
        tempfile.TemporaryDirectory(dir=folder.parent, prefix=".trodden-") as scratch,
    ):
        draft = Path(scratch) / "run"
        # A model that is not private is kept from the machine's other users, as tracks are.
        draft.mkdir(mode=0o777 if privacy.private else 0o700)
        write_json(draft / "privacy.json", privacy)
        yield draft
        if task_of(folder):
            _log.warning("The run that was in %s is now in %s.", folder, _move_aside(folder))
        draft.replace(folder)


def check_destination(
    folder: Path, earlier_runs: Iterable[Path] = (), *, task: Task = ROAD_COSTS
) -> None:
    """Fail now, and not after training, if a task's result could not be saved there."""
    with writing(folder):
        if (there := task_of(folder)) and there != task:
            raise InputError(
                f"{folder} holds {there.learns}, and is left as it is. Name another folder for "
                f"{task.learns}."
            )
        if any(folder.resolve().is_relative_to(run.resolve()) for run in earlier_runs):
            raise InputError(
                f"{folder} is a run to start from, which stays as it is. Name another."
            )
        if any(map(is_run, folder.resolve().parents)):
            raise InputError(
                f"{folder} would be published with the run that it is in. Name another."
            )
        if folder.resolve() in (Path.cwd(), *Path.cwd().parents):
            raise InputError(f"{folder} holds the working folder. Name a new folder for the run.")
        if folder.exists() and any(folder.iterdir()) and not is_run(folder):
            raise InputError(f"{folder} holds files that are not a run. Name a new folder.")
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder.resolve().parent, buffering=0) as probe:
            probe.write(b"Is there room?")


def _digest(file: Path) -> str:
    """Of what it holds, however it is laid out. An archive's checksums spare reading all of it."""
    if file.suffix == ".json":
        facts = json.dumps(json.loads(file.read_bytes()), sort_keys=True)
    else:
        with zipfile.ZipFile(file) as archive:
            facts = ascii(sorted((each.filename, each.CRC) for each in archive.infolist()))
    return hashlib.sha256(facts.encode()).hexdigest()


def _move_aside(folder: Path) -> Path:
    names = (folder.with_name(f"{folder.name}.earlier-{number}") for number in itertools.count(1))
    return folder.rename(next(name for name in names if not name.exists()))
