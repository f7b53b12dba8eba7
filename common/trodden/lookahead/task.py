"""The task of training the look-ahead network: what is broadcast, and what a vector holds.

    [error, coverage, directions...]

`error` is the device's forecast error as a share of standing still's, and `coverage` is how often
its regions held the truth. `directions` is its gradient, along the few directions in the weights
that the server asks about. No embedding is ever part of it.
"""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trodden.arrays import Floats
from trodden.errors import ProtocolError, describe_invalid
from trodden.roads.profile import Profile

NAME = "lookahead"

# The size of `network.Network`, which is stated so that checking a broadcast needs no torch.
WEIGHTS = 1674
DIRECTIONS = 128
_STATISTICS = 2
LENGTH = _STATISTICS + DIRECTIONS
# A person with no tracks counts as these. Each statistic takes at most a quarter of the clip.
_USUAL, _SCALES, _LARGEST_STATISTIC = np.array([0.6, 0.9]), np.array([1.0, 2.0]), 0.5
LARGEST_WEIGHT, _LONGEST_HEADER = 1e4, 1000


class Header(BaseModel):
    """The part of a broadcast that is not arrays. `network` changes with what a weight means."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    network: Literal[1] = 1
    profile: str
    forecasts: int = Field(ge=1, le=4096)  # The most that a device asks of its own tracks


class Broadcast(NamedTuple):
    """One round's parameters."""

    header: Header
    weights: Floats  # (WEIGHTS,)
    directions: Floats  # (WEIGHTS, DIRECTIONS)

    def to_bytes(self) -> bytes:
        """A line of JSON, and then a row of numbers for each weight."""
        rows = np.column_stack([self.weights, self.directions]).astype("<f4")
        return self.header.model_dump_json().encode() + b"\n" + rows.tobytes()


class Update(NamedTuple):
    """A vector's parts."""

    error: float
    coverage: float
    directions: Floats


def read_broadcast(parameters: bytes, profile: Profile) -> Broadcast:
    """Check the parameters that came in a message."""
    line, _, numbers = parameters.partition(b"\n")
    try:
        header = Header.model_validate_json(line[:_LONGEST_HEADER])
    except ValidationError as error:
        raise ProtocolError(f"the broadcast is malformed: {describe_invalid(error)}") from error
    if header.profile != profile.fingerprint or len(numbers) != 4 * WEIGHTS * (1 + DIRECTIONS):
        raise ProtocolError(
            "the server has another profile or network; install the same version of Trodden"
        )
    rows = np.frombuffer(numbers, "<f4").reshape(WEIGHTS, -1)
    if not (np.abs(rows) <= LARGEST_WEIGHT).all():
        raise ProtocolError("the broadcast is malformed: a number is too large")
    return Broadcast(header, rows[:, 0], rows[:, 1:])


def pack(update: Update) -> Floats:
    """One person's vector. A gradient that is too long is shortened to the room that is left."""
    statistics = _SCALES * (np.array(update[:_STATISTICS]) - _USUAL)
    statistics = statistics.clip(-_LARGEST_STATISTIC, _LARGEST_STATISTIC)
    room = np.sqrt(1 - statistics @ statistics)
    shortening = room / max(float(np.linalg.norm(update.directions)), room)
    return np.concatenate([statistics, shortening * update.directions])


def unpack(vector: Floats) -> Update:
    """The parts of a mean of vectors."""
    error, coverage = (vector[:_STATISTICS] / _SCALES + _USUAL).tolist()
    return Update(error, coverage, vector[_STATISTICS:])
