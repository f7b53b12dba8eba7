"""Who takes part in a round, and how many of them may fail it or betray it."""

import math
from fractions import Fraction
from functools import lru_cache
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

SMALLEST_COHORT = 3
LARGEST_COHORT = 1_000_000


# Cached because every device of a simulation checks the same cohort.
@lru_cache(maxsize=8)
def allowance(share: float, size: int) -> int:
    """A share of a cohort, rounded down. The share is read as the decimal that was typed."""
    return math.floor(Fraction(str(share)) * size)


class Cohort(BaseModel):
    """Of `size` devices asked, up to `dropouts` may go silent and `colluders` aid the server."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    size: int = Field(ge=1, le=LARGEST_COHORT)
    dropouts: int = Field(ge=0)
    colluders: int = Field(ge=0)

    @classmethod
    def allowing(cls, size: int, *, dropout: float, collusion: float) -> Self:
        """The cohort in which the given shares may drop out and collude."""
        return cls(
            size=size, dropouts=allowance(dropout, size), colluders=allowance(collusion, size)
        )

    @property
    def fewest_survivors(self) -> int:
        """With fewer updates than this, a round yields nothing."""
        return self.size - self.dropouts

    @property
    def fewest_honest(self) -> int:
        """How many noise shares in a sum are sure to be unknown to the server."""
        return self.fewest_survivors - self.colluders

    @model_validator(mode="after")
    def _someone_is_honest(self) -> Self:
        if self.fewest_honest < 1:
            raise ValueError("dropouts and colluders leave no honest device")
        return self
