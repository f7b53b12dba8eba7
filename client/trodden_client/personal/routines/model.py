"""A person's routines as they are stored: by coordinates and OSM ids, so that any map will do."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from trodden.arrays import Floats
from trodden.io.files import read_stored
from trodden.roads.sphere import to_space
from trodden_client.own_folder import OwnFolder
from trodden_client.personal.routines.filter.ground import FOOTWAYS, ROADS

_FILE = "routines.json"
_Id = Annotated[int, Field(gt=-(2**63), lt=2**63)]
_Count = Annotated[int, Field(gt=0, lt=2**31)]
_Measure = Annotated[float, Field(ge=1e-6, le=1e12)]


class Means(IntEnum):
    """A mode of travel. `OWN` is the person's own vehicle, which stays where it was left."""

    FOOT = 0
    BUS = 1
    OWN = 2

    @property
    def layer(self) -> int:
        return FOOTWAYS if self is Means.FOOT else ROADS


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class KnownPlace(_Stored):
    """A goal, where the person stays, or a place where they change mode."""

    kind: Literal["goal", "stop", "parking"]
    name: str
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    spread_m: float = Field(ge=1, le=1000)
    visits: NonNegativeInt
    wait_s: _Measure  # How long they are usually there


class TripSegment(_Stored):
    """A trip segment: one mode, towards one place, from wherever it begins."""

    means: Means
    end: NonNegativeInt
    # The place that it began at, the journey's goal, and how often.
    uses: tuple[tuple[NonNegativeInt, NonNegativeInt, _Count], ...] = ()
    # The OSM nodes before, at and after a turn, and how often it was taken.
    turns: tuple[tuple[_Id, _Id, _Id, _Count], ...] = ()


class MotionModel(_Stored):
    """How someone moves in one mode."""

    pace: float = Field(gt=0, le=100)  # Their speed while moving, over the road's free-flow speed
    moving_s: _Measure  # The mean time between two halts
    halt_s: _Measure


USUAL_MOTION = (
    MotionModel(pace=1.0, moving_s=240, halt_s=40),
    MotionModel(pace=0.75, moving_s=50, halt_s=20),
    MotionModel(pace=0.85, moving_s=110, halt_s=22),
)


class Routines(_Stored):
    """The goals come first among the places, the most visited at the head."""

    format: Literal[1] = 1
    places: tuple[KnownPlace, ...] = ()
    legs: tuple[TripSegment, ...] = ()
    # The goal that was left, the one that was reached, and when it began, in seconds since 1970.
    journeys: tuple[tuple[NonNegativeInt, NonNegativeInt, float], ...] = ()
    motion: tuple[MotionModel, MotionModel, MotionModel] = USUAL_MOTION  # By `Means`
    # What the command learned them on, and follows on unless told otherwise.
    run: Path | None = None
    map: Path | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        uses = [use for leg in self.legs for use in leg.uses]
        places = [leg.end for leg in self.legs] + [use[0] for use in uses]
        goals = [use[1] for use in uses] + [goal for each in self.journeys for goal in each[:2]]
        if max(places, default=-1) >= len(self.places) or max(goals, default=-1) >= len(self.goals):
            raise ValueError("a leg or a journey names a place that is not there")
        if self.places[: len(self.goals)] != self.goals:
            raise ValueError("the goals must come first")
        return self

    @property
    def goals(self) -> tuple[KnownPlace, ...]:
        return tuple(place for place in self.places if place.kind == "goal")

    def centres(self) -> Floats:
        """The places as points in space."""
        return to_space(*np.reshape([(each.lat, each.lon) for each in self.places], (-1, 2)).T)

    def save(self, own: OwnFolder, consent: bytes) -> Path:
        """Keep them where `forget` finds them. See `OwnFolder.keep`."""
        own.keep(own.personal / _FILE, self.model_dump_json().encode(), consent)
        return own.personal / _FILE

    @classmethod
    def open(cls, own: OwnFolder) -> Self:
        """Read what `save` wrote."""
        return read_stored(own.personal / _FILE, cls, "Run `trodden routines learn` first.")
