"""The cryptographic generator behind noise, masks and keys."""

import hashlib
import secrets
from typing import Self

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from numpy.typing import NDArray

KEY_BYTES = 32


class RandomStream:
    """The ChaCha20 key stream of one 256-bit key. Not for sharing between threads."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(algorithms.ChaCha20(key, bytes(16)), mode=None).encryptor()

    @classmethod
    def fresh(cls) -> Self:
        """A stream keyed by the operating system."""
        return cls(secrets.token_bytes(KEY_BYTES))

    @classmethod
    def seeded(cls, *labels: int | str) -> Self:
        """A repeatable stream for simulations. Whoever knows the labels knows all of it."""
        return cls(hashlib.sha256(repr(labels).encode()).digest())

    def read(self, count: int) -> bytes:
        """The next `count` bytes."""
        return self._cipher.update(bytes(count))

    def words(self, count: int) -> NDArray[np.uint64]:
        """The next `count` 64-bit words, read-only."""
        return np.frombuffer(self.read(8 * count), dtype="<u8")
