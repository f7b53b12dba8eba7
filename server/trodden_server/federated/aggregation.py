"""The messages of one round, from its plan to its sum. A bad reply costs its sender the round."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from flwr.app import Message
from flwr.serverapp import Grid
from numpy.typing import NDArray

from trodden.errors import ProtocolError
from trodden.federated.messages import REQUEST_FIELDS, Plan, Stage, content, fields_of, round_digest
from trodden.privacy.roster import Roster, open_roster
from trodden.privacy.secure_sum import RoundFailedError, SumServer

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Enrolment:
    """The signed roster that a secure sum's keys are checked against."""

    roster: bytes
    operator: Ed25519PublicKey

    def opened(self) -> Roster:
        return open_roster(self.roster, self.operator, newest_seen=0)


class Exchange:
    """Each way of summing gives the total and how many vectors it holds, or `RoundFailedError`."""

    def __init__(self, grid: Grid, plan: Plan, parameters: bytes, deadline_s: float | None) -> None:
        self._grid, self._plan, self._deadline_s = grid, plan, deadline_s
        self._opening = plan.model_dump_json().encode(), parameters
        self.refusers: set[int] = set()

    def plain(self, devices: list[int]) -> tuple[NDArray[np.uint64], int]:
        """Add up vectors that come without masks."""
        plan = self._plan
        replies = self._ask(Stage.UPDATE, dict.fromkeys(devices, self._opening))
        vectors = [reply for reply in replies.values() if len(reply) == 8 * plan.length]
        shares_noise = plan.trust == "distributed" and plan.noise_scale
        needed = plan.cohort.fewest_survivors if shares_noise else 1
        if len(vectors) < needed:
            raise RoundFailedError(f"{len(vectors)} devices answered, and {needed} are needed")
        rows = np.frombuffer(b"".join(vectors), "<u8").reshape(len(vectors), plan.length)
        return rows.sum(axis=0, dtype=np.uint64), len(vectors)

    def masked(self, enrolment: Enrolment) -> tuple[NDArray[np.uint64], int]:
        """Run the secure sum's four stages."""
        plan, opening = self._plan, (*self._opening, enrolment.roster)
        assert plan.secure_sum
        digest = round_digest(*opening)
        server = SumServer(plan.secure_sum, plan.cohort, plan.length, digest, enrolment.opened())
        replies = self._ask(Stage.ADVERTISE, dict.fromkeys(plan.secure_sum.ring, opening))
        for collect, stage in (
            (server.collect_keys, Stage.SHARE),
            (server.collect_shares, Stage.MASK),
            (server.collect_masked, Stage.UNMASK),
        ):
            requests = {device: (digest, request) for device, request in collect(replies).items()}
            replies = self._ask(stage, requests)
        return server.collect_unmasking(replies), len(server.survivors)

    def _ask(self, stage: Stage, requests: Mapping[int, tuple[bytes, ...]]) -> dict[int, bytes]:
        # Devices that are asked the same thing share one record, which takes long to make.
        contents = {
            fields: content(**dict(zip(REQUEST_FIELDS[stage], fields, strict=True)))
            for fields in set(requests.values())
        }
        kind, group = stage.message_type, str(self._plan.round)
        messages = [
            Message(contents[fields], dst_node_id=device, message_type=kind, group_id=group)
            for device, fields in requests.items()
        ]
        computing_s = self._plan.reply_after_s if stage.carries_vector else 0.0
        timeout = self._deadline_s and self._deadline_s + computing_s
        replies = {}
        for message in self._grid.send_and_receive(messages, timeout=timeout):
            device = message.metadata.src_node_id
            if device not in requests:
                continue
            if message.has_error():
                _log.info(
                    "Device %d does not answer: %r", device, (message.error.reason or "")[:200]
                )
                if "plan" in REQUEST_FIELDS[stage]:
                    self.refusers.add(device)
            with suppress(ProtocolError):
                (replies[device],) = fields_of(message, "reply")
        return replies
