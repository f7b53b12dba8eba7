"""Small files of settings and state: written whole or not at all, and read with a clear error."""

import hashlib
import os
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, BeforeValidator, ValidationError

from trodden.errors import InputError, describe_invalid


def _as_several(given: Any) -> Any:
    return (given,) if isinstance(given, str | Path) else given or ()


# A setting that takes one path or several.
Paths = Annotated[tuple[Path, ...], BeforeValidator(_as_several)]


def write_private(path: Path, data: bytes | memoryview) -> None:
    """Replace a file in one step, with mode 0600."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(descriptor, "wb") as draft:
            draft.write(data)
            draft.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    """The SHA-256 of a file of any size."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def source_digest(files: Iterable[Path]) -> str:
    """Part of a cache's key, so that a change to the code that fills the cache empties it."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


@contextmanager
def new_private_folder(folder: Path) -> Iterator[Path]:
    """A draft with mode 0700, which becomes the folder if all goes well. Nothing is overwritten."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(
                f"{folder} is not empty. Name a new folder; this one is left as it is."
            )
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".trodden-") as scratch:
            (draft := Path(scratch) / "draft").mkdir(mode=0o700)
            yield draft
            draft.replace(folder)
    except OSError as error:
        raise InputError(f"{folder} cannot be made: {error.strerror}.") from error


@contextmanager
def only_process(folder: Path) -> Iterator[None]:
    """Refuse to go on if another process is running from the folder."""
    try:
        lock = FileLock(folder / "run.lock", mode=0o600).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is running from {folder}. Stop it first.") from None
    with lock:
        yield


def read_bytes(path: Path, cure: str) -> bytes:
    """`cure` says what to do if the file is not there."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). {cure}") from error


def is_toml(name: str | Path) -> bool:
    """Whether a setting that is a word or a file names a file."""
    return str(name).lower().endswith(".toml")


def read_toml(path: Path, cure: str) -> dict[str, Any]:
    """The tables of a TOML file."""
    try:
        return tomllib.loads(read_bytes(path, cure).decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} cannot be read as a TOML file of settings: {error}") from error


def read_stored[Stored: BaseModel](path: Path, kind: type[Stored], cure: str) -> Stored:
    """A JSON or TOML file whose model has a `format` number."""
    try:
        if path.suffix == ".toml":
            return kind.model_validate(read_toml(path, cure))
        return kind.model_validate_json(read_bytes(path, cure))
    except ValidationError as error:
        if any(found["loc"] == ("format",) for found in error.errors()):
            raise InputError(
                f"{path} was written by a later Trodden. Upgrade to open it."
            ) from None
        fault = "has a wrong setting" if path.suffix == ".toml" else "is damaged"
        raise InputError(f"{path} {fault}: {describe_invalid(error)}.") from error


def check_outside_runs(path: Path) -> None:
    """A run can be published, so no track and nothing personal may be written into one."""
    if any((folder / "privacy.json").exists() for folder in (path, *path.resolve().parents)):
        raise InputError(f"{path} would be personal, so it cannot be in a run. Name another.")
