"""The task of training the look-ahead network: what is broadcast, and the blocks of an update.

No embedding is ever part of either.
"""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trodden.arrays import Floats
from trodden.errors import ProtocolError, describe_invalid
from trodden.federated.update import Block, Layout
from trodden.roads.profile import Profile

# The size of `network.Network`, which is stated so that checking a broadcast needs no torch.
WEIGHTS = 1674
DIRECTIONS = 128
LAYOUT = Layout(
    # The device's forecast error as a share of standing still's, less the usual one, times 2.
    Block("error", 1, 0.25, "statistic"),
    # How often its regions held the truth, less the usual share, times 4.
    Block("coverage", 1, 0.25, "statistic"),
    # Its gradient, along the few directions in the weights that the server asks about.
    Block("directions", DIRECTIONS),
)
# A person with no tracks counts as these.
_USUAL_ERROR, _USUAL_COVERAGE = 0.6, 0.9
LARGEST_WEIGHT, _LONGEST_HEADER = 1e4, 1000


class NetworkHeader(BaseModel):
    """The part of a broadcast that is not arrays. `network` changes with what a weight means."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    network: Literal[1] = 1
    profile: str
    forecasts: int = Field(ge=1, le=4096)  # The most that a device asks of its own tracks


class NetworkBroadcast(NamedTuple):
    """One round's parameters."""

    header: NetworkHeader
    weights: Floats  # (WEIGHTS,)
    directions: Floats  # (WEIGHTS, DIRECTIONS)

    def to_bytes(self) -> bytes:
        """A line of JSON, and then a row of numbers for each weight."""
        rows = np.column_stack([self.weights, self.directions]).astype("<f4")
        return self.header.model_dump_json().encode() + b"\n" + rows.tobytes()


def check(parameters: bytes, profile: Profile) -> int:
    """The length of the update that a broadcast asks for."""
    read_broadcast(parameters, profile)
    return LAYOUT.length


def read_broadcast(parameters: bytes, profile: Profile) -> NetworkBroadcast:
    """Check the parameters that came in a message."""
    line, _, numbers = parameters.partition(b"\n")
    try:
        header = NetworkHeader.model_validate_json(line[:_LONGEST_HEADER])
    except ValidationError as error:
        raise ProtocolError(f"the broadcast is malformed: {describe_invalid(error)}") from error
    if header.profile != profile.fingerprint or len(numbers) != 4 * WEIGHTS * (1 + DIRECTIONS):
        raise ProtocolError(
            "the server has another profile or network; install the same version of Trodden"
        )
    rows = np.frombuffer(numbers, "<f4").reshape(WEIGHTS, -1)
    if not (np.abs(rows) <= LARGEST_WEIGHT).all():
        raise ProtocolError("the broadcast is malformed: a number is too large")
    return NetworkBroadcast(header, rows[:, 0], rows[:, 1:])


def pack(error: float, coverage: float, directions: Floats) -> Floats:
    """One person's vector."""
    statistics = {"error": 2 * (error - _USUAL_ERROR), "coverage": 4 * (coverage - _USUAL_COVERAGE)}
    return LAYOUT.pack(statistics | {"directions": directions})


def unpack(vector: Floats) -> tuple[float, float, Floats]:
    """The reverse, for a mean of vectors."""
    error, coverage, directions = LAYOUT.unpack(vector).values()
    return error.item() / 2 + _USUAL_ERROR, coverage.item() / 4 + _USUAL_COVERAGE, directions
