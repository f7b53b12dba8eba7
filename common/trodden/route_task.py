"""The task of learning road costs: what the server broadcasts, and what a device's vector holds.

    [level, gain, features..., each context term's features..., places...]

`level` is the device's mean mirror score under the starting profile, and `gain` is what the current
costs add to it. They share the clip with the gradients, which fill the length that they leave.
`places` first tells where on the map trips end, and later holds the street terms' gradient.
While its last coordinate is free, that tells how much of the gradient is from answers, not trips.
"""

import io
import math
import zipfile
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trodden.arrays import Floats
from trodden.config import Method
from trodden.costs.contexts import Calendar, Contexts
from trodden.costs.streets import StreetTerms
from trodden.errors import ProtocolError, describe_invalid
from trodden.roads.profile import Profile

NAME = "road_costs"

# A typical level and gain take about a twentieth of the squared length; the extremes take 0.97.
LEVEL_SCALE, GAIN_SCALE, LARGEST_GAIN = 0.8, 2.0, 0.45
PLACES = 512
MOST_STREET_TERMS = 2500
# The most of a vector's squared length that zones and streets get.
ZONES_SHARE, STREETS_SHARE = 0.3, 0.85
ANSWERS_SCALE = 0.3
_STATISTICS = 2
# A gradient shorter than this is rounding error, and is not blown up to the clip.
NEGLIGIBLE = 1e-9
_LARGEST = 1e6


class Header(BaseModel):
    """The part of a broadcast that is not arrays."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    profile: str
    method: Method
    calendar: Calendar
    outer_loop: int = Field(ge=0, lt=2**31)
    learns_contexts: bool


class Broadcast(NamedTuple):
    """One round's parameters. Alternatives are made under `outer_loop_weights`."""

    header: Header
    outer_loop_weights: Floats
    weights: Floats  # See `costs.model`
    whitening: Floats  # (features, features)
    zones: Floats  # (zones, 3): their centres, while the server asks where trips end
    streets: StreetTerms
    projection: Floats  # (features + street terms, up to PLACES), once street terms are learned

    @property
    def has_free_place(self) -> bool:
        """Whether the vector's last coordinate is left over for the share of answers."""
        return max(1 + len(self.zones), self.projection.shape[1]) < PLACES

    def to_bytes(self) -> bytes:
        """A NumPy archive, in the types that `read_broadcast` expects."""
        given = self._asdict() | self.streets._asdict()
        given["header"] = np.frombuffer(self.header.model_dump_json().encode(), np.uint8)
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, kind in _KINDS.items():
                archive.writestr(zipfile.ZipInfo(name), np.asarray(given[name], kind).tobytes())
        return buffer.getvalue()


_KINDS = {
    "header": "u1",
    "outer_loop_weights": "<f4",
    "weights": "<f4",
    "whitening": "<f4",
    "zones": "<f4",
    "way_key": "<i8",
    "term": "<u2",
    "turn_keys": "<i8",
    "projection": "<f2",
}


class Update(NamedTuple):
    """A vector's parts. For a mean of vectors, a person with no trips counts as 0.5, 0 and 0."""

    level: float
    gain: float
    features: Floats
    contexts: Floats  # (terms, features)
    places: Floats

    @classmethod
    def of_no_trips(cls, features: int, terms: int) -> Update:
        """It packs to zeros."""
        return cls(0.5, 0.0, np.zeros(features), np.zeros((terms, features)), np.zeros(0))


def vector_length(profile: Profile, contexts: Contexts = Contexts()) -> int:
    """How many coordinates an update has."""
    return _STATISTICS + len(profile.weight_names) * (1 + len(contexts.terms)) + PLACES


def read_broadcast(parameters: bytes, profile: Profile) -> Broadcast:
    """Check the parameters that came in a message."""
    try:
        with zipfile.ZipFile(io.BytesIO(parameters)) as archive:
            if any(member.compress_type or member.flag_bits & 1 for member in archive.infolist()):
                raise ValueError("it is compressed or encrypted")
            arrays = {name: np.frombuffer(archive.read(name), _KINDS[name]) for name in _KINDS}
        header = Header.model_validate_json(arrays["header"].tobytes())
        if header.profile != profile.fingerprint:
            raise ProtocolError(
                "the server has another profile; install the same version of Trodden"
            )
        return _shaped(header, arrays, len(profile.weight_names))
    except ValidationError as error:
        raise ProtocolError(f"the broadcast is malformed: {describe_invalid(error)}") from error
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError, NotImplementedError) as error:
        raise ProtocolError(f"the broadcast is malformed: {error}") from error


def _shaped(header: Header, arrays: dict[str, Any], features: int) -> Broadcast:
    term = arrays["term"].reshape(len(arrays["way_key"]), 2)
    streets = StreetTerms(arrays["way_key"], term, arrays["turn_keys"].reshape(-1, 2))
    weights = features * (1 + len(header.calendar.contexts.terms)) + streets.size
    broadcast = Broadcast(
        header,
        arrays["outer_loop_weights"].reshape(weights),
        arrays["weights"].reshape(weights),
        arrays["whitening"].reshape(features, features),
        arrays["zones"].reshape(-1, 3),
        streets,
        arrays["projection"].reshape(features + streets.size, -1).astype(np.float32),
    )
    if not all(
        (np.abs(array) <= _LARGEST).all() for array in (*broadcast[1:4], broadcast.projection)
    ):
        raise ValueError("a number is too large")
    if not np.isfinite(broadcast.zones).all() or (np.diff(streets.way_key) <= 0).any():
        raise ValueError("a zone is not a place, or the ways are out of order")
    if (
        max(1 + len(broadcast.zones), broadcast.projection.shape[1]) > PLACES
        or streets.size > MOST_STREET_TERMS
    ):
        raise ValueError("it has too many places")
    return broadcast


def zone_places(ends_by_zone: Floats) -> Floats:
    """A first place of known size, which tells the server how much of a vector the places fill."""
    return np.sqrt(np.append(ends_by_zone.sum() / 3, ends_by_zone))


def fullness(zone_mean: Floats) -> float:
    """From a mean of `zone_places`: how much of the places' most that a typical person fills."""
    return min(4 * float(zone_mean[0]) ** 2 / ZONES_SHARE, 1.0)


def pack(update: Update, places_share: float, answers_share: float = 0.0) -> Floats:
    """One person's vector, of length 1: however many trips they have, each has one equal vote.

    The places get their share of the squared length, and features and contexts split the rest.
    """
    gain = min(max(update.gain, -LARGEST_GAIN), LARGEST_GAIN)
    statistics = LEVEL_SCALE * (update.level - 0.5), GAIN_SCALE * gain
    parts = [part.astype(np.float64).ravel() for part in update[2:]]
    sizes = [math.sqrt(part @ part) for part in parts]
    is_used = [size > NEGLIGIBLE for size in sizes]
    shares = [*[(1 - places_share) / max(sum(is_used[:2]), 1)] * 2, places_share]
    shares = [share * used for share, used in zip(shares, is_used, strict=True)]
    free, room = np.zeros(PLACES - len(update.places)), 1 - math.hypot(*statistics) ** 2
    free[-1:] = ANSWERS_SCALE * answers_share * math.sqrt(room)
    room = (room - float(free @ free)) / max(sum(shares), NEGLIGIBLE)
    for part, size, share in zip(parts, sizes, shares, strict=True):
        part *= math.sqrt(room * share) / max(size, NEGLIGIBLE)
    return np.concatenate([statistics, *parts, free])


def unpack(vector: Floats, profile: Profile) -> Update:
    """The parts of a mean of vectors."""
    level, gain = float(vector[0]) / LEVEL_SCALE + 0.5, float(vector[1]) / GAIN_SCALE
    gradients = vector[_STATISTICS:-PLACES].reshape(-1, len(profile.weight_names))
    return Update(level, gain, gradients[0], gradients[1:], vector[-PLACES:])
