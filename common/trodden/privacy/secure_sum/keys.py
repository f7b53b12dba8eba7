"""The keys, masks and commitments of a round, each bound to the round's digest and to its use."""

import hashlib
import struct

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from trodden.errors import ProtocolError
from trodden.privacy.random_stream import KEY_BYTES, RandomStream
from trodden.privacy.secure_sum.terms import Agreement

COMMITMENT_BYTES = 32
TAG_BYTES = 16

# X25519 clears the cofactor of every private key, so any one key finds all points of low order.
_PROBE = X25519PrivateKey.from_private_bytes(bytes(KEY_BYTES))


def refuse_low_order(public_key: bytes, owner: int) -> None:
    """Refuse a key with which nobody could agree on a secret."""
    _exchange(_PROBE, public_key, owner)


def commit(agreement: Agreement, secret: bytes) -> bytes:
    """A hash by which the server knows a secret or a share again. Neither can be guessed."""
    return hashlib.sha256(agreement.digest + b"commitment" + secret).digest()


def mask_key(agreement: Agreement, secret: bytes) -> X25519PrivateKey:
    """The key behind all of one device's pair masks."""
    return X25519PrivateKey.from_private_bytes(_derive(agreement, secret, b"mask key"))


def own_mask(agreement: Agreement, seed: bytes) -> NDArray[np.uint64]:
    """The mask that still hides a late vector once its device's pair masks are known."""
    return RandomStream(_derive(agreement, seed, b"own mask")).words(agreement.length)


def pair_mask(
    agreement: Agreement, device_id: int, key: X25519PrivateKey, peer: int, peer_key: bytes
) -> NDArray[np.uint64]:
    """What a device adds for one neighbour. The neighbour adds its negative."""
    use = b"pair mask" + _pair(device_id, peer)
    seed = _derive(agreement, _exchange(key, peer_key, peer), use)
    words = RandomStream(seed).words(agreement.length)
    return words if device_id < peer else -words


class Channel:
    """Carries one message each way between two neighbours, past the server."""

    def __init__(
        self,
        agreement: Agreement,
        device_id: int,
        key: X25519PrivateKey,
        peer: int,
        peer_key: bytes,
    ) -> None:
        pair = _pair(device_id, peer)
        self._key = _derive(agreement, _exchange(key, peer_key, peer), b"channel" + pair)
        self._associated = agreement.digest + pair
        # The sender's id is the nonce, so a box cannot be reflected back to it.
        self._own_nonce = device_id.to_bytes(12, "little")
        self._peer_nonce = peer.to_bytes(12, "little")

    def seal(self, message: bytes) -> bytes:
        return ChaCha20Poly1305(self._key).encrypt(self._own_nonce, message, self._associated)

    def open(self, box: bytes) -> bytes | None:
        """The peer's message, or None if the peer did not seal this box for this device."""
        try:
            return ChaCha20Poly1305(self._key).decrypt(self._peer_nonce, box, self._associated)
        except InvalidTag:
            return None


def _exchange(key: X25519PrivateKey, peer_key: bytes, peer: int) -> bytes:
    try:
        return key.exchange(X25519PublicKey.from_public_bytes(peer_key))
    except ValueError:
        raise ProtocolError(f"a key of device {peer} is a point of low order") from None


def _derive(agreement: Agreement, secret: bytes, use: bytes) -> bytes:
    return HKDF(SHA256(), KEY_BYTES, salt=None, info=agreement.digest + use).derive(secret)


def _pair(one: int, other: int) -> bytes:
    return struct.pack("<2Q", min(one, other), max(one, other))
