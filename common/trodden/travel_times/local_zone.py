"""The time zone of a map, from a table that is installed."""

import numpy as np

from trodden.arrays import Floats
from trodden.roads.sphere import to_degrees

_MOST_POINTS = 100_000


def zone_at(points: Floats) -> str:
    """The zone in the middle of some points in space."""
    from tzfpy import get_tz

    lat, lon = to_degrees(np.median(points[:: len(points) // _MOST_POINTS + 1], axis=0))
    return get_tz(float(lon), float(lat)) or "UTC"
