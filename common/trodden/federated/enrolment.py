"""What an operator and an owner exchange before a device can connect. None of it is secret.

The operator hands out one invitation. Each owner answers with a request: one line of text that
holds the public halves of the keys that their device made.
"""

import base64
import hashlib
import ipaddress
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

# Flower authenticates its nodes with keys on this curve.
LINK_CURVE = ec.SECP384R1()
REQUEST_PREFIX = "trodden-device-1:"
_SIGNING_KEY_BYTES, _CHECK_BYTES = 32, 3
_ADDRESS = re.compile(r"([A-Za-z0-9.-]{1,253}|\[[0-9A-Fa-f:]+\]):([0-9]{1,5})")


def split_address(address: str) -> tuple[str, int]:
    """The host and the port."""
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found[2]) < 2**16:
        raise ValueError("write it as HOST:PORT, such as routes.example.org:8443")
    host = found[1].strip("[]")
    if found[1].startswith("[") or not host.strip("0123456789."):
        ipaddress.ip_address(host)
    return host, int(found[2])


Address = Annotated[str, AfterValidator(lambda address: split_address(address) and address)]


class Invitation(BaseModel):
    """Where the server is, the only authority that vouches for it, and who signs its rosters."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    address: Address
    mode: str
    authority: str
    operator_key: str = Field(pattern=r"^[0-9a-f]{64}$")

    @property
    def operator(self) -> Ed25519PublicKey:
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.operator_key))

    @field_validator("authority")
    @classmethod
    def _is_a_certificate(cls, text: str) -> str:
        x509.load_pem_x509_certificate(text.encode("ascii"))
        return text


@dataclass(frozen=True)
class DeviceKeys:
    """`signing` is a device's key in secure sums, and `link` the one that it connects with."""

    signing: Ed25519PublicKey
    link: ec.EllipticCurvePublicKey

    @cached_property
    def device_id(self) -> int:
        """Follows from the keys. The set bit keeps it clear of the ids that Flower reserves."""
        return int.from_bytes(hashlib.sha256(self._packed()).digest()[:8]) >> 1 | 1 << 62

    def request(self) -> str:
        """The line that the owner sends to the operator."""
        packed = self._packed()
        return REQUEST_PREFIX + base64.urlsafe_b64encode(packed + _check(packed)).decode()

    @classmethod
    def from_request(cls, line: str) -> Self:
        """Raises `ValueError` for a line that is no request, or was not copied exactly."""
        raw = base64.urlsafe_b64decode(line.removeprefix(REQUEST_PREFIX))
        packed = raw[:-_CHECK_BYTES]
        if not line.startswith(REQUEST_PREFIX) or raw[-_CHECK_BYTES:] != _check(packed):
            raise ValueError("it is not a whole enrolment request")
        return cls(
            Ed25519PublicKey.from_public_bytes(packed[:_SIGNING_KEY_BYTES]),
            ec.EllipticCurvePublicKey.from_encoded_point(LINK_CURVE, packed[_SIGNING_KEY_BYTES:]),
        )

    def _packed(self) -> bytes:
        point = self.link.public_bytes(Encoding.X962, PublicFormat.CompressedPoint)
        return self.signing.public_bytes_raw() + point


def _check(packed: bytes) -> bytes:
    return hashlib.sha256(b"request" + packed).digest()[:_CHECK_BYTES]
