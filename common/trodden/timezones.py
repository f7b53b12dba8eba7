"""Time zones: as a setting, for the hour of the week, and for times that name none."""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from types import NoneType
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from trodden.errors import expect

# From 1970 to 2200. Anything else is a clock that is wrong.
LATEST_S = 7.26e9
# No zone's offset changes within one of these.
_STEP_S = 900


@cache
def _known_zone(name: str) -> str:
    zones = {zone.casefold(): zone for zone in available_timezones()}
    if name.casefold() not in zones:
        raise ValueError(f"{name!r} is not a time zone; give one like Europe/Lisbon")
    return zones[name.casefold()]


Timezone = Annotated[str, AfterValidator(_known_zone)]


def from_local(
    time_s: NDArray[np.floating], is_local: NDArray[np.bool_], zone: tzinfo | None
) -> NDArray[np.floating]:
    """True times, from some that hold a zone's clock as if it were UTC. None is this device's zone.

    Of an hour that the clocks repeat, the first is taken.
    """
    rows = np.flatnonzero(is_local & (time_s > 86_400) & (time_s < LATEST_S))
    steps_s, step = np.unique(time_s[rows] // _STEP_S * _STEP_S, return_inverse=True)
    true_s = [
        datetime.fromtimestamp(each, UTC).replace(tzinfo=zone).timestamp() for each in steps_s
    ]
    time_s = time_s.copy()
    time_s[rows] += (np.array(true_s) - steps_s)[step]
    return time_s


def since_1970_s(time: datetime | None, zone: str | None) -> float:
    """A time without a zone is local. NaN without a time, or a zone for it to matter in."""
    expect(time, (datetime, NoneType), "time", "a datetime")
    if not (time and zone):
        return np.nan
    return time.replace(tzinfo=time.tzinfo or ZoneInfo(zone)).timestamp()


def to_end_of_day(time_s: float, zone: str) -> float:
    """For the first moment of a day on a zone's clocks, that of the next. Other times stay."""
    clock = datetime.fromtimestamp(time_s, ZoneInfo(zone))
    is_first = datetime.fromtimestamp(time_s - 1, clock.tzinfo).date() != clock.date()
    return (clock.replace(hour=0) + timedelta(1)).timestamp() if is_first else time_s


def hour_on_clock(time: datetime) -> float:
    """Hours since Monday 00:00, in its own zone."""
    return 24 * time.weekday() + time.hour + time.minute / 60 + time.second / 3600


def hour_of_week(time_s: NDArray[np.floating], zone: str) -> NDArray[np.floating]:
    """Hours since Monday 00:00 on a zone's clocks. NaN for a time that is not known, or wrong."""
    hours, clock = np.full(len(time_s), np.nan), ZoneInfo(zone)
    rows = np.flatnonzero((time_s >= 0) & (time_s < LATEST_S))
    steps_s, step = np.unique(time_s[rows] // _STEP_S * _STEP_S, return_inverse=True)
    times = (datetime.fromtimestamp(each, clock) for each in steps_s.tolist())
    begins = np.array([*map(hour_on_clock, times)])
    hours[rows] = begins[step] + time_s[rows] % _STEP_S / 3600
    return hours
