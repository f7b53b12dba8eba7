"""The service's processes: listening, workers, and a clean stop."""

import asyncio
import ipaddress
import logging
import multiprocessing
import os
import re
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from uvicorn.loops.auto import auto_loop_factory

from trodden.errors import InputError
from trodden.io.serving import Sites, listen
from trodden.run import Run
from trodden_server.service.metrics import Metrics
from trodden_server.service.protocol import Connection
from trodden_server.service.replies import Replies
from trodden_server.service.watching import POLL_S, Current, RunFiles

MOST_WORKERS = 256
# On a stop: how long a request that is on its way has to arrive, and all answers to be sent.
LAST_REQUEST_S, LAST_ANSWER_S = 0.3, 20.0
_log = logging.getLogger(__name__)


class RouteService:
    """It listens once it is made, and answers while `run` lasts.

    `origins` are the other sites whose pages may read its answers. It follows changes to `RunFiles`
    and to the file of `traffic`.
    """

    def __init__(
        self,
        run: Run | RunFiles,
        host: str = "127.0.0.1",
        port: int = 5000,
        origins: Sequence[str] = (),
        *,
        traffic: str | Path | None = None,
        workers: int = 1,
    ) -> None:
        for origin in origins:
            if not re.fullmatch(r"\*|https?://[^/\s]+/?", origin, re.IGNORECASE):
                raise InputError(f"{origin!r} is not a site. Write it like https://example.org.")
        if not 1 <= workers <= (most := MOST_WORKERS if hasattr(os, "fork") else 1):
            raise InputError(f"This system can have 1 to {most} workers, not {workers}.")
        self._sites = Sites(frozenset(origin.lower().rstrip("/").encode() for origin in origins))
        self._listener = listen(host, port, "Give another --port or --host.")
        address, port = self._listener.getsockname()[:2]
        self.is_local = ipaddress.ip_address(address).is_loopback
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._current = Current(run, Path(traffic) if traffic else None)
        self._workers, self._metrics, self._is_stopping = workers, Metrics(workers), False

    @property
    def served(self) -> Run:
        """The run that is in force."""
        return self._current.requests.run

    def run(self) -> None:
        """Until Ctrl-C, SIGTERM or `stop`. What was asked by then is answered."""
        with self._listener, self._stopped_by_signals():
            if self._workers == 1:
                self._serve()
            else:
                self._supervise()

    def stop(self) -> None:
        """From any thread."""
        self._is_stopping = True

    @contextmanager
    def _stopped_by_signals(self) -> Iterator[None]:
        """A signal has its usual effect once the block is over."""
        is_main = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        caught: list[int] = []

        def stop(number: int, _: object) -> None:
            caught.append(number)
            self.stop()
            if self._workers > 1 and len(caught) == 1:
                raise KeyboardInterrupt  # The first process may be in the middle of a long load.

        before = {each: signal.signal(each, stop) for each in signals}
        try:
            yield
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)
        if caught:
            signal.raise_signal(caught[0])

    def _supervise(self) -> None:
        """Workers are forked, so they share the map. This process follows the files too, to report
        on them and so that a worker which takes a dead one's place begins with what is in force.
        """

        def started(number: int) -> multiprocessing.process.BaseProcess:
            work = partial(self._work, number, os.getpid())
            worker = multiprocessing.get_context("fork").Process(target=work)
            worker.start()
            return worker

        workers = [*map(started, range(self._workers))]
        try:
            while not self._is_stopping:
                for number, worker in enumerate(workers):
                    if not worker.is_alive():
                        _log.warning("A worker ended with status %s.", worker.exitcode)
                        workers[number] = started(number)
                self._current.poll()
                time.sleep(POLL_S)
        finally:
            self._listener.close()
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join()

    def _work(self, number: int, parent: int) -> None:
        logging.disable(logging.WARNING)
        self._metrics.become(number)
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: self.stop())
        self._serve(parent)

    def _serve(self, parent: int | None = None) -> None:
        self._current.follow(stopped := threading.Event())
        try:
            asyncio.run(self._answer(parent), loop_factory=auto_loop_factory())
        finally:
            stopped.set()

    async def _answer(self, parent: int | None) -> None:
        loop, connections = asyncio.get_running_loop(), set[Connection]()
        # The usual handler would log a failure's traceback, which can hold a request.
        loop.set_exception_handler(lambda *_: _log.error("A connection failed."))
        replies = Replies(self._current, self._metrics, self._sites, self.is_local)
        connect = partial(Connection, replies.respond, replies.refuse, connections)
        server = await loop.create_server(connect, sock=self._listener, backlog=4096)

        async def wait() -> None:
            await asyncio.sleep(2 * POLL_S)
            for connection in [*connections]:
                connection.check_patience()

        while not self._is_stopping and parent in (None, os.getppid()):
            await wait()
        server.close()
        await asyncio.sleep(0.01)  # For those just accepted
        for connection in connections:
            connection.stop(LAST_REQUEST_S)
        deadline_s = loop.time() + LAST_ANSWER_S
        while connections and loop.time() < deadline_s:
            await wait()
