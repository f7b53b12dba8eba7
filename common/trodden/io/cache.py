"""Files that only save time: each is made by one process, and a full disk stops no job."""

import logging
import os
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import platformdirs

from trodden.errors import InputError

_log = logging.getLogger(__name__)
_UNUSED_S = 30 * 86_400
_SILENT_WAIT_S = 5.0


def cache_root() -> Path:
    """It holds nothing that comes from tracks, except through a private run."""
    return Path(os.environ.get("TRODDEN_CACHE") or platformdirs.user_cache_dir("trodden"))


def made_once[Stored](
    path: Path,
    load: Callable[[Path], Stored],
    make: Callable[[], Stored],
    save: Callable[[Stored, Path], None],
) -> Stored:
    """What a file holds. If it is missing or damaged, one process makes it while others wait.

    `load` raises `InputError` for such a file. Nothing is saved unless the folder exists.
    """
    with suppress(InputError):
        return load(path)
    with ExitStack() as held:
        with suppress(OSError):
            path.parent.stat()  # The lock would make it.
            _lock(path, held)
        with suppress(InputError):
            return load(path)
        made, draft = make(), path.with_name(f".draft-{secrets.token_hex(8)}")
        with suppress(OSError, InputError):
            try:
                save(made, draft)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            return load(path)  # Mapped, so that processes share one copy
        return made


def prune(folder: Path, most_bytes: float) -> None:
    """Remove the files that were read longest ago, and any that a month has had no use for."""
    with suppress(OSError):
        facts = {file: file.stat() for file in folder.iterdir()}
        used_s = {file: max(each.st_atime, each.st_mtime) for file, each in facts.items()}
        for file in sorted(facts, key=used_s.__getitem__, reverse=True):
            if facts[file].st_size > most_bytes or used_s[file] < time.time() - _UNUSED_S:
                file.unlink(missing_ok=True)
            else:
                most_bytes -= facts[file].st_size


def _lock(path: Path, held: ExitStack) -> None:
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_suffix(".lock"))
    try:
        held.enter_context(lock.acquire(_SILENT_WAIT_S))
    except Timeout:
        _log.info("Waiting for another process, which is making %s.", path)
        held.enter_context(lock)
