"""Private rounds over a Flower `Grid`: choose a cohort, charge it, ask it and sum its answers.

Nothing here knows what the vectors mean, so any task can use it.
"""

import logging
import math
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flwr.app import Message
from flwr.serverapp import Grid
from numpy.typing import NDArray

from trodden.arrays import Floats
from trodden.errors import ProtocolError
from trodden.federated.messages import Plan
from trodden.privacy.cohort import LARGEST_COHORT, SMALLEST_COHORT
from trodden.privacy.mechanism import decode_sum, noise_on_mean
from trodden.privacy.random_stream import KEY_BYTES, RandomStream
from trodden.privacy.schedule import Schedule
from trodden.privacy.secure_sum import RoundFailedError, Terms, draw_terms
from trodden_server.federated.accounts import Accounts
from trodden_server.federated.aggregation import Enrolment, Exchange, timeout_s

_log = logging.getLogger(__name__)


def _give_up(available: int, needed: int) -> None:
    raise ProtocolError(f"a round needs {needed} devices with budget left, and has {available}")


@dataclass(frozen=True)
class RoundTimeouts:
    """How rounds go over a network. The defaults are a simulation's, where nothing is waited for.

    While a cohort would be under `quorum` of its planned size, `wait` is called with both sizes.
    """

    reply_after_s: float = 0.0
    deadline_s: float | None = None
    quorum: float = 0.0
    wait: Callable[[int, int], None] = _give_up


class Mean(NamedTuple):
    """A round's mean update, and the deviation of the noise in each of its coordinates."""

    vector: Floats
    devices: int
    noise: float


class PrivateRounds:
    """The rounds of one run. They are masked if there is a way to get the latest enrolment."""

    def __init__(
        self,
        task: str,
        schedule: Schedule,
        accounts: Accounts,
        stream: RandomStream,
        enrolment: Callable[[], Enrolment] | None = None,
        *,
        run_id: str | None = None,
        timeouts: RoundTimeouts = RoundTimeouts(),
    ) -> None:
        self.task, self.schedule, self.accounts = task, schedule, accounts
        self.enrolment = enrolment
        self._key, self._timeouts = stream.read(KEY_BYTES).hex(), timeouts
        self._run = run_id or secrets.token_hex(16)
        self._refusers: set[int] = set()

    def history(self) -> list[Mean | None]:
        """The results of the rounds that the accounts already hold."""
        return [
            _mean(entry.total, entry.summed, entry.noise_scale) if entry.summed else None
            for entry in self.accounts.entries()
        ]

    def plans(self) -> list[tuple[Plan, list[int]]]:
        """What each round in the accounts cost, as a plan without masks, and whom it asked."""
        return [
            (self._plan(entry.round, self.schedule.for_cohort(len(entry.asked))), entry.asked)
            for entry in self.accounts.entries()
        ]

    @property
    def opening_timeout_s(self) -> float | None:
        """How long to wait for the replies to a round's first messages."""
        return timeout_s(
            self._timeouts.deadline_s, 0.0 if self.enrolment else self._timeouts.reply_after_s
        )

    def begin(self, grid: Grid, parameters: bytes) -> Exchange:
        """Choose a cohort and charge it. Nothing is sent yet."""
        # Each round has draws of its own, so a seeded run repeats however it was stopped.
        stream = RandomStream.seeded(self._key, self.accounts.rounds)
        devices, enrolment = self._gather(grid, stream)
        terms = self.schedule.for_cohort(len(devices))
        secure_sum = draw_terms(devices, terms.cohort, stream) if enrolment else None
        number = self.accounts.charge(devices, terms.noise_scale, terms.round_rho)
        plan = self._plan(number, terms, secure_sum)
        return Exchange(grid, plan, parameters, devices, enrolment, self._timeouts.deadline_s)

    def finish(self, exchange: Exchange, replies: Iterable[Message]) -> Mean | None:
        """None where too few devices answered. They are charged either way."""
        plan = exchange.plan
        try:
            total, summed = exchange.total(replies)
        except RoundFailedError as failure:
            _log.info("Round %d yields nothing: %s", plan.round + 1, failure)
            return None
        finally:
            # They would refuse again, and each would count as a dropout every time.
            self._refusers |= exchange.refusers
        self.accounts.note_sum(plan.round, summed, total)
        return _mean(total, summed, plan.noise_scale)

    def run_round(self, grid: Grid, parameters: bytes) -> Mean | None:
        """One round on its own, with no strategy."""
        exchange = self.begin(grid, parameters)
        replies = grid.send_and_receive(exchange.opening(), timeout=self.opening_timeout_s)
        return self.finish(exchange, replies)

    def _plan(self, number: int, terms: Schedule, secure_sum: Terms | None = None) -> Plan:
        return Plan(
            run=self._run,
            round=number,
            task=self.task,
            length=terms.length,
            trust=terms.trust,
            cohort=terms.cohort,
            noise_scale=terms.noise_scale,
            secure_sum=secure_sum,
            reply_after_s=self._timeouts.reply_after_s,
        )

    def _gather(self, grid: Grid, stream: RandomStream) -> tuple[list[int], Enrolment | None]:
        """Share out the turns that the devices at hand have left between the rounds that are left.

        Those who have been asked least go first, with ties drawn by lot.
        """
        schedule, turns = self.schedule, self.accounts.turns
        rounds_left = max(schedule.rounds - self.accounts.rounds, 1)
        smallest = SMALLEST_COHORT if self.enrolment else 1
        needed = max(math.ceil(self._timeouts.quorum * schedule.cohort.size), smallest)
        while True:
            enrolment = self.enrolment() if self.enrolment else None
            present = set(grid.get_node_ids()) - self._refusers
            if enrolment:
                present &= enrolment.opened().keys.keys()
            devices = sorted(device for device in present if turns[device] < schedule.turns)
            taken = np.array([turns[device] for device in devices], dtype=np.int64)
            turns_left = int((schedule.turns - taken).sum())
            size = min(max(turns_left // rounds_left, needed), len(devices), LARGEST_COHORT)
            if size >= needed:
                chosen = np.lexsort((stream.words(len(devices)), taken))[:size]
                return sorted(devices[index] for index in chosen), enrolment
            self._timeouts.wait(size, needed)


def _mean(total: NDArray[np.uint64], summed: int, noise_scale: int) -> Mean:
    return Mean(decode_sum(total) / summed, summed, noise_on_mean(noise_scale, summed))
