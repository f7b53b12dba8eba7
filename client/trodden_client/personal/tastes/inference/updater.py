"""From all that is known of a person, their trips and then their answers, to a posterior."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from trodden.arrays import Floats
from trodden_client.personal.tastes.answers import Answers, Topic
from trodden_client.personal.tastes.inference.posterior import ImportanceSampler, Posterior
from trodden_client.personal.tastes.inference.traits import Traits

_STEPS_KEPT = 16


class TripEvidence(BaseModel):
    """exp(pull . t - t . precision . t / 2), for the traits t that are named."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    trips: int = Field(ge=0)
    names: list[str]
    precision: list[list[float]]
    pull: list[float]

    @model_validator(mode="after")
    def _is_a_gaussian(self) -> Self:
        if {len(self.pull), len(self.precision), *map(len, self.precision)} != {len(self.names)}:
            raise ValueError("it needs a pull and a row of precisions for each name")
        if not self.names or np.linalg.eigvalsh(self.precision).min() < -1e-3:
            raise ValueError("its precision is empty or negative")
        return self

    def for_traits(self, traits: Traits) -> tuple[Floats, Floats]:
        """The precision and the pull. A trait that only one side knows is left at zero."""
        is_same = np.array(traits.names)[:, None] == np.array(self.names)
        return is_same @ np.array(self.precision) @ is_same.T, is_same @ np.array(self.pull)


class PosteriorUpdater:
    """It keeps its last few steps, so that one more reply, or one fewer, needs no fresh start."""

    def __init__(self, traits: Traits) -> None:
        self._traits = traits
        self._trips: TripEvidence | None = None
        self._heard: tuple[Topic, ...] = ()
        self._after = {0: Posterior.prior(traits)}  # By the number of topics
        self.hearing: ImportanceSampler | None = None  # Of the last topic

    def begin_with(self, trips: TripEvidence | None) -> None:
        """Take trips as evidence of the relaxed taste, in place of any earlier ones."""
        if trips != self._trips:
            prior = Posterior.prior(self._traits)
            self._after = {0: prior.given(*trips.for_traits(self._traits)) if trips else prior}
            self._trips, self._heard, self.hearing = trips, (), None

    def posterior(self, answers: Answers) -> Posterior:
        topics = answers.topics
        if topics != self._heard:
            # The last topic is always heard again, since follow-ups are chosen by its hearing.
            done = max(
                count
                for count in self._after
                if count < max(len(topics), 1) and topics[:count] == self._heard[:count]
            )
            after = {count: each for count, each in self._after.items() if count <= done}
            self.hearing = None
            for count in range(done, len(topics)):
                self.hearing = ImportanceSampler(after[count], topics[count], self._traits)
                after[count + 1] = self.hearing.after(topics[count])
                if count > _STEPS_KEPT:
                    after.pop(count - _STEPS_KEPT, None)
            self._heard, self._after = topics, after
        return self._after[len(topics)]
