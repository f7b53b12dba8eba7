"""The Flower `Strategy` of a private round. What the mean is used for is up to its learner."""

import logging
from collections.abc import Callable, Iterable
from typing import Protocol

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from trodden_server.federated.rounds import Mean, OpenRound, PrivateRounds


class Outcome(Protocol):
    """What every task says of a round. `devices` is 0 where it yielded nothing."""

    @property
    def round(self) -> int: ...

    @property
    def devices(self) -> int: ...


class Learner[Said: Outcome](Protocol):
    """A task's side of the server. Its state follows from the means that it has been given."""

    def parameters(self) -> bytes: ...

    def step(self, mean: Mean | None) -> Said: ...


class PrivateStrategy[Said: Outcome](Strategy):
    """The learner holds the weights, so Flower's arrays are not used.

    It begins by replaying the rounds that the accounts already hold.
    """

    def __init__(
        self,
        rounds: PrivateRounds,
        learner: Learner[Said],
        on_round: Callable[[Said], None] = lambda outcome: None,
    ) -> None:
        self._rounds, self._learner, self._on_round = rounds, learner, on_round
        self._current: OpenRound | None = None
        self.outcomes = [learner.step(mean) for mean in rounds.history()]

    def run(self, grid: Grid, rounds: int) -> list[Said]:
        """Until there have been so many rounds in all.

        Flower's `start` passes over the grid's `send_and_receive`, and polls each second. Our grids
        need that call: in it they use all cores, and close a stage to late replies.
        """
        for number in range(len(self.outcomes) + 1, rounds + 1):
            opening = self.configure_train(number, ArrayRecord(), ConfigRecord(), grid)
            replies = grid.send_and_receive(opening, timeout=self._rounds.opening_timeout_s)
            self.aggregate_train(number, replies)
        return self.outcomes

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self._current = self._rounds.begin(grid, self._learner.parameters())
        return self._current.opening()

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        assert self._current
        self.outcomes.append(self._learner.step(self._rounds.finish(self._current, replies)))
        self._on_round(self.outcomes[-1])
        return None, MetricRecord({"devices": self.outcomes[-1].devices})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Nothing: a score from a device would be outside its clip and its noise."""
        return []

    def aggregate_evaluate(
        self, server_round: int, replies: Iterable[Message]
    ) -> MetricRecord | None:
        return None

    def summary(self) -> None:
        schedule = self._rounds.schedule
        words = "\t└──> Cohorts of %d devices, under %s trust"
        logging.getLogger("flwr").info(words, schedule.cohort.size, schedule.trust)
