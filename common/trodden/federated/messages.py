"""What travels between the server and a device, inside Flower messages.

A message holds one record of named byte strings. A round opens with a plan and the task's
parameters. Without masks the reply is the noised vector; with them the secure sum's four stages
follow. No field can ask a device to skip masks or noise, or to use a seed, and no reply has a field
for counts, losses or text.
"""

import hashlib
from enum import StrEnum
from functools import lru_cache
from typing import Literal, Self

from flwr.app import ConfigRecord, Message, RecordDict
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from trodden.errors import ProtocolError, describe_invalid
from trodden.privacy.cohort import Cohort
from trodden.privacy.mechanism import LONGEST_VECTOR, Trust, hidden_shares, round_rho
from trodden.privacy.noise import LARGEST_SCALE
from trodden.privacy.secure_sum import Terms

# The code of the error with which a device turns down a request.
REFUSED = 100
LONGEST_REPLY_S = 3600
_RECORD = "trodden"


class Stage(StrEnum):
    """The Flower actions of the `train` message type."""

    UPDATE = "update"
    ADVERTISE = "advertise"
    SHARE = "share"
    MASK = "mask"
    UNMASK = "unmask"

    @property
    def message_type(self) -> str:
        return f"train.{self}"

    @property
    def carries_vector(self) -> bool:
        return self in (Stage.UPDATE, Stage.MASK)


REQUEST_FIELDS = {
    Stage.UPDATE: ("plan", "parameters"),
    Stage.ADVERTISE: ("plan", "parameters", "roster"),
    Stage.SHARE: ("digest", "request"),
    Stage.MASK: ("digest", "request"),
    Stage.UNMASK: ("digest", "request"),
}


class Plan(BaseModel):
    """The terms of one round, the same for every device asked."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1
    run: str = Field(pattern=r"^[0-9a-f]{32}$")
    round: int = Field(ge=0, lt=2**31)
    task: str = Field(pattern=r"^[a-z_]{1,40}$")
    length: int = Field(ge=1, le=LONGEST_VECTOR)
    trust: Trust
    cohort: Cohort
    noise_scale: int = Field(ge=0, le=LARGEST_SCALE)
    secure_sum: Terms | None = None
    # A device sends its vector this long after it is asked for it, however long it took to compute.
    reply_after_s: float = Field(0.0, ge=0, le=LONGEST_REPLY_S)

    @property
    def rho(self) -> float:
        """What the round costs each device. Both sides work it out; neither is told it."""
        return round_rho(self.noise_scale, hidden_shares(self.trust, self.cohort), self.length)

    @model_validator(mode="after")
    def _local_is_unmasked(self) -> Self:
        if self.trust == "local" and self.secure_sum:
            raise ValueError("local trust has no secure sum")
        return self


# Cached because every device of a simulation reads the same plan.
@lru_cache(maxsize=2)
def read_plan(text: bytes) -> Plan:
    """Check a plan that came in a message."""
    try:
        return Plan.model_validate_json(text)
    except ValidationError as error:
        raise ProtocolError(f"the plan is malformed: {describe_invalid(error)}") from error


@lru_cache(maxsize=2)
def round_digest(plan: bytes, parameters: bytes, roster: bytes) -> bytes:
    """Names a masked round. Devices that were told different things cannot be summed together."""
    parts = (hashlib.sha256(part).digest() for part in (plan, parameters, roster))
    return hashlib.sha256(b"".join(parts)).digest()


def content(**fields: bytes) -> RecordDict:
    """The content of a message."""
    return RecordDict({_RECORD: ConfigRecord(dict(fields))})


def fields_of(message: Message, *names: str) -> list[bytes]:
    """The byte strings of a message that must have just these."""
    record = message.content.get(_RECORD) if message.has_content() else None
    if isinstance(record, ConfigRecord) and len(record) == len(names):
        values = [value for name in names if isinstance(value := record.get(name), bytes)]
        if len(values) == len(names):
            return values
    raise ProtocolError(f"the message must hold the byte strings {', '.join(names)} and no more")
