"""Choose each question for its expected information: H(answer) - E[H(answer | the person)].

A new comparison, in any situation, competes with the follow-ups to the last one.
"""

from typing import NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden_client.personal.tastes.answers import CHOICES, SITUATIONS, SKIP, Answers, Ask, Topic
from trodden_client.personal.tastes.candidates import TRIPS, Candidates
from trodden_client.personal.tastes.inference.likelihood import (
    WHIM_CHANCES,
    WHIMS,
    choice_chances,
    entropy,
    information_in,
    reason_chances,
)
from trodden_client.personal.tastes.inference.posterior import MODES
from trodden_client.personal.tastes.inference.updater import PosteriorUpdater

# Information counts for less in a situation that few trips are made in.
WORTH = np.array([1.0, 0.85, 0.85, 0.85])
# And for more in a follow-up, which needs no new routes to be studied.
FOLLOW_UP = 1.1
_PEOPLE, _LOOKED_AHEAD = 160, 120
_LARGEST_LEAN, _STEPS_PER_LEAN = 0.3, 500
_LEANS = np.arange(-_LARGEST_LEAN, _LARGEST_LEAN, 1 / _STEPS_PER_LEAN)
_CHANCES = choice_chances(_LEANS[:, None] + WHIMS) @ WHIM_CHANCES
# For each lean, the chances of the choices and then their entropy.
_TABLE = np.c_[_CHANCES.T, entropy(_CHANCES)].astype(np.float32)


class Question(NamedTuple):
    """One screen. It is a follow-up if the topic has replies."""

    pair: int  # Among the candidates
    topic: Topic
    ask: Ask
    options: tuple[str, ...]  # Besides `SKIP`

    def answered(self, answer: str) -> Topic:
        return self.topic.with_reply(self.ask, answer)


class _People(NamedTuple):
    """Drawn from the posterior."""

    tastes: Floats  # (people, modes, traits)
    mode: Ints  # (people, situations)
    rows: Floats  # (people, modes, pairs, a row of `_TABLE`)


class Interview:
    """The same answers always lead to the same question, so taking one back asks it again."""

    def __init__(self, candidates: Candidates, listener: PosteriorUpdater) -> None:
        self.candidates, self.listener = candidates, listener
        self._pair_of: dict[str, int] = {}

    def question(self, answers: Answers) -> Question:
        """The most informative one. A comparison also counts for the reason that can follow it."""
        people = self._people(answers)
        worth = self._of_comparisons(people, answers)
        likely = np.argsort(-worth[0])[:_LOOKED_AHEAD]
        with_reason = (worth[0, likely] + FOLLOW_UP * self._of_reasons(people, likely)) / 2
        worth[0, likely] = np.maximum(worth[0, likely], with_reason)
        best = self._best(worth), float(worth.max())
        return max([best, *self._follow_ups(answers)], key=lambda each: each[1])[0]

    def plain_question(self, answers: Answers) -> Question:
        """The most informative new comparison, for an interview without follow-ups."""
        return self._best(self._of_comparisons(self._people(answers), answers))

    def comparison(self, pair: int, situation: int) -> Question:
        """The question that opens a topic."""
        topic = self.candidates.topic(pair)
        self._pair_of[topic.key] = pair
        return Question(pair, topic, Ask("choice", SITUATIONS[situation]), CHOICES)

    def _best(self, worth: Floats) -> Question:
        situation, pair = np.unravel_index(worth.argmax(), worth.shape)
        return self.comparison(int(pair), int(situation))

    def _people(self, answers: Answers) -> _People:
        tastes, mode = self.listener.posterior(answers).draws(_PEOPLE)
        leans = self.candidates.leans(tastes.reshape(-1, tastes.shape[-1]))
        row = ((leans + _LARGEST_LEAN) * _STEPS_PER_LEAN + 0.5).astype(np.intp)
        rows = _TABLE.take(row, axis=0, mode="clip")
        return _People(tastes, mode, rows.reshape(_PEOPLE, len(MODES), *rows.shape[1:]))

    def _of_comparisons(self, people: _People, answers: Answers) -> Floats:
        """What each new comparison is worth, shape (situations, pairs)."""
        is_in_mode = people.mode.T[..., None] == np.arange(len(MODES))
        means = np.tensordot(is_in_mode.astype(np.float32) / _PEOPLE, people.rows)
        worth = WORTH[:, None] * (entropy(np.moveaxis(means[..., :-1], -1, 0)) - means[..., -1])
        trip = self.candidates.trip
        asked = [self._pair_of[topic.key] for topic in answers.topics if topic.key in self._pair_of]
        # No answer holds 10 nats, so a trip comes again only after all the others.
        times = np.bincount(trip[asked], minlength=TRIPS)[trip]
        return np.asarray(worth - 10 * (times - times.min()))

    def _of_reasons(self, people: _People, pairs: Ints) -> Floats:
        """What asking for the reason is expected to add to some comparisons on a usual day."""
        savings = self.candidates.savings(people.tastes[:, 0], pairs)
        information = np.zeros(len(pairs))
        for choice, sign in (("a", 1), ("b", -1)):
            chooses = people.rows[:, 0, pairs, CHOICES.index(choice)].T / _PEOPLE
            chances = reason_chances(sign * savings)
            information += chooses.sum(axis=-1) * information_in(chances, chooses)
        return information

    def _follow_ups(self, answers: Answers) -> list[tuple[Question, float]]:
        """None after a skip, or for routes that are no longer at hand to be shown."""
        topic, hearing = answers.topics[-1] if answers.topics else None, self.listener.hearing
        if not (topic and hearing) or topic.key not in self._pair_of:
            return []
        if topic.replies[-1].answer == SKIP:
            return []
        options = {Ask("choice", situation): CHOICES for situation in SITUATIONS}
        if len(hearing.reasons) > 1 and len(topic.replies) == 1:
            options[Ask("reason", topic.replies[0].situation)] = tuple(hearing.reasons)
        asked = {(reply.about, reply.situation) for reply in topic.replies}
        return [
            (
                Question(self._pair_of[topic.key], topic, ask, options[ask]),
                FOLLOW_UP
                * WORTH[SITUATIONS.index(ask.situation)]
                * hearing.information(topic, ask),
            )
            for ask in options
            if ask not in asked
        ]
