"""A look-ahead model that is trained in a few seconds, and motion to ask it about."""

from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import numpy as np

from trodden.config import Config
from trodden.maps import open_map
from trodden_client.personal.lookahead.runs import all_runs
from trodden_server.lookahead import pretraining, synthetic_motion
from trodden_sim import Travellers
from trodden_sim.lookahead import LookaheadSimulation
from trodden_sim.synthetic.travellers import simulate_people

# They never stop and are slower than pretraining's travellers, so there is much to learn of them.
PEOPLE = Travellers(people=12, trips=4, gap_share=0)
SETTINGS = Config(privacy=False, rounds=6, seed=0)


@contextmanager
def short_pretraining(steps=150):
    with (
        patch.multiple(pretraining, FORECASTS=4000, STEPS=steps, _FISHER_EXAMPLES=400),
        patch.object(synthetic_motion, "TRIPS", 500),
    ):
        yield


@cache
def trained_model(town_file):
    town = open_map(town_file)
    with short_pretraining():
        return LookaheadSimulation(town, simulate_people(town, PEOPLE), SETTINGS).train().model


def one_person(town, **settings):
    travellers = Travellers(**{"people": 1, "trips": 2, "gap_share": 0, "seed": 5} | settings)
    return simulate_people(town, travellers)["0"]


def rows_of(fixes):
    motion = all_runs(fixes).motion
    return motion, np.arange(len(motion.clock_s))
