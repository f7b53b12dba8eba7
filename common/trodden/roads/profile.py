"""A mode of travel as data: who may go where, how fast, and which features costs depend on."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from trodden.errors import InputError, describe_invalid
from trodden.io.files import is_toml, read_toml

Tags = Mapping[str, str]
TagTest = dict[str, list[str]]
ModeName = Literal["car", "bike", "foot", "truck", "motorcycle", "transit"]
TurnFeatureName = Literal[
    "junction",
    "left",
    "right",
    "fork",
    "sharp",
    "u_turn",
    "signal",
    "stop",
    "crossing",
    "signalled_crossing",
    "name_change",
    "to_major",
    "to_minor",
    "cross_major",
    "ferry",
    "board",
]
MODES: tuple[ModeName, ...] = get_args(ModeName)
MOST_EDGE_FEATURES = 200

_ABSENT = ("no", "none", "0")
_SHIPPED = Path(__file__).parent / "profiles"


def matches(test: TagTest, tags: Tags) -> bool:
    """Whether any key has one of its listed values. `*` is any value that does not say no."""
    for key, values in test.items():
        if key in tags and (tags[key] in values or ("*" in values and tags[key] not in _ABSENT)):
            return True
    return False


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Size(_Section):
    """A way or a barrier with a lower limit is closed."""

    height_m: float = Field(0.0, ge=0)
    width_m: float = Field(0.0, ge=0)
    length_m: float = Field(0.0, ge=0)
    weight_t: float = Field(0.0, ge=0)
    axle_load_t: float = Field(0.0, ge=0)


class Access(_Section):
    """`vehicle` lists OSM's names for the traveller, most specific first."""

    vehicle: list[str] = Field(min_length=1)
    refused: list[str]
    access_only: list[str] = ["destination", "delivery", "customers"]
    closed: TagTest = {}
    needs_permission: TagTest = {}
    pushed: TagTest = {}
    barriers: list[str] = []
    passable: list[str] | None = None
    implied_oneway: TagTest = {}
    contraflow: TagTest = {}
    size: Size = Size()

    @property
    def is_vehicle(self) -> bool:
        """Plain `oneway` and `restriction` tags bind vehicles, and not walkers."""
        return "vehicle" in self.vehicle

    @property
    def tag_tests(self) -> list[TagTest]:
        return [
            self.closed,
            self.needs_permission,
            self.implied_oneway,
            self.contraflow,
            self.pushed,
        ]


class RoadClass(_Section):
    """A value of `highway`, or `ferry`. A higher rank is a bigger road; 0 is a path or a drive."""

    speed_kmh: PositiveFloat
    rank: int = Field(ge=0, le=100)


class EdgeFeature(_Section):
    """1 where `when` holds, log(`log_of` / `over`), `slope` / `over` or `column` / `over`."""

    label: str
    when: TagTest | None = None
    log_of: Literal["@speed_kmh", "@limit_kmh", "@lanes", "@width_m"] | None = None
    slope: Literal["climb", "descent", "steep"] | None = None
    column: str | None = None
    equals: str | None = None  # Makes a column of text 1 where it has this value
    over: PositiveFloat = 1.0
    start: float = Field(0.0, ge=-3, le=3)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(each is not None for each in (self.when, self.log_of, self.slope, self.column)) != 1:
            raise ValueError("give one of `when`, `log_of`, `slope` and `column`")
        return self

    @property
    def is_bookkeeping(self) -> bool:
        """Whether it says how well a road is mapped, and nothing that a traveller would see."""
        return any(
            key in ("name", "ref", "maxspeed", "lanes", "turn:lanes") for key in self.when or ()
        )


class TurnFeature(_Section):
    """A penalty that the starting profile sets at `start_s`."""

    label: str
    start_s: float = Field(gt=0, le=86_400)


class Profile(_Section):
    """One mode. With all learned weights at zero, its costs are the starting profile."""

    mode: ModeName
    typical_trip_m: PositiveFloat
    top_speed_kmh: PositiveFloat
    pace_kmh: tuple[float, float]
    longest_pause_s: PositiveFloat = 300.0
    fastest_kmh: PositiveFloat
    speed_limit_share: float = Field(0.0, ge=0, le=1)
    climb_s_per_m: float = Field(0.0, ge=0, le=600)
    access: Access
    classes: dict[str, RoadClass] = Field(min_length=1)
    edge_features: dict[str, EdgeFeature] = Field(min_length=1, max_length=MOST_EDGE_FEATURES)
    turn_features: dict[TurnFeatureName, TurnFeature] = Field(min_length=1)

    @property
    def fingerprint(self) -> str:
        """Equal for two profiles only if a weight means the same under both."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def tag_tests(self) -> list[TagTest]:
        """All that the profile asks of a way's tags."""
        features = self.edge_features.values()
        return self.access.tag_tests + [feature.when for feature in features if feature.when]

    @property
    def weight_names(self) -> list[str]:
        """The name of each coordinate of a weight vector: edge features, then turn features."""
        return [f"edge.{name}" for name in self.edge_features] + [
            f"turn.{name}" for name in self.turn_features
        ]


def load_profile(mode: str | Path) -> Profile:
    """The shipped profile of a mode, or the one in a TOML file."""
    path = Path(mode) if is_toml(mode) else _shipped(str(mode))
    try:
        return Profile.model_validate(_with_base(path))
    except ValidationError as error:
        raise InputError(f"The profile {path} is wrong: {describe_invalid(error)}.") from error


def _shipped(mode: str) -> Path:
    if mode.lower() not in MODES:
        raise InputError(
            f"There is no mode {mode!r}. Choose from {', '.join(MODES)}, or give a .toml profile."
        )
    return _SHIPPED / f"{mode.lower()}.toml"


def _with_base(path: Path) -> dict[str, Any]:
    tables = read_toml(path, "Check the path of the profile.")
    base = tables.pop("extends", None)
    return tables if base is None else _merged(_with_base(_shipped(str(base))), tables)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, and `false` removes a key."""
    merged = dict(base)
    for key, value in changes.items():
        if value is False and key in base:
            del merged[key]
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged
