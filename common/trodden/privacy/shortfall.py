"""Whether there are enough people to learn privately, judged by their number and the settings."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

from trodden.config import Config
from trodden.privacy.cohort import SMALLEST_COHORT
from trodden.privacy.schedule import plan_schedule

# See `Schedule.noise_on_run`. With more noise than this, little is learned.
MOST_NOISE = 0.059
_EPSILONS_TO_OFFER = 0.25, 0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0
_MOST_PEOPLE = 10**7


@dataclass(frozen=True)
class Shortfall:
    """`cure` holds the settings that would work with the people there are."""

    people: int
    people_needed: int
    epsilon: float
    cure: dict[str, Any]
    can_train: bool

    @property
    def caveat(self) -> str:
        """To follow advice on a second run, where the first goes on."""
        return " Its epsilon would add to this run's." * (
            self.can_train and "privacy" not in self.cure
        )

    def __str__(self) -> str:
        count = "1 person is" if self.people == 1 else f"{self.people} people are"
        outcome = (
            "The model will stay close to the starting profile."
            if self.can_train
            else f"A secure sum needs at least {SMALLEST_COHORT}."
        )
        needed = (
            f"{'about' if self.people_needed < _MOST_PEOPLE else 'over'} {self.people_needed:,}"
        )
        return (
            f"{count} too few to learn privately at epsilon {self.epsilon:.3g}, which takes "
            f"{needed}. {outcome}"
        )


def find_shortfall(config: Config, people: int, length: int) -> Shortfall | None:
    """None where the noise leaves enough to learn from."""

    def is_enough(count: int, **changes: Any) -> bool:
        trial = config.model_copy(update=changes)
        return (
            count >= SMALLEST_COHORT
            and plan_schedule(trial, count, length).noise_on_run <= MOST_NOISE
        )

    if not config.privacy or is_enough(people):
        return None
    cures: list[dict[str, Any]] = [{"trust": "distributed"}] if config.trust == "local" else []
    cures += [
        {**(cures[0] if cures else {}), "epsilon": epsilon}
        for epsilon in _EPSILONS_TO_OFFER
        if epsilon > config.epsilon
    ]
    return Shortfall(
        people=people,
        people_needed=bisect_left(range(_MOST_PEOPLE), True, lo=people, key=is_enough),
        epsilon=config.epsilon,
        cure=next((cure for cure in cures if is_enough(people, **cure)), {"privacy": False}),
        can_train=people >= SMALLEST_COHORT or config.trust == "local",
    )
