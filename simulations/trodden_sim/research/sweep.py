"""Train for each of several epsilons and numbers of people, and score every run alike."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from trodden.config import Config
from trodden.errors import InputError, expect
from trodden.maps import Map, MapSource
from trodden_server.irl.optimiser import Optimiser
from trodden_sim.evaluation.estimates import MEASURES, evaluate_trips
from trodden_sim.population import Tracks, read_trips
from trodden_sim.simulation import Simulation

if TYPE_CHECKING:
    import torch


def sweep(
    roads: Map | MapSource,
    tracks: Tracks,
    test_tracks: Tracks,
    config: Config = Config(),
    *,
    epsilons: Iterable[float | None] | None = None,
    people: Iterable[int] | None = None,
    cost_model: torch.nn.Module | None = None,
    optimiser: Optimiser | None = None,
) -> pd.DataFrame:
    """A row for each run. An epsilon of None is no privacy. A larger group holds each smaller."""
    expect(epsilons, (Iterable, type(None)), "epsilons", "a list of numbers")
    expect(people, (Iterable, type(None)), "people", "a list of whole numbers")
    expect(config, Config, "config", "a Config")
    budgets = [config.epsilon if config.privacy else None] if epsilons is None else [*epsilons]
    is_private = any(each is not None for each in budgets)
    config = config.model_copy(update={"privacy": is_private, "holdout": 0.0})
    whole = Simulation(roads, tracks, config, cost_model=cost_model, optimiser=optimiser)
    test_trips = read_trips(test_tracks, whole.map.roads, config, otherwise="all")
    # All are made first, so that a wrong value is refused before any privacy is spent.
    runs = [
        (count, epsilon, whole.among(count, epsilon))
        for count in ([whole.people] if people is None else people)
        for epsilon in budgets
    ]
    for *_, simulation in runs:
        if simulation.shortfall and not simulation.shortfall.can_train:
            raise InputError(str(simulation.shortfall))
    rows = []
    for count, epsilon, simulation in runs:
        scores = evaluate_trips(simulation.train().run, test_trips, whole.calendar)
        measures = {name: getattr(scores, name) for name in (*MEASURES, "starting_mirror_score")}
        rows.append({"people": count, "epsilon": epsilon, **measures})
    return pd.DataFrame(rows)
