"""What each track file held, kept so that it is parsed again only when it changes.

These are copies of people's fixes. They are readable by their owner alone, and are kept only in a
device's own folder or in one that the user names.
"""

import hashlib
import io
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import trodden
from trodden.arrays import offsets
from trodden.errors import DiskError, InputError
from trodden.io.archives import read_arrays
from trodden.io.files import source_digest, write_private
from trodden.io.outputs import check_outside_runs
from trodden_client.tracks.fixes import Fixes, make_fixes
from trodden_client.tracks.recording import ReadOutcome, Recording

_SUFFIX = ".fixes.npz"


def file_version(file: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file does. Zeros for one that has gone."""
    try:
        status = file.stat()
    except OSError:
        return str(file), 0, 0, 0
    return str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


class TrackCache:
    """For one path of tracks, read one way. If its folder is not there, nothing is kept."""

    def __init__(self, folder: Path, tracks: Path, *options: object) -> None:
        check_outside_runs(folder)
        self._folder = folder
        # Other paths' entries can share the folder, and must not be pruned with this one's.
        self._prefix = hashlib.sha256(bytes(tracks.resolve())).hexdigest()[:16]
        readers = Path(__file__).parent, Path(trodden.__file__).parent / "io" / "tables"
        code = [file for folder in readers for file in folder.rglob("*.py")]
        self._salt = source_digest(code), options
        self._used: set[Path] = set()

    def recordings(self, file: Path, read: Callable[[], Iterable[Recording]]) -> list[Recording]:
        key = hashlib.sha256(ascii((self._salt, file_version(file))).encode()).hexdigest()
        entry = self._folder / f"{self._prefix}-{key}{_SUFFIX}"
        self._used.add(entry)
        with suppress(InputError, KeyError, ValueError):
            return _load(entry)
        recordings = list(read())
        with suppress(DiskError):  # It only saves time.
            write_private(entry, _pack(recordings))
        return recordings

    def prune(self) -> None:
        """Delete the copies of files that have changed or gone."""
        for entry in set(self._folder.glob(f"{self._prefix}-*{_SUFFIX}")) - self._used:
            with suppress(OSError):
                entry.unlink()


def _pack(recordings: list[Recording]) -> memoryview:
    parts = [fixes for recording in recordings for fixes in recording.users.values()]
    facts = [recording._replace(users=list(recording.users)) for recording in recordings]  # type: ignore[arg-type]
    columns = (
        parts[0]
        if len(parts) == 1
        else map(np.concatenate, zip(make_fixes([], []), *parts, strict=True))
    )
    arrays: dict[str, Any] = dict(zip(Fixes._fields, columns, strict=True))
    first = offsets(np.array([len(fixes.lat) for fixes in parts], dtype=np.int64))
    np.savez(buffer := io.BytesIO(), facts=json.dumps(facts).encode(), first=first, **arrays)
    return buffer.getbuffer()


def _load(entry: Path) -> list[Recording]:
    archive = read_arrays(entry, whole=True)
    fixes, first = Fixes._make(archive[name] for name in Fixes._fields), archive["first"]
    facts = json.loads(archive["facts"].item())
    parts = (fixes.take(slice(first[row], first[row + 1])) for row in range(len(first) - 1))
    return [
        Recording(tuple(member), ReadOutcome(outcome), {user: next(parts) for user in users}, *rest)
        for member, outcome, users, *rest in facts
    ]
