"""Arrays that follow from a run and are slow to work out, kept on disk and mapped into memory.

A file is named for the run's content, for what it holds and for all of this package's code, so a
stale one is never asked for. One that is damaged or misplaced is made again.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from trodden.io.archives import damaged, read_arrays, write_arrays
from trodden.io.cache import cache_root, made_once, prune
from trodden.io.checked_files import state_of
from trodden.io.files import source_digest

MOST_BYTES = 8 * 10**9  # In one folder

type Arrays = list[NDArray[Any]]
type States = dict[Path, str]


@dataclass(frozen=True)
class Derived:
    """What is kept for one run on one map. Without a folder, nothing is."""

    folder: Path | None = None
    key: str = ""
    # Whether what is in memory is still what the key names. Nothing is saved unless all say so.
    checks: tuple[Callable[[], bool], ...] = ()

    @classmethod
    def of_run(cls, run: Path, states: States, content: object, *, private: bool) -> Derived:
        """In the cache if the run is private. If not, within the run, and so deleted with it.

        The folder is made now and never again. So if a run that can be published takes this one's
        place, a process that still routes by this one cannot write into it. `states` are from
        before the run was read.
        """
        real = next(iter(states)).parent

        def is_unchanged() -> bool:
            return states_of(real) == states

        folder = cache_root().absolute() / "derived" if private else _own_folder(real, content)
        try:
            if states_of(run) != states:
                return cls()
            folder.mkdir(0o700, parents=private, exist_ok=True)
            is_closed = folder.stat().st_mode & 0o077 == 0
        except OSError:
            return cls()
        if not (is_closed or private):
            return cls()
        return cls(folder, _digest(content, _code()), (is_unchanged,))

    def only_while(self, check: Callable[[], bool]) -> Derived:
        return replace(self, checks=(*self.checks, check))

    def on(self, *facts: object) -> Derived:
        """For the same run under other facts, such as another map."""
        return replace(self, key=_digest(self.key, facts))

    def keep(self, name: object, make: Callable[[], Iterable[NDArray[Any]]]) -> Arrays:
        """What `make` gives, which must follow from the key and the `name` alone."""
        if not (folder := self.folder):
            return [*make()]
        key = _digest(self.key, name)

        def names(count: int) -> list[str]:
            return [f"{key}.{place}-of-{count}" for place in range(count)]

        def load(path: Path) -> Arrays:
            archive = read_arrays(path, whole=False)
            if not archive or [*archive] != names(len(archive)):
                raise damaged(path, ValueError("it was made for something else"))
            return [*archive.values()]

        def save(arrays: Arrays, path: Path) -> None:
            if not all(check() for check in self.checks):
                raise OSError("What these were made from has changed.")
            prune(folder, MOST_BYTES - sum(array.nbytes for array in arrays))
            write_arrays(path, dict(zip(names(len(arrays)), arrays, strict=True)))

        return made_once(folder / f"{key}.npz", load, lambda: [*make()], save)


def states_of(run: Path) -> States:
    """Of a run's archives, which may be mapped into memory."""
    with suppress(OSError):
        return {file: state_of(file.stat()) for file in run.resolve().glob("*.npz")}
    return {}


def drop_strays(run: Path, content: object) -> None:
    """Copying a run's files over another's would leave what the other had derived among them."""
    for folder in run.resolve().glob("derived-" + "[0-9a-f]" * 32):
        if folder != _own_folder(run, content):
            shutil.rmtree(folder, ignore_errors=True)


def _own_folder(run: Path, content: object) -> Path:
    return run.resolve() / f"derived-{_digest(content)}"


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]


@cache
def _code() -> str:
    return source_digest(Path(__file__).parents[1].rglob("*.py"))
