"""Small files of settings and state: written whole or not at all, and read with a clear error."""

import hashlib
import os
import secrets
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from pydantic import BaseModel, BeforeValidator, ValidationError

from trodden.errors import InputError, describe_invalid, expect, writing

PRIVATE, PUBLIC = 0o600, 0o666


def _as_several(given: Any) -> Any:
    return (given,) if isinstance(given, str | Path) else given or ()


# A setting that takes one path or several.
Paths = Annotated[tuple[Path, ...], BeforeValidator(_as_several)]


def as_path(value: str | os.PathLike[str], name: str) -> Path:
    """The argument `name`, which a caller gave as a path."""
    expect(value, (str, os.PathLike), name, "a path")
    return Path(value)


@contextmanager
def replacing(path: Path, mode: int) -> Iterator[BinaryIO]:
    """A hidden draft, which takes the file's place in one step if the block ends well."""
    draft = path.with_name(f".draft-{secrets.token_hex(8)}")
    with writing(path):
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_private(path: Path, data: bytes | memoryview) -> None:
    """Replace a file in one step, with mode 0600."""
    with replacing(path, PRIVATE) as file:
        file.write(data)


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
def drafting(folder: Path, *, private: bool) -> Iterator[Path]:
    """A hidden draft of a folder's files, which appear only if the block ends well.

    A new folder appears in one step. In one that exists they appear one by one, each whole.
    """
    with writing(folder):
        folder = folder.resolve()
        beside = folder if folder.exists() else folder.parent
        beside.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=beside, prefix=".trodden-") as scratch:
            (draft := Path(scratch) / "draft").mkdir(mode=0o700 if private else 0o777)
            yield draft
            for file in draft.iterdir() if private else ():
                file.chmod(0o700 if file.is_dir() else PRIVATE)
            if beside != folder:
                draft.rename(folder)
                return
            for file in list(draft.iterdir()):
                file.replace(folder / file.name)


@contextmanager
def new_folder(folder: Path, *, private: bool) -> Iterator[Path]:
    """As `drafting`, for a folder that must be empty if it exists."""
    with writing(folder):
        if folder.exists() and any(folder.iterdir()):
            raise InputError(
                f"{folder} is not empty. Name a new folder; this one is left as it is."
            )
        if private and folder.exists():
            folder.chmod(0o700)
    with drafting(folder, private=private) as draft:
        yield draft


@contextmanager
def only_process(folder: Path) -> Iterator[None]:
    """Refuse to go on if another process is running from the folder."""
    from filelock import FileLock, Timeout  # Routing starts sooner without it.

    with writing(folder):
        try:
            lock = FileLock(folder / "run.lock", mode=0o600).acquire(timeout=0.2)
        except Timeout:
            raise InputError(f"Another process is running from {folder}. Stop it first.") from None
    with lock:
        yield


def is_running_from(folder: Path) -> bool:
    """Whether a process is in `only_process`, which waits long enough for this look to end."""
    from filelock import FileLock, Timeout

    with writing(folder):
        try:
            with FileLock(folder / "run.lock", mode=0o600, timeout=0):
                return False
        except Timeout:
            return True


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
