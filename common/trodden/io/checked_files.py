"""Remembers which large files were found sound, so that each process need not read them whole.

A file is known as git knows one: by its inode, its size and the times of its last change. Every
write moves `st_ctime`, which no program can set back. The note is an empty file named for those.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress

from trodden.io.cache import cache_root, prune

# A smaller file takes under about 10 ms to check.
SMALLEST_REMEMBERED_BYTES = 2**24
# A failing disk changes a file without a write, so no note is trusted for ever.
TRUSTED_S = 7 * 86_400
# How far apart two writes can be and get one time, on a file system with fractions and without.
_TICK_S, _COARSE_TICK_S = 0.02, 2.0


def state_of(facts: os.stat_result) -> str:
    """A name for a file as it now is."""
    known_by = facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
    return hashlib.sha256(ascii(known_by).encode()).hexdigest()


def check_once(descriptor: int, check: Callable[[], None]) -> None:
    """Call `check`, which raises for a damaged file, unless the open file has lately passed it."""
    facts = os.fstat(descriptor)
    if facts.st_size < SMALLEST_REMEMBERED_BYTES:
        check()
        return
    note = cache_root() / "checked" / state_of(facts)
    with suppress(OSError):
        if time.time() - note.stat().st_mtime < TRUSTED_S:
            return
    tick_s = _TICK_S if facts.st_ctime_ns % 10**9 else _COARSE_TICK_S
    if time.time() < facts.st_ctime + tick_s:
        time.sleep(tick_s)
    check()
    with suppress(OSError):
        os.fsync(descriptor)  # Or a power cut could keep the note and lose the data.
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()
        prune(note.parent, 0)
