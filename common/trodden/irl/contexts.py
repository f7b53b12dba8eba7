"""When a trip is made: its part of the week in local time, and any condition such as rain.

A context is one period with one condition. Context 0 is an unknown time and no condition, and has
the plain costs. Each period and each condition has a *term*: a change to every feature's weight.
"""

from datetime import datetime
from types import NoneType
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from trodden.arrays import Floats, Ints
from trodden.errors import InputError, expect
from trodden.timezones import Timezone, hour_of_week, since_1970_s

PERIODS = "peak", "daytime", "night", "weekend"
MOST_CONDITIONS, MOST_SPELLS = 4, 100_000


def _periods(weekday: Ints, hour: Ints) -> Ints:
    is_peak = ((hour >= 7) & (hour < 10)) | ((hour >= 16) & (hour < 19))
    return np.select([(hour >= 22) | (hour < 6), weekday >= 5, is_peak], [2, 3, 0], 1)


class Contexts(BaseModel):
    """Without a time zone, costs do not depend on the time."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    timezone: Timezone | None = None
    conditions: tuple[str, ...] = Field((), max_length=MOST_CONDITIONS)

    @property
    def terms(self) -> list[str]:
        return [*(PERIODS if self.timezone else ()), *self.conditions]

    @property
    def mixing(self) -> Floats:
        """Which terms each context has, shape (contexts, terms)."""
        of_period = np.eye(len(PERIODS) + 1)[:, 1:] if self.timezone else np.zeros((1, 0))
        of_condition = np.eye(len(self.conditions) + 1)[:, 1:]
        return np.array([[*one, *other] for one in of_period for other in of_condition])

    @property
    def share_of_week(self) -> Floats:
        """For each term: the share of the week's hours in its period, or 0 for a condition."""
        week = np.bincount(_periods(*np.divmod(np.arange(7 * 24), 24))) / (7 * 24)
        return np.append(week if self.timezone else [], np.zeros(len(self.conditions)))

    @property
    def alone(self) -> dict[str, int]:
        """For each term, the context that has no other."""
        mixing = self.mixing
        numbers = (mixing * (mixing.sum(axis=1, keepdims=True) == 1)).argmax(axis=0)
        return dict(zip(self.terms, numbers.tolist(), strict=True))

    def of(self, time: datetime | None = None, condition: str | None = None) -> int:
        """One context. A time without a zone is local."""
        time_s = since_1970_s(time, self.timezone)
        expect(condition, (str, NoneType), "condition", "a name")
        names = ["", *self.conditions]
        if (name := (condition or "").casefold()) not in names:
            known = ", ".join(self.conditions) or "none"
            raise InputError(f"The run has no condition {condition!r}. It knows: {known}.")
        return int(self.number(np.array([time_s]), np.array([names.index(name)]))[0])

    def number(self, time_s: Floats, condition: Ints, otherwise: int = 0) -> Ints:
        """The context of each time since 1970, with 0 for no condition and 1 for the first."""
        usual_period, usual_condition = divmod(otherwise, len(self.conditions) + 1)
        period = np.full(len(time_s), usual_period)
        condition = np.where(condition, condition, usual_condition)
        if self.timezone:
            hour = hour_of_week(time_s, self.timezone)
            is_known = ~np.isnan(hour)
            period[is_known] = 1 + _periods(*np.divmod(hour[is_known].astype(np.int64), 24))
        return np.asarray(period * (len(self.conditions) + 1) + condition)


class Calendar(BaseModel):
    """The contexts, and the public record of which condition held from each time on."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    contexts: Contexts = Contexts()
    since_s: tuple[float, ...] = Field((), max_length=2 * MOST_SPELLS)
    condition: tuple[Annotated[int, Field(ge=0)], ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.since_s) != len(self.condition) or (np.diff(self.since_s) < 0).any():
            raise ValueError("each condition needs a time, and the times must rise")
        if max(self.condition, default=0) > len(self.contexts.conditions):
            raise ValueError("a condition has no name")
        return self

    def context_at(self, time_s: Floats) -> Ints:
        """The context of trips that start at these times."""
        if not self.contexts.terms:
            return np.zeros(len(time_s), np.int64)
        changes = np.searchsorted(self.since_s, np.nan_to_num(time_s, nan=-np.inf), side="right")
        return self.contexts.number(time_s, np.array((0, *self.condition))[changes])
