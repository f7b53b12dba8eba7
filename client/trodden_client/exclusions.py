"""Places and dates that the owner keeps out of learning."""

import datetime
from collections import Counter
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from trodden.settings import Settings

if TYPE_CHECKING:
    from trodden_client.tracks.fixes import Fixes


class Place(Settings):
    """A circle."""

    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    radius_m: float = Field(300.0, gt=0, le=1e6)

    def __str__(self) -> str:
        return f"within {self.radius_m:g} m of {self.lat},{self.lon}"


class Dates(Settings):
    """Whole days, both in the device's time zone and in UTC, with both ends included."""

    first: datetime.date = Field(ge=datetime.date(1971, 1, 1))
    last: datetime.date = Field(le=datetime.date(2999, 1, 1))

    def __str__(self) -> str:
        return f"from {self.first} to {self.last}"

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError("the last day is before the first")
        return self


class Exclusions(Settings):
    """All of an owner's rules."""

    format: Literal[1] = 1
    places: tuple[Place, ...] = ()
    dates: tuple[Dates, ...] = ()

    def apply(self, fixes: Fixes) -> Fixes:
        """Drop the excluded fixes, and cut each track there so that no trip spans them.

        While any date is excluded, so is every fix without a time.
        """
        if not (self.places or self.dates):
            return fixes
        # Here, so that the owner's controls start at once.
        from trodden.roads.sphere import lengths, to_space
        from trodden_client.tracks.order import in_travel_order

        fixes = in_travel_order(fixes, Counter())
        is_kept = np.ones(len(fixes.lat), dtype=bool)
        for place in self.places:
            centre = to_space(np.array([place.lat]), np.array([place.lon]))
            is_kept &= ~(lengths(to_space(fixes.lat, fixes.lon) - centre) <= place.radius_m)
        for dates in self.dates:
            begins = min(_midnights_s(dates.first))
            ends = max(_midnights_s(dates.last + datetime.timedelta(days=1)))
            is_kept &= (fixes.time_s < begins) | (fixes.time_s >= ends)
        track = np.cumsum(~is_kept | (np.diff(fixes.track, prepend=-1) != 0))
        return fixes._replace(track=track).take(is_kept)


def _midnights_s(day: datetime.date) -> list[float]:
    """Local and UTC. A time with no zone is held as if it were UTC."""
    zones = None, datetime.UTC
    return [datetime.datetime.combine(day, datetime.time(), zone).timestamp() for zone in zones]
