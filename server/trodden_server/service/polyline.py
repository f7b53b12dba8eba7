"""The encoded polyline format: steps in latitude and longitude, five bits to a character."""

import re

import numpy as np

from trodden.arrays import Floats, Ints, kernel

_NUMBER = re.compile("[_-~]{0,6}[?-^]")


def encode(lon_lat: Floats, decimals: int) -> str:
    """Rows of longitude and latitude as text."""
    return _characters(lon_lat, 10.0**decimals).tobytes().decode()


def decode(text: str, decimals: int) -> Floats | None:
    """None if the text is not a polyline."""
    numbers = _NUMBER.findall(text)
    if len(numbers) % 2 or sum(map(len, numbers)) != len(text):
        return None
    words = [sum((ord(c) - 63 & 31) << 5 * at for at, c in enumerate(each)) for each in numbers]
    steps = np.array([word >> 1 ^ -(word & 1) for word in words], np.int64).reshape(-1, 2)
    return np.asarray(steps.cumsum(axis=0)[:, ::-1] / 10**decimals)


@kernel
def _characters(lon_lat: Floats, scale: float) -> Ints:
    text, size = np.empty(14 * len(lon_lat), np.uint8), 0
    for row in range(len(lon_lat)):
        for axis in (1, 0):
            step = round(lon_lat[row, axis] * scale)
            step -= round(lon_lat[row - 1, axis] * scale) if row else 0
            word = step << 1 ^ step >> 63
            while word >= 32:
                text[size], size, word = (word & 31) + 95, size + 1, word >> 5
            text[size], size = word + 63, size + 1
    return text[:size]
