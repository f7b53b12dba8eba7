"""Follows the files of a run, a map and closures, and puts what changes in force."""

import logging
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from trodden.errors import InputError, TroddenError
from trodden.maps import open_map
from trodden.roads.layers import Layers
from trodden.roads.profile import Profile
from trodden.run import Run
from trodden.traffic import Incidents, LiveTraffic
from trodden_server.service.requests import Requests

POLL_S = 0.1
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFiles:
    """A run's folder, and perhaps another map to put it on."""

    folder: Path
    map_file: Path | None = None
    layers: Layers = Layers()

    def open(self, *, compile_apart: bool = False) -> Run:
        """Compiling a map holds Python's lock for seconds, unless it is done in another process."""
        run = Run.open(self.folder)
        if self.map_file and compile_apart:
            work = partial(_compile, self.map_file, run.model.profile, self.layers)
            process = multiprocessing.get_context("spawn").Process(target=work, daemon=True)
            process.start()
            process.join()
            if process.exitcode:
                raise InputError(f"Compiling {self.map_file} ended with status {process.exitcode}.")
        return run.on(self.map_file, self.layers) if self.map_file else run

    def paths(self) -> list[Path]:
        own = [self.folder / name for name in ("run.json", "model.json", "privacy.json")]
        others = self.map_file, *self.layers.elevation, *self.layers.gtfs, self.layers.way_columns
        return [*own, *sorted(self.folder.glob("*.npz")), *filter(None, others)]


def _compile(path: Path, profile: Profile, layers: Layers) -> None:
    """Into the cache. What is wrong with the file is found again by whoever opens it."""
    logging.disable()
    with suppress(TroddenError, KeyboardInterrupt):
        open_map(path, profile, layers)


class _Watch:
    """Loads some files once they have changed and then stayed the same for one poll."""

    def __init__(self, name: str, paths: Callable[[], Iterable[Path]], load: Callable[[], None]):
        self.name, self._paths, self._load = name, paths, load
        self._loaded = self._seen = self._stamp()
        self.loaded_at_s, self.is_stale = time.time(), False

    def poll(self) -> None:
        before, self._seen = self._seen, self._stamp()
        if self._loaded == self._seen or before != self._seen:
            return
        self._loaded = self._seen
        try:
            self._load()
        except Exception as error:
            cause = error if isinstance(error, TroddenError) else f"{type(error).__name__}."
            _log.warning("The last good %s stays in force. %s", self.name, cause)
            self.is_stale = True
        else:
            self.loaded_at_s, self.is_stale = time.time(), False

    def _stamp(self) -> list[tuple[int, ...]]:
        with suppress(OSError):
            facts = [path.stat() for path in self._paths()]
            return [(f.st_ino, f.st_size, f.st_mtime_ns, f.st_ctime_ns) for f in facts]
        return []


class Current:
    """`requests` is only ever replaced whole, so a request that has begun ends as it began."""

    def __init__(self, run: Run | RunFiles, traffic: Path | None) -> None:
        self._swapping, self.watches = threading.Lock(), list[_Watch]()
        if isinstance(files := run, RunFiles):
            self.watches.append(_Watch("run", files.paths, lambda: self._load_run(files)))
        self.requests = Requests(run.open() if isinstance(run, RunFiles) else run)
        if traffic:
            watch = _Watch("traffic", lambda: [traffic], lambda: self._load_traffic(traffic))
            self.watches.append(watch)
            self._load_traffic(traffic)
        self.requests.warm_up(kernels=True)

    def poll(self) -> None:
        for watch in self.watches:
            watch.poll()

    def follow(self, stopped: threading.Event) -> None:
        """Each on a thread of its own, so that closures do not wait for a new map."""

        def repeat(job: Callable[[], None]) -> None:
            while not stopped.wait(POLL_S):
                job()

        for job in (*(watch.poll for watch in self.watches), lambda: self.requests.look_ahead()):
            threading.Thread(target=repeat, args=[job], daemon=True).start()

    def _load_run(self, files: RunFiles) -> None:
        old, new = self.requests.run, files.open(compile_apart=True)
        if old.privacy.private and not new.privacy.private:
            raise InputError(f"{files.folder} is now not private. Start again to serve it.")
        if (mode := new.model.profile.mode) != old.model.profile.mode:
            raise InputError(f"{files.folder} is now for mode {mode}. Start again to serve it.")
        requests = Requests(new)
        with self._swapping:
            traffic = self.requests.traffic
            self._swap(requests, traffic.incidents if traffic else None)
        _log.info("Run %s is in force. %s", new.digest, new.privacy.headline)

    def _load_traffic(self, path: Path) -> None:
        from trodden.io.incident_files import read_incidents

        incidents = read_incidents(path, self.requests.run.timezone)
        with self._swapping:
            self._swap(self.requests, incidents)

    def _swap(self, requests: Requests, incidents: Incidents | None) -> None:
        if incidents:
            requests = requests.under(LiveTraffic(incidents, requests.run.map.roads))
        requests.warm_up()
        self.requests = requests
