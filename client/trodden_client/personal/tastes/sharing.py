"""What a person's answers add to their vector, with their consent.

It is the gradient, at the broadcast weights, of the log likelihood of their choices on a usual day.
Reasons and other situations say how a person differs from the rest, so they are left out.
"""

import numpy as np

from trodden.arrays import Floats
from trodden.irl.learned_model import Model
from trodden.roads.profile import Profile
from trodden_client.irl.gradient import Vote
from trodden_client.own_folder import OwnFolder
from trodden_client.personal.tastes.answers import CHOICES, AnswerFile, Answers, is_shared
from trodden_client.personal.tastes.inference.feature_counts import of_outlines
from trodden_client.personal.tastes.inference.likelihood import WHIM, choice_chances
from trodden_client.personal.tastes.inference.traits import Traits

# The logistic curve that stands for a normal one. Too soft a curve would exaggerate the weights.
_SCALES_PER_DEVIATION = 2.0
# A choice between two routes says less than the route of a trip, which was chosen among all.
TRIPS_PER_CHOICE = 0.5
_NUDGE = 1e-4


class AnswerEvidence:
    """Some answers as `OtherEvidence`. It needs no map."""

    def __init__(self, answers: Answers, profile: Profile) -> None:
        self._traits = Traits.of(Model(profile=profile, weights={}))
        self._choices = [
            (of_outlines(topic.routes, profile), CHOICES.index(reply.answer))
            for topic in answers.topics
            for reply in topic.replies
            if (reply.about, reply.situation) == ("choice", "usual") and reply.answer in CHOICES
        ]

    def vote(self, weights: Floats) -> Vote | None:
        if not self._choices:
            return None
        leans, jacobian = [], []
        for tally, _ in self._choices:
            factors = tally.factors(self._traits.exponents + weights)
            cost_s = tally.cost_s(factors)
            in_log_cost = (tally.amount * factors) @ tally.kinds / cost_s[:, None]
            leans.append(np.log(cost_s[1] / cost_s[0]))
            jacobian.append(in_log_cost[1] - in_log_cost[0])
        # To the population's model, a person's own tastes are more noise.
        sway = jacobian @ self._traits.basis.T * self._traits.spread
        deviation = np.hypot(WHIM, np.linalg.norm(sway, axis=1, keepdims=True))
        nudged = np.add.outer(leans, [-_NUDGE, _NUDGE])
        chances = choice_chances(nudged, deviation / _SCALES_PER_DEVIATION)
        below, above = np.log(chances[[made for _, made in self._choices], range(len(leans))]).T
        return Vote((above - below) / (2 * _NUDGE) @ jacobian, TRIPS_PER_CHOICE * len(leans))


def shared_answers(own: OwnFolder, profile: Profile) -> AnswerEvidence:
    """Without consent the answers are not even read."""
    answers = AnswerFile(own, profile.mode).read() if is_shared(own) else Answers()
    return AnswerEvidence(answers, profile)
