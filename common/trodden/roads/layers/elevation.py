"""How much each segment climbs, from elevation rasters."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import rasterio.warp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import spsolve

from trodden.arrays import Bools, Floats, Ints, offsets, ranges
from trodden.errors import InputError
from trodden.roads.layers import LayerMissesMapError
from trodden.roads.network import Segments, points_along, segment_lengths_m
from trodden.roads.sphere import to_degrees

SAMPLE_EVERY_M = 50.0
STEEP_GRADE = 0.08
# A raster is too coarse for a road on a cliff, and gives it grades that no road has.
STEEPEST_GRADE = 0.3
_TILE = 1024
# Other drivers, and files beside a raster, can make GDAL read from the network.
_DRIVERS = ["GTiff", "SRTMHGT"]
_OFFLINE = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": "NO"}
_log = logging.getLogger(__name__)


class Slopes(NamedTuple):
    """Each has shape (segments, 2): along the way, and against it."""

    climb: Floats  # Metres gained per metre
    steep: Floats  # The share of the length that climbs steeply


def find_slopes(segments: Segments, is_level: Bools, rasters: Sequence[Path]) -> Slopes:
    """A level segment, such as a bridge or a tunnel, has an even grade from end to end."""
    length_m = np.maximum(segment_lengths_m(segments), 1e-9)
    pieces = np.where(is_level, 1, np.ceil(length_m / SAMPLE_EVERY_M)).astype(np.int64)
    first = offsets(pieces + 1)
    segment = np.repeat(np.arange(len(pieces)), pieces + 1)
    along_m = ranges(np.zeros_like(pieces), pieces + 1) * (length_m / pieces)[segment]
    height_m = heights_m(*to_degrees(points_along(segments, segment, along_m)), rasters)
    ends = np.stack([first[:-1], first[1:] - 1])
    node = segments.point_id[np.stack([segments.first_point[:-1], segments.first_point[1:] - 1])]
    height_m[ends] = _spanned(node, height_m[ends], is_level, length_m)

    grade = np.nan_to_num(np.diff(height_m, append=0.0)) / (length_m / pieces)[segment]
    grade[ends[1]] = 0.0
    both_ways = np.clip(np.stack([grade, -grade], axis=1), 0, STEEPEST_GRADE)
    climb, steep = (
        np.add.reduceat(values, first[:-1], dtype=np.float64) / pieces[:, None]
        for values in (both_ways, both_ways > STEEP_GRADE)
    )
    return Slopes(climb, steep)


def heights_m(lat: Floats, lon: Floats, rasters: Sequence[Path]) -> Floats:
    """From the first raster that has a value at each place, and NaN where none has."""
    height_m = np.full(len(lat), np.nan)
    for path in rasters:
        missing = np.flatnonzero(np.isnan(height_m))
        try:
            with (
                warnings.catch_warnings(action="error", category=NotGeoreferencedWarning),
                rasterio.Env(**_OFFLINE),
                DatasetReader(str(path.absolute()), driver=_DRIVERS) as raster,
            ):
                height_m[missing] = _sample(raster, lat[missing], lon[missing])
        except (RasterioError, NotGeoreferencedWarning, ValueError) as error:
            raise InputError(
                f"{path} cannot be read as elevation ({error}). Give a GeoTIFF with a coordinate "
                "system, or an HGT tile under its own name, such as N42E001.hgt."
            ) from error
    if (unknown := np.isnan(height_m).mean()) == 1:
        raise LayerMissesMapError(
            f"The elevation in {rasters[0]} covers none of the map, which is around "
            f"{np.median(lat):.2f},{np.median(lon):.2f}. Give tiles of that area."
        )
    if unknown > 0.01:
        _log.warning("The elevation misses %.0f%% of the map, which counts as flat.", 100 * unknown)
    return height_m


def _sample(raster: DatasetReader, lat: Floats, lon: Floats) -> Floats:
    """Bilinear, leaving out voids. Only the tiles that hold a place are read."""
    if raster.crs != "EPSG:4326":
        lon, lat = map(np.array, rasterio.warp.transform("EPSG:4326", raster.crs, lon, lat))
    to_pixels = np.reshape(~raster.transform, (3, 3))[1::-1]
    place = to_pixels @ np.stack([lon, lat, np.ones(len(lat))])
    inside = np.flatnonzero(((place >= 0) & (place <= np.array(raster.shape)[:, None])).all(axis=0))
    tile = (place[:, inside] // _TILE).astype(np.int64)
    height_m = np.full(len(lat), np.nan)
    for corner in np.unique(tile, axis=1).T:
        rows = inside[(tile == corner[:, None]).all(axis=0)]
        low = np.maximum(corner * _TILE - 1, 0)
        window = Window(low[1], low[0], _TILE + 2, _TILE + 2)
        cells = np.ma.masked_invalid(
            raster.read(1, window=window, masked=True, out_dtype="float32")
        )
        total, weight = (
            map_coordinates(values, place[:, rows] - 0.5 - low[:, None], order=1, mode="nearest")
            for values in (cells.filled(0), 1 - np.ma.getmaskarray(cells).astype(np.float32))
        )
        height_m[rows] = total / np.where(weight > 0.01, weight, np.nan)
    return np.asarray(height_m * raster.scales[0] + raster.offsets[0])


def _spanned(node_id: Ints, ground_m: Floats, is_level: Bools, length_m: Floats) -> Floats:
    """The heights of segments' ends, shape (2, segments), with joints in mid-air or underground.

    Such a joint takes the mean of its neighbours, weighed by nearness, which makes grades even.
    """
    ids, node = np.unique(node_id, return_inverse=True)
    height_m, is_free = np.zeros(len(ids)), np.ones(len(ids), dtype=bool)
    height_m[node] = ground_m
    is_free[node[:, ~is_level]] = False
    is_span = is_level & np.isfinite(ground_m).all(axis=0)
    is_free &= np.bincount(node[:, is_span].ravel(), minlength=len(ids)) > 1
    if is_free.any():
        nearness = 1 / np.maximum(length_m[is_span], 1.0)
        links = csr_array((nearness, tuple(node[:, is_span])), shape=(len(ids),) * 2)
        links = links + links.T
        pull = csr_array(diags_array(links.sum(axis=1)) - links)[np.flatnonzero(is_free)]
        # A faint pull to the ground settles a span that is joined to nothing.
        system = pull[:, np.flatnonzero(is_free)] + diags_array(np.full(is_free.sum(), 1e-9))
        fixed_m = np.where(is_free, 0.0, np.nan_to_num(height_m))
        height_m[is_free] = spsolve(system.tocsc(), 1e-9 * height_m[is_free] - pull @ fixed_m)
    return height_m[node]
