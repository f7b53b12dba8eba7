"""What a simulation gives a researcher: the run, and how it came about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from trodden.errors import InputError
from trodden.irl.contexts import Calendar
from trodden.irl.learned_model import Model
from trodden.privacy.total import Totals
from trodden.run import Run
from trodden_client.tracks.trips import Trips
from trodden_server.report.page import progress_plots
from trodden_sim.account import totals_of
from trodden_sim.evaluation.estimates import MEASURES, Evaluation, evaluate_trips
from trodden_sim.runtime.simulated_job import rounds_table


@dataclass(frozen=True, repr=False)
class Result:
    """`run` can be published. Scores on the people held out are exact, so it never stores them."""

    run: Run
    holdout: Evaluation | None
    _evaluate: Callable[[Model], Evaluation] | None = None

    @classmethod
    def of(cls, run: Run, held_out: Sequence[Trips], calendar: Calendar, module: Any) -> Self:
        """`module` is the user's own cost model, if there is one."""
        if not held_out:
            return cls(run, None)

        def evaluate(model: Model) -> Evaluation:
            then = replace(run, model=model, costs_by_context=model.costs_on(run.map, module))
            return evaluate_trips(then, held_out, calendar)

        return cls(run, evaluate_trips(run, held_out, calendar), evaluate)

    def __repr__(self) -> str:
        cover = f", held-out cover {self.holdout.cover:.3f}" if self.holdout else ""
        return f"<Result: {self.run!r}{cover}>"

    def _repr_html_(self) -> str:
        """For a notebook."""
        return progress_plots(self.run, repr(self))

    @property
    def rounds(self) -> pd.DataFrame:
        """A row for each round: the noised scores, and the epsilon spent so far."""
        return rounds_table(self.run.rounds, self.run.privacy)

    @property
    def weights(self) -> pd.DataFrame:
        """A row for each round: the features' weights after it."""
        table = pd.DataFrame([model.weights for model in self.run.history]).rename_axis("round")
        return table.filter(like="turn.") if self.run.model.module_state else table

    @property
    def total(self) -> Totals | None:
        """What this and this user's other simulations have spent on the same people."""
        return totals_of(self.run.digest)

    def holdout_by_round(self) -> pd.DataFrame:
        """A row for each round: exact scores of its weights on the people held out."""
        if not self._evaluate:
            raise InputError("Nobody was held out. Train with Config(holdout=0.2), for example.")
        found = map(self._evaluate, self.run.history)
        rows = [{measure: getattr(each, measure) for measure in MEASURES} for each in found]
        return pd.DataFrame(rows).rename_axis("round")
