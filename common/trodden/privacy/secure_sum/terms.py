"""The public terms of one round, and the checked form of them that both sides work from."""

import hashlib
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from trodden.errors import ProtocolError
from trodden.privacy.cohort import LARGEST_COHORT, SMALLEST_COHORT, Cohort
from trodden.privacy.random_stream import RandomStream
from trodden.privacy.roster import Roster
from trodden.privacy.secure_sum import bounds

DeviceId = Annotated[int, Field(ge=0, lt=2**64, strict=True)]


class Terms(BaseModel):
    """Who stands where on the ring, how many neighbours each has, and the shares a secret needs."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    ring: tuple[DeviceId, ...] = Field(max_length=LARGEST_COHORT)
    neighbours: int = Field(ge=2, le=bounds.MOST_NEIGHBOURS, strict=True)
    threshold: int = Field(ge=1, strict=True)


def draw_terms(device_ids: Iterable[int], cohort: Cohort, stream: RandomStream) -> Terms:
    """Put the devices in random order, with the degree and threshold that the cohort calls for."""
    ids = sorted(device_ids)
    _check_ring(ids, cohort)
    # Sorting by 128 random bits makes ties, which would favour the sorted order, negligible.
    order = np.lexsort(stream.words(2 * len(ids)).reshape(2, -1))
    neighbours, threshold = bounds.degree_and_threshold(cohort)
    return Terms(ring=tuple(ids[i] for i in order), neighbours=neighbours, threshold=threshold)


@dataclass(frozen=True)
class Agreement:
    """All that is public about a round, checked. `digest` ties every key and message to it.

    A device's *circle* is itself and its neighbours, in ring order. Each member holds one share
    of the device's secrets, and its index in the circle is its *slot*.
    """

    terms: Terms
    cohort: Cohort
    length: int
    roster: Roster
    places: Mapping[int, int]
    digest: bytes

    @property
    def circle_size(self) -> int:
        return self.terms.neighbours + 1

    def circle(self, device_id: int) -> list[int]:
        """The device and its neighbours. Being neighbours is mutual."""
        ring = self.terms.ring
        first = self.places[device_id] - self.terms.neighbours // 2
        return [ring[(first + slot) % len(ring)] for slot in range(self.circle_size)]

    def slot(self, member: int, *, around: int) -> int:
        """The index of `member` in the circle of the device `around`."""
        first = self.places[around] - self.terms.neighbours // 2
        return (self.places[member] - first) % self.cohort.size


# Cached because every device of a simulation checks the same terms.
@lru_cache(maxsize=2)
def agree(terms: Terms, cohort: Cohort, length: int, context: bytes, roster: Roster) -> Agreement:
    """Check the terms against the cohort and the roster."""
    _check_ring(terms.ring, cohort)
    for device_id in terms.ring:
        if device_id not in roster.keys:
            raise ProtocolError(f"device {device_id} of the ring is not on roster {roster.number}")
    _check_graph(terms, cohort)
    if not 0 < length < 2**32:
        raise ProtocolError(f"a vector cannot have length {length}")
    sizes = (cohort.size, cohort.dropouts, cohort.colluders, terms.neighbours, terms.threshold)
    facts = struct.pack(f"<{6 + cohort.size}Q", *sizes, length, *terms.ring)
    digest = hashlib.sha256(b"trodden secure sum 1\n" + facts + context).digest()
    places = {device_id: place for place, device_id in enumerate(terms.ring)}
    return Agreement(terms, cohort, length, roster, places, digest)


def _check_ring(ring: list[int] | tuple[int, ...], cohort: Cohort) -> None:
    if cohort.size < SMALLEST_COHORT:
        raise ProtocolError(
            f"a cohort of {cohort.size} is below the minimum of {SMALLEST_COHORT} for a secure sum"
        )
    if len(ring) != cohort.size:
        raise ProtocolError(f"the ring has {len(ring)} devices but the cohort has {cohort.size}")
    if len(set(ring)) != len(ring):
        raise ProtocolError("the ring lists a device twice")


def _check_graph(terms: Terms, cohort: Cohort) -> None:
    neighbours, threshold, everyone = terms.neighbours, terms.threshold, cohort.size - 1
    if neighbours > everyone or (neighbours < everyone and neighbours % 2):
        raise ProtocolError(f"a ring of {cohort.size} cannot give each {neighbours} neighbours")
    if threshold > neighbours + 1:
        raise ProtocolError(f"a threshold of {threshold} is more than the {neighbours + 1} shares")
    fewest_neighbours, lowest_threshold = bounds.degree_and_threshold(cohort)
    if neighbours < fewest_neighbours:
        raise ProtocolError(
            f"{neighbours} neighbours are too few: this cohort needs {fewest_neighbours}"
        )
    if threshold < lowest_threshold:
        raise ProtocolError(
            f"a threshold of {threshold} is too low: this cohort needs {lowest_threshold}"
        )
    # More neighbours at the same threshold is weaker, since more of them may be colluders.
    if bounds.leak_chance(cohort, neighbours, threshold) > bounds.LEAK_CHANCE:
        raise ProtocolError(f"a threshold of {threshold} is too low for {neighbours} neighbours")
