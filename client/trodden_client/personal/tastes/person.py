"""One person's tastes under one run, kept in their own folder.

Every call reads the folder anew, so that it follows `forget` and other processes.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trodden.errors import InputError
from trodden.explanation import Baseline, Explainer
from trodden.io.files import read_stored
from trodden.planner import Planner
from trodden.run import Run, as_run
from trodden_client.own_folder import OwnFolder
from trodden_client.personal.tastes.answers import (
    SITUATIONS,
    SKIP,
    AnswerFile,
    Answers,
    Situation,
    is_shared,
)
from trodden_client.personal.tastes.candidates import Candidates
from trodden_client.personal.tastes.inference.personal_costs import PersonalCostModel
from trodden_client.personal.tastes.inference.posterior import Posterior
from trodden_client.personal.tastes.inference.traits import Traits
from trodden_client.personal.tastes.inference.updater import PosteriorUpdater, TripEvidence
from trodden_client.personal.tastes.interview import Interview, Question
from trodden_client.personal.tastes.words import Portrait, portrait


class Tastes:
    """With `create`, a folder that does not exist is made."""

    def __init__(self, run: Run, home: str | Path, *, create: bool = True) -> None:
        run = as_run(run)
        self.run, self.traits = run, Traits.of(run.model)
        self.own, mode = OwnFolder.open(home, create=create), run.model.profile.mode
        self._file = AnswerFile(self.own, mode)
        self._of_trips = self.own.personal / f"tastes-{mode}.json"
        self._updater = PosteriorUpdater(self.traits)

    def answers(self) -> Answers:
        return self._file.read()

    def trip_evidence(self) -> TripEvidence | None:
        """What `learn_from_tracks` kept."""
        if not self._of_trips.exists():
            return None
        return read_stored(self._of_trips, TripEvidence, "Learn from the tracks again.")

    def posterior(self, answers: Answers | None = None) -> Posterior:
        """Given the trips and the answers, which by default are read now."""
        self._updater.begin_with(self.trip_evidence())
        return self._updater.posterior(answers or self.answers())

    def portrait(self) -> Portrait:
        """What has been learned."""
        return portrait(self.posterior(), self.traits)

    def interview(self, near: Sequence[float] | None = None, seed: int | None = None) -> Interview:
        """Draws trips to ask about, anywhere on the map or `near` a latitude and longitude."""
        self.posterior()
        return Interview(Candidates(self.run, np.random.default_rng(seed), near), self._updater)

    def answer(self, question: Question, answer: str) -> None:
        """One of the question's options, or "skip". It is on disk when this returns."""
        if answer not in (*question.options, SKIP):
            raise InputError(f"The answers are {', '.join(question.options)} and {SKIP}.")

        def add(answers: Answers) -> Answers:
            if question.topic.replies and question.topic not in answers.topics[-1:]:
                raise InputError("The answer that this question follows is no longer the last.")
            return answers.with_topic(question.answered(answer))

        self._file.change(add)

    def undo(self) -> None:
        """Take back the last answer, also from any vector that is being computed."""
        if not self.answers().count:
            raise InputError(f"There is no answer to take back in {self.own.folder}.")
        self._file.change(Answers.without_last)
        if is_shared(self.own):
            self.own.renew_consent()

    def learn_from_tracks(self, tracks: str | Path, columns: Sequence[str] | None = None) -> int:
        """Replaces what earlier tracks taught, and gives the number of trips used."""
        # Routing and asking start sooner without the readers of tracks.
        from trodden_client.personal.tastes.inference.from_trips import TripLearner, own_trips

        consent = self.own.consent()
        trips = own_trips(Path(tracks), columns, self.own.exclusions(), self.run)
        evidence = TripLearner(self.run).learn(trips)
        self.own.keep(self._of_trips, evidence.model_dump_json().encode(), consent)
        return evidence.trips

    def planner(self, situation: Situation = "usual") -> Planner:
        """Routes under the expected taste. The run's contexts and street terms still apply."""
        if situation not in SITUATIONS:
            raise InputError(
                f"There is no situation {situation!r}. Choose from {', '.join(SITUATIONS)}."
            )
        if not (self.answers().count or self.trip_evidence()):
            raise InputError(
                f"{self.own.folder} holds nothing about your tastes for mode "
                f"{self.run.model.profile.mode}. Run `trodden ask` first, with or without --tracks."
            )
        run, change = self.run, self.posterior().taste(situation) @ self.traits.basis
        personal = PersonalCostModel(run)
        costs = [personal.under(change, context) for context in range(len(run.costs_by_context))]
        return run.planner_with(costs)

    def explainer(self, planner: Planner, population: Planner | None = None) -> Explainer:
        """Says why the routes of a personal `planner` differ from the population's."""
        words, router = "most people's route", (population or self.run.planner).router
        baseline = Baseline("population", words, router, self.traits.names, " to you")
        return Explainer(planner, baseline=baseline)
