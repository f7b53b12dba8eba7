"""How likely each answer is, for a person with a given taste.

They lean to route A by log(cost of B / cost of A), plus a *whim* for what the features do not say.
The whim is the same in all questions about one pair, so asking twice is not twice the evidence. A
small lean is "no difference" (an ordered logit). A reason is named in proportion to the cube of
the share of cost that it saves. Any answer may instead be a slip.
"""

import numpy as np

from trodden.arrays import Floats
from trodden_client.personal.tastes.answers import OTHER, TIME, Topic
from trodden_client.personal.tastes.inference.feature_counts import RouteFeatureCounts, of_outlines
from trodden_client.personal.tastes.inference.traits import Traits

WHIM, INDIFFERENCE, SOFTNESS = 0.05, 0.025, 0.02
SLIP = 0.12
# What any reason, and "something else", seem to save.
_LEAST_SAVING, _OTHER_SAVING = 0.008, 0.02

WHIMS = WHIM * np.linspace(-2.1, 2.1, 7, dtype=np.float32)
WHIM_CHANCES = np.exp(-((WHIMS / WHIM) ** 2) / 2)
WHIM_CHANCES /= WHIM_CHANCES.sum()


def choice_chances(lean: Floats, softness: Floats | float = SOFTNESS) -> Floats:
    """The chance of each of `CHOICES`: from (...) to (3, ...)."""
    of_a, of_b = (
        (1 + np.tanh((side - INDIFFERENCE) / (2 * softness))) / 2 for side in (lean, -lean)
    )
    return np.asarray(np.stack([of_a, 1 - of_a - of_b, of_b]) * (1 - SLIP) + SLIP / 3)


def reason_chances(savings: Floats) -> Floats:
    """From the share of cost that each reason saves, (reasons, ...), to (reasons + 1, ...).

    The last is that of "something else".
    """
    other = np.full((1, *savings.shape[1:]), _OTHER_SAVING, np.float32)
    size = np.maximum(np.concatenate([savings, other]), 0) + _LEAST_SAVING
    odds = size * size * size
    return np.asarray(odds * ((1 - SLIP) / odds.sum(axis=0)) + SLIP / len(odds))


def entropy(chances: Floats) -> Floats:
    """In nats, over the first axis. Slips keep every chance above zero."""
    return np.asarray(-(chances * np.log(chances)).sum(axis=0))


def information_in(chances: Floats, weights: Floats) -> Floats:
    """In nats, of an answer whose `chances` are (options, ..., people), among weighted people."""
    weights = weights / weights.sum(axis=-1, keepdims=True)
    return np.asarray(entropy(np.vecdot(chances, weights)) - np.vecdot(entropy(chances), weights))


class Pair:
    """A topic's routes in numbers. Only haste and the other traits in `used` bear on them.

    `reasons` could have decided the first choice: less time, more or less of a kind of road that
    was shown, fewer of a kind of turn, or something else.
    """

    def __init__(self, topic: Topic, traits: Traits) -> None:
        whole, self._traits = of_outlines(topic.routes, traits.profile), traits
        kinds, amount = traits.in_tastes(whole)
        self.used = np.flatnonzero(np.r_[True, kinds[:, 1:].any(axis=0)])
        self._tally = RouteFeatureCounts(
            kinds[:, self.used].astype(np.float32), amount.astype(np.float32)
        )

        avoided_s = {None: [0, 0], 0: [-1, 1], 1: [1, -1]}[topic.chosen] @ traits.uses(whole)
        is_road = np.r_[False, ~traits.is_turn[1:]]
        is_offered = (avoided_s > 0) | (is_road & (avoided_s < 0))
        offered = {name: at for at, name in enumerate([TIME, *traits.names[1:]]) if is_offered[at]}
        self.reasons = [*(name for name in (TIME, *topic.shown) if name in offered), OTHER]
        self._options = np.array([offered[name] for name in self.reasons[:-1]], np.int64)
        self._avoided_s = avoided_s[self._options].astype(np.float32)

    def feelings(self, tastes: Floats) -> tuple[Floats, Floats]:
        """For (people, `used`): each one's lean, and their savings, shape (reasons - 1, people)."""
        first_s, second_s = self._tally.cost_s(self._tally.factors(tastes)).T
        saved_s = self._traits.stakes(tastes, self.used)[:, self._options] * self._avoided_s
        return np.log(second_s / first_s), 2 * saved_s.T / (first_s + second_s)
