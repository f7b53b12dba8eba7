"""The bounding box of a map to fetch."""

import math
from typing import NamedTuple

from trodden.errors import InputError
from trodden.roads.sphere import EARTH_RADIUS_M

MOST_AREA_KM2 = 2500
ORDER = "SOUTH,WEST,NORTH,EAST"
EXTRACTS = "download a regional extract, such as one from download.geofabrik.de"


class Box(NamedTuple):
    """In degrees. A box whose west is greater than its east crosses the 180th meridian."""

    south: float
    west: float
    north: float
    east: float

    def __str__(self) -> str:
        return ",".join(f"{side:.7f}".rstrip("0").rstrip(".") for side in self)

    @property
    def area_km2(self) -> float:
        width = self.east - self.west + 360 * (self.west > self.east)
        height = math.sin(math.radians(self.north)) - math.sin(math.radians(self.south))
        return (EARTH_RADIUS_M / 1000) ** 2 * math.radians(width) * height

    def halves(self) -> list[Box]:
        """Itself, or its parts on each side of the 180th meridian."""
        if self.west <= self.east:
            return [self]
        return [self._replace(east=180), self._replace(west=-180)]

    def check(self) -> None:
        """Refuse what is not a box on the Earth, or is too much to ask of a shared server."""
        if not all(abs(side) <= most for side, most in zip(self, (90, 180) * 2, strict=True)):
            raise InputError(
                f"The box {self} is not on the Earth. Give {ORDER} in degrees, latitude first."
            )
        if self.south >= self.north or not self.area_km2:
            raise InputError(
                f"The box {self} has no area. Give {ORDER}, with south less than north."
            )
        if self.area_km2 > MOST_AREA_KM2:
            cure = f"Give a smaller box, or {EXTRACTS}."
            if self.west - self.east < 180 and self.west > self.east:
                cure = f"West and east look swapped: the order is {ORDER}."
            raise InputError(
                f"The box {self} covers {math.ceil(self.area_km2):,} square km, and the limit is "
                f"{MOST_AREA_KM2:,}. {cure}"
            )


def parse_box(text: str) -> Box:
    """Four numbers between commas."""
    try:
        south, west, north, east = map(float, text.strip("()[] ").split(","))
    except ValueError:
        raise InputError(
            f"{text!r} is not a box. Write it as {ORDER}, like 41.1,-8.7,41.2,-8.55."
        ) from None
    return Box(south, west, north, east)
