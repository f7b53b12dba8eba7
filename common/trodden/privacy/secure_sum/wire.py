"""The bytes that pass between server and devices. Every size follows from the agreement alone.

A request starts with its stage and the round's digest. A reply ends with its sender's signature.
*Slots* are one fixed-width field per member of a circle, each behind a byte that says if it is
filled.

    stage      request                         reply
    advertise  none                            channel key, mask key
    share      slots of signed adverts         a `Dealing`
    mask       slots of boxes                  the masked vector
    unmask     a bitmap of the survivors       slots of shares
"""

import hashlib
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.typing import NDArray

from trodden.errors import ProtocolError
from trodden.privacy.random_stream import KEY_BYTES
from trodden.privacy.secure_sum.keys import COMMITMENT_BYTES, TAG_BYTES
from trodden.privacy.secure_sum.shamir import SECRET_BYTES
from trodden.privacy.secure_sum.stages import SumStage
from trodden.privacy.secure_sum.terms import Agreement

SIGNATURE_BYTES = 64
SIGNED_ADVERT_BYTES = 2 * KEY_BYTES + SIGNATURE_BYTES
# A box holds a share of the seed, then a share of the mask key.
BOX_BYTES = 2 * SECRET_BYTES + TAG_BYTES

Slots = Sequence[bytes | None]


class Advert(NamedTuple):
    """A device's public keys for one round.

    There are two because the server learns the mask key of a device that drops out, and must not
    be able to open that device's boxes with it.
    """

    channel_key: bytes
    mask_key: bytes

    def pack(self) -> bytes:
        return self.channel_key + self.mask_key

    @classmethod
    def unpack(cls, body: bytes) -> Self:
        _expect_size(body, 2 * KEY_BYTES, "an advert")
        return cls(body[:KEY_BYTES], body[KEY_BYTES:])


class Dealing(NamedTuple):
    """A device's shares, boxed by slot, and the commitments that let the server check them."""

    seed_commitment: bytes
    seed_share_commitments: Sequence[bytes]
    key_share_commitments: Sequence[bytes]
    boxes: Slots

    def pack(self) -> bytes:
        of_shares = [*self.seed_share_commitments, *self.key_share_commitments]
        return self.seed_commitment + b"".join(of_shares) + pack_slots(self.boxes, BOX_BYTES)

    @classmethod
    def unpack(cls, body: bytes, count: int) -> Self:
        end = (1 + 2 * count) * COMMITMENT_BYTES
        boxes = unpack_slots(body[end:], count, BOX_BYTES)
        of_seed, *of_shares = _cut(body[:end], COMMITMENT_BYTES)
        return cls(of_seed, of_shares[:count], of_shares[count:], boxes)


def pack_request(agreement: Agreement, stage: SumStage, body: bytes) -> bytes:
    return bytes([stage]) + agreement.digest + body


def open_request(agreement: Agreement, stage: SumStage, request: bytes) -> bytes:
    header = pack_request(agreement, stage, b"")
    if not request.startswith(header):
        raise ProtocolError(f"this is not a request to {stage} under this round's plan")
    return request[len(header) :]


def sign_reply(
    agreement: Agreement, stage: SumStage, sender: int, identity: Ed25519PrivateKey, body: bytes
) -> bytes:
    return body + identity.sign(_statement(agreement, stage, sender, body))


def open_reply(agreement: Agreement, stage: SumStage, sender: int, reply: bytes) -> bytes:
    body, signature = reply[:-SIGNATURE_BYTES], reply[-SIGNATURE_BYTES:]
    try:
        agreement.roster.keys[sender].verify(signature, _statement(agreement, stage, sender, body))
    except InvalidSignature:
        raise ProtocolError(
            f"the {stage} message of device {sender} lacks its signature for this round's plan"
        ) from None
    return body


def pack_slots(slots: Iterable[bytes | None], width: int) -> bytes:
    empty = bytes(1 + width)
    return b"".join(empty if field is None else b"\x01" + field for field in slots)


def unpack_slots(body: bytes, count: int, width: int) -> Slots:
    _expect_size(body, count * (1 + width), f"a list of {count} slots")
    fields, empty = _cut(body, 1 + width), bytes(1 + width)
    if any(field[0] != 1 and field != empty for field in fields):
        raise ProtocolError("a slot is neither filled nor empty")
    return [field[1:] if field[0] else None for field in fields]


def pack_vector(vector: NDArray[np.uint64]) -> bytes:
    return vector.astype("<u8", copy=False).tobytes()


def unpack_vector(body: bytes, length: int) -> NDArray[np.uint64]:
    _expect_size(body, 8 * length, "a masked vector")
    return np.frombuffer(body, "<u8")


def pack_bitmap(flags: Sequence[bool]) -> bytes:
    return np.packbits(flags).tobytes()


def unpack_bitmap(body: bytes, count: int) -> NDArray[np.bool_]:
    _expect_size(body, (count + 7) // 8, "the list of survivors")
    bits = np.unpackbits(np.frombuffer(body, np.uint8)).view(np.bool_)
    if bits[count:].any():
        raise ProtocolError("the list of survivors names a device outside the ring")
    return bits[:count]


def _statement(agreement: Agreement, stage: SumStage, sender: int, body: bytes) -> bytes:
    """What is signed. The label keeps it apart from all else that a device's key may sign."""
    origin = agreement.digest + struct.pack("<BQ", stage, sender)
    return b"trodden secure sum reply\n" + origin + hashlib.sha256(body).digest()


def _cut(body: bytes, width: int) -> list[bytes]:
    return [body[start : start + width] for start in range(0, len(body), width)]


def _expect_size(body: bytes, size: int, what: str) -> None:
    if len(body) != size:
        raise ProtocolError(f"{what} has {len(body)} bytes instead of {size}")
