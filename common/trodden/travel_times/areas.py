"""A square grid over a map, whose cells each have a pace of their own."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from trodden.arrays import Floats, Ints
from trodden.roads.network import Roads
from trodden.roads.sphere import displace, to_degrees, to_space

SIDE = 20
CELLS = SIDE**2
_SMALLEST_CELL_M, _MOST_POINTS = 250.0, 100_000


class Areas(BaseModel):
    """Cells run east and then north, around a centre in degrees."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    cell_m: float = Field(ge=_SMALLEST_CELL_M)

    @classmethod
    def over(cls, roads: Roads) -> Self:
        """Over nearly all the roads: a ferry's far end does not set the scale."""
        points = roads.segments.point[:: len(roads.segments.point) // _MOST_POINTS + 1]
        middle = np.median(points, axis=0)
        low, high = np.quantile(_east_north_m(points, middle), [0.005, 0.995], axis=0)
        lat, lon = to_degrees(displace(middle[None], (low + high)[None] / 2)[0])
        cell_m = max(float((high - low).max()) / SIDE, _SMALLEST_CELL_M)
        return cls(lat=float(lat), lon=float(lon), cell_m=cell_m)

    def of_edges(self, roads: Roads) -> Ints:
        """`CELLS` for an edge that is beyond the grid by over a cell."""
        point, first = roads.segments.point, roads.segments.first_point
        centre = to_space(np.array(self.lat), np.array(self.lon))
        middles = (point[first[:-1]] + point[first[1:] - 1]) / 2
        place = _east_north_m(middles, centre) / self.cell_m + SIDE / 2
        is_near = (np.abs(place - SIDE / 2).max(axis=1) < SIDE / 2 + 1) & (middles @ centre > 0)
        column, row = place.clip(0, SIDE - 1).astype(np.int32).T
        return np.where(is_near, row * SIDE + column, CELLS)[roads.edges.segment]


def _east_north_m(points: Floats, centre: Floats) -> Floats:
    axes = displace(np.array([centre, centre]), np.eye(2)) - displace(
        centre[None], np.zeros((1, 2))
    )
    return np.asarray((points - centre) @ axes.T)
