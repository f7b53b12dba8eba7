"""The few points of a line that show it as a whole."""

import numpy as np

from trodden.arrays import Floats
from trodden.kernels import inner_kernel, kernel

# A simplified line is right to about a pixel when the whole route fills a screen.
_PIXELS = 1000


@kernel
def simplified(lon_lat: Floats) -> Floats:
    """Douglas and Peucker (1973): split at the point that strays furthest, until none strays."""
    west, south, east, north = np.inf, np.inf, -np.inf, -np.inf
    for row in range(len(lon_lat)):
        west, east = min(west, lon_lat[row, 0]), max(east, lon_lat[row, 0])
        south, north = min(south, lon_lat[row, 1]), max(north, lon_lat[row, 1])
    tolerance = max((east - west + 180) % 360 - 180, north - south) / _PIXELS
    kept, stops = np.empty_like(lon_lat), np.empty(len(lon_lat) + 1, np.int64)
    stops[0], stops[1], depth, start, size = len(lon_lat) - 1, 0, 2, 0, 0
    while depth:
        furthest = _furthest(lon_lat, start, stops[depth - 1], tolerance**2)
        if furthest >= 0:
            stops[depth], depth = furthest, depth + 1
        else:
            start, depth = stops[depth - 1], depth - 1
            kept[size, 0], kept[size, 1], size = lon_lat[start, 0], lon_lat[start, 1], size + 1
    return kept[:size]


@inner_kernel
def _furthest(line: Floats, start: int, stop: int, squared: float) -> int:
    """The point between two that is furthest from their chord, or -1 if none is `squared` away."""
    east, north = line[stop, 0] - line[start, 0], line[stop, 1] - line[start, 1]
    furthest, scale = -1, 1 / max(east**2 + north**2, 1e-30)
    for row in range(start + 1, stop):
        x, y = line[row, 0] - line[start, 0], line[row, 1] - line[start, 1]
        share = min(max((x * east + y * north) * scale, 0.0), 1.0)
        x, y = x - share * east, y - share * north
        away = x * x + y * y
        if away > squared:
            furthest, squared = row, away
    return furthest
