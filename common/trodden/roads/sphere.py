"""Places as points in space, in metres from the Earth's centre.

Straight-line distance between such points needs no projection, so it holds at any latitude and
across the 180th meridian. It is 1 mm short of the distance over the surface at 10 km.
"""

import numpy as np

from trodden.arrays import Bools, Floats, kernel

EARTH_RADIUS_M = 6_371_008.8


def is_on_earth(lat: Floats, lon: Floats) -> Bools:
    """False for NaN too."""
    return (np.abs(lat) <= 90) & (np.abs(lon) <= 180)


def to_space(lat: Floats, lon: Floats) -> Floats:
    """Degrees, shape (n,), to points, shape (n, 3)."""
    north, east = np.radians(lat, dtype=np.float64), np.radians(lon, dtype=np.float64)
    ring = np.cos(north)
    axes = ring * np.cos(east), ring * np.sin(east), np.sin(north)
    return np.asarray(EARTH_RADIUS_M * np.stack(axes, axis=-1))


def to_degrees(points: Floats) -> tuple[Floats, Floats]:
    """Latitudes and longitudes of points."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def lengths(vectors: Floats) -> Floats:
    """The length of each row."""
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)))


def displace(points: Floats, east_north_m: Floats) -> Floats:
    """Move points, shape (n, 3), over the surface by offsets, shape (n, 2)."""
    east = np.cross([0.0, 0.0, 1.0], points)
    east /= lengths(east)[:, None]
    north = np.cross(points, east) / EARTH_RADIUS_M
    moved = points + east_north_m[:, :1] * east + east_north_m[:, 1:] * north
    return np.asarray(moved * (EARTH_RADIUS_M / lengths(moved))[:, None])


def left_turn_degrees(before: Floats, after: Floats, at: Floats) -> Floats:
    """The angle from one heading to the next, seen from above: left is positive."""
    sine = np.einsum("ij,ij->i", np.cross(before, after), at) / EARTH_RADIUS_M
    return np.asarray(np.degrees(np.arctan2(sine, np.einsum("ij,ij->i", before, after))))


@kernel
def distance_m(points: Floats, one: int, other: int) -> float:
    """Between two rows of points, for use in kernels."""
    squared = 0.0
    for axis in range(3):
        squared += (points[one, axis] - points[other, axis]) ** 2
    return float(np.sqrt(squared))


@kernel
def surface_m(lat: Floats, lon: Floats, one: int, other: int) -> float:
    """Between two nearby rows of degrees, where there are too many to turn into points."""
    east = (lon[other] - lon[one] + 180) % 360 - 180
    east *= np.cos(np.radians(lat[one] + lat[other]) / 2)
    return float(EARTH_RADIUS_M * np.radians(np.sqrt(east**2 + (lat[other] - lat[one]) ** 2)))


@kernel
def to_lon_lat(points: Floats) -> Floats:
    """Points, shape (n, 3), as rows of longitude and latitude, to about 10 cm."""
    rows = np.empty((len(points), 2))
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        rows[row, 0] = np.rint(np.degrees(np.arctan2(y, x)) * 1e6) / 1e6
        rows[row, 1] = np.rint(np.degrees(np.arctan2(z, np.sqrt(x * x + y * y))) * 1e6) / 1e6
    return rows


@kernel
def bearing(points: Floats, one: int, other: int) -> float:
    """From one row of points to a nearby one, in degrees clockwise from north."""
    x, y, z = points[one, 0], points[one, 1], points[one, 2]
    along_x, along_y, along_z = points[other, 0] - x, points[other, 1] - y, points[other, 2] - z
    east = x * along_y - y * along_x
    north = (along_z * (x * x + y * y) - z * (x * along_x + y * along_y)) / EARTH_RADIUS_M
    return float(np.degrees(np.arctan2(east, north)) % 360)


@kernel
def from_lon_lat(rows: Floats) -> Floats:
    """The reverse of `to_lon_lat`."""
    points = np.empty((len(rows), 3))
    for row in range(len(rows)):
        east, north = np.radians(rows[row, 0]), np.radians(rows[row, 1])
        points[row, 0] = EARTH_RADIUS_M * (np.cos(north) * np.cos(east))
        points[row, 1] = EARTH_RADIUS_M * (np.cos(north) * np.sin(east))
        points[row, 2] = EARTH_RADIUS_M * np.sin(north)
    return points
