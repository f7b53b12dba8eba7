"""Flower `Grid`s of simulated nodes, and the one whose nodes all live in this process."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from flwr.app import Message
from flwr.clientapp import ClientApp

from trodden.federated.grid import OneRunGrid, give_id
from trodden.routing.router import usable_cores

RUN_ID = 1
# Hears of a message that has been answered, and the share of its exchange that is done.
OnProgress = Callable[[Message, float], None]

_MESSAGES_PER_BATCH = 16
# A message that is answered sooner is all Python, and threads would only fight over its lock.
_WORTH_A_THREAD_S, _SLOW_IN_A_ROW = 4e-4, 3


class SimulatedGrid(OneRunGrid):
    """Nothing is waited for, so a message has its reply by the time that it is pushed."""

    def __init__(self, node_ids: Sequence[int]) -> None:
        super().__init__(RUN_ID)
        self._node_ids = node_ids

    def get_node_ids(self) -> Iterable[int]:
        return self._node_ids

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        ids = []
        for message in messages:
            ids.append(give_id(message))
            for reply in self.send_and_receive([message]):
                self._replies[ids[-1]] = reply
        return ids


class LocalGrid(SimulatedGrid):
    """Delivers messages to one `ClientApp` on all cores. Each node gets one message at a time.

    A message for which `is_lost` holds reaches nobody.
    """

    def __init__(
        self,
        app: ClientApp,
        node_ids: Sequence[int],
        *,
        is_lost: Callable[[Message], bool] = lambda message: False,
        on_progress: OnProgress = lambda message, share: None,
    ) -> None:
        super().__init__(node_ids)
        self._app, self._is_lost, self._on_progress = app, is_lost, on_progress

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        waiting = list(messages)
        nodes = {message.metadata.dst_node_id for message in waiting}
        if len(waiting) <= _MESSAGES_PER_BATCH or len(nodes) < len(waiting):
            return self._deliver(waiting)
        return self._as_they_come(waiting)

    def _as_they_come(self, waiting: list[Message]) -> Iterator[Message]:
        """A reply that is read at once need not be kept, and then costs no garbage collection."""
        done, pool = 0, ThreadPoolExecutor(usable_cores())
        try:
            for count, answers in self._in_batches(waiting, pool):
                done += count
                yield from answers
                self._on_progress(waiting[done - 1], done / len(waiting))
        finally:
            pool.shutdown(cancel_futures=True)

    def _in_batches(
        self, waiting: list[Message], pool: ThreadPoolExecutor
    ) -> Iterator[tuple[int, list[Message]]]:
        """Each batch's size and replies. The pool takes over once messages prove to be slow."""
        done, size, slow_in_a_row = 0, _MESSAGES_PER_BATCH, 0
        while done < len(waiting) and slow_in_a_row < _SLOW_IN_A_ROW:
            start_s = time.perf_counter()
            answers = self._deliver([waiting[done]])
            is_slow = time.perf_counter() - start_s > _WORTH_A_THREAD_S
            done, slow_in_a_row = done + 1, slow_in_a_row + 1 if is_slow else 0
            yield 1, answers
        batches = [waiting[start : start + size] for start in range(done, len(waiting), size)]
        yield from zip(map(len, batches), pool.map(self._deliver, batches), strict=True)

    def _deliver(self, messages: list[Message]) -> list[Message]:
        return [
            self._app(message, self.context(message.metadata.dst_node_id))
            for message in messages
            if not self._is_lost(message)
        ]
