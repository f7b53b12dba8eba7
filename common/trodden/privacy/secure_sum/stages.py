"""The four stages of a round, and the rule that each happens once and in order."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from trodden.errors import ProtocolError


class SumStage(IntEnum):
    ADVERTISE = 1
    SHARE = 2
    MASK = 3
    UNMASK = 4

    def __str__(self) -> str:
        return self.name.lower()


class StageOrder:
    """Allows a stage only after the one before it has ended without an error."""

    def __init__(self) -> None:
        self._due: int | None = SumStage.ADVERTISE

    @contextmanager
    def take(self, stage: SumStage) -> Iterator[None]:
        due, self._due = self._due, None
        if due is None:
            raise ProtocolError(f"the {stage} stage is refused: an earlier error ended the round")
        if due != stage:
            raise ProtocolError(f"the {stage} stage is out of turn")
        yield
        self._due = stage + 1
