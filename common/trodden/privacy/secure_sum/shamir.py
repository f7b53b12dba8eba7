"""Shamir's secret sharing over the largest 16-bit prime field.

A secret is a row of field elements, each the constant term of its own random polynomial. The share
in slot i is the row of their values at i + 1. The small field makes dealing one integer matrix
product. It costs no secrecy: fewer shares than the threshold are uniform in any field.
"""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from trodden.privacy.random_stream import RandomStream

PRIME = 65521
_GENERATOR = 17
# Sixteen elements would fall just short of 256 bits.
_ELEMENTS = 17
SECRET_BYTES = 2 * _ELEMENTS


def draw_secret(stream: RandomStream) -> bytes:
    """A uniform secret that can be shared. It is not uniform as bytes, so derive keys from it."""
    return _draw_elements(_ELEMENTS, stream).astype("<u2").tobytes()


def split(secret: bytes, count: int, threshold: int, stream: RandomStream) -> list[bytes]:
    """`count` shares of the secret's size, of which any `threshold` give it back."""
    higher_terms = _draw_elements((threshold - 1) * _ELEMENTS, stream).reshape(-1, _ELEMENTS)
    coefficients = np.vstack([np.frombuffer(secret, "<u2"), higher_terms])
    values = _powers(count, threshold) @ coefficients % PRIME
    return [row.tobytes() for row in values.astype("<u2")]


def combine(shares: Mapping[int, bytes]) -> bytes:
    """The secret behind shares given by slot. Too few shares, or a wrong one, give another."""
    points = np.array(list(shares)) + 1
    values = np.frombuffer(b"".join(shares.values()), "<u2").reshape(-1, _ELEMENTS)
    # Lagrange's weight for point i is the product over j != i of x_j / (x_j - x_i).
    power, log = _log_tables()
    numerators = log[points].sum() - log[points]
    denominators = log[(points - points[:, None]) % PRIME].sum(axis=1)
    weights = power[(numerators - denominators) % (PRIME - 1)]
    return bytes((weights @ values % PRIME).astype("<u2"))


def _draw_elements(count: int, stream: RandomStream) -> NDArray[np.int64]:
    """Drawn by rejection, since reducing modulo the prime would favour the small elements."""
    elements = np.empty(0, np.int64)
    while len(elements) < count:
        drawn = np.frombuffer(stream.read(2 * (count - len(elements))), "<u2")
        elements = np.concatenate([elements, drawn[drawn < PRIME]])
    return elements


@lru_cache(maxsize=2)
def _powers(count: int, threshold: int) -> NDArray[np.int64]:
    """Row i holds the first `threshold` powers of i + 1."""
    points = np.arange(1, count + 1)
    powers = np.ones((count, threshold), np.int64)
    for exponent in range(1, threshold):
        powers[:, exponent] = powers[:, exponent - 1] * points % PRIME
    return powers


@cache
def _log_tables() -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The generator's powers and their inverse. log[0] is 0, which leaves zeros out of products."""
    power = np.ones(1, np.int64)
    while len(power) < PRIME - 1:
        power = np.concatenate([power, power * pow(_GENERATOR, len(power), PRIME) % PRIME])
    power = power[: PRIME - 1]
    log = np.zeros(PRIME, np.int64)
    log[power] = np.arange(PRIME - 1)
    return power, log
