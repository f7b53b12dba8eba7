"""Runs with chosen weights, which need no training."""

import numpy as np

from trodden.config import Config
from trodden.irl.learned_model import Model
from trodden.privacy.cohort import Cohort
from trodden.privacy.report import UNIT, Mechanism, PrivacyReport
from trodden.run import Run
from trodden.travel_times.areas import CELLS, Areas
from trodden.travel_times.broadcast import HOURS, PARTS_OF_WEEK
from trodden.travel_times.learned import TravelTimes

PRIVATE = PrivacyReport(
    private=True,
    reason=None,
    epsilon=1.5,
    delta=1e-6,
    rho=0.05,
    unit=UNIT,
    trust="distributed",
    simulated=True,
    devices=100,
    mechanism=Mechanism(
        name="discrete Gaussian",
        task="road_costs",
        length=1,
        clip=1,
        noise_scale=1,
        cohort=Cohort(size=100, dropouts=0, colluders=0),
        hidden_shares=100,
        masked=False,
        leak_chance=0,
    ),
    rounds=[],
    versions={},
)


def random_weights(profile, spread=0.3):
    values = np.random.default_rng(0).normal(0, spread, len(profile.weight_names))
    return dict(zip(profile.weight_names, values.tolist(), strict=True))


def run_on(compiled, weights=None, privacy=PRIVATE, **more):
    profile = compiled.roads.profile
    weights = random_weights(profile) if weights is None else weights
    model = Model(profile=profile, weights=weights, **more)
    return Run(Config(), model, compiled, model.costs_on(compiled), [], privacy)


def timed_run_on(compiled, weights=None, timezone="UTC", **more):
    """With travel times that differ by place and by hour, as learned ones do."""
    rng = np.random.default_rng(0)
    times = TravelTimes(
        timezone=timezone,
        areas=Areas.over(compiled.roads),
        level=0.2,
        set_off=0.0,
        width=0.0,
        features={},
        cells=rng.normal(0, 0.1, CELLS),
        hours=rng.normal(0, 0.2, HOURS),
        travelled=[True] * PARTS_OF_WEEK,
    )
    return run_on(compiled, weights, times=times, **more)
