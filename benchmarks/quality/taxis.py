"""Train on a city's real taxis in this process, and score routes with the independent scorer."""

import warnings
from functools import cached_property

import numpy as np
import pandas as pd

from benchmarks.figures import DATA
from benchmarks.quality.scoring import Judge, like_test_trips, sample_trips
from trodden.irl.costs import starting_costs
from trodden.maps import open_map
from trodden_client.tracks.people import read_people
from trodden_sim import Config, TooFewPeopleWarning, simulate

warnings.simplefilter("ignore", TooFewPeopleWarning)


class City:
    """With `validation`, a tenth of the training cabs stand in for the test cabs."""

    def __init__(self, name, *, validation=False):
        self.key, self.map = name.replace("-", "_"), open_map(DATA / name / "roads.osm.pbf")
        tracks = pd.read_parquet(DATA / name / "train.parquet")
        if validation:
            is_held = tracks["user"] % 10 == 1
            test = like_test_trips(self.map.roads, tracks[is_held])
            tracks, test = tracks[~is_held], sample_trips(test, 6000, np.random.default_rng(0))
        else:
            test = pd.read_parquet(DATA / name / "test.parquet")
        self.people, self.judge = read_people(tracks), Judge(self.map, test)
        self._start_s = (
            test.groupby("trip")["time"].min() - pd.Timestamp(0, tz="UTC")
        ).dt.total_seconds()

    @cached_property
    def starting_cover(self):
        return self.judge.of_costs(starting_costs(self.map.roads))

    def train(self, people=None, out=None, **settings):
        """On so many cabs, drawn the same way each time, or on all."""
        names = np.random.default_rng(0).permutation(list(self.people))[:people]
        tracks = {name: self.people[name] for name in names}
        return simulate(self.map, tracks, Config(**settings), out=out).run

    def cover(self, run):
        return self.judge.of_planner(
            run.planner, run.model.contexts.number(self._start_s.to_numpy(), 0)
        )
