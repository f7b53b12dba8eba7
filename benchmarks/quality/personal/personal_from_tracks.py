"""Personal weights from a person's earlier trips, against the population's on their later ones."""

import numpy as np
import pandas as pd

from benchmarks.figures import DATA, record
from benchmarks.quality.personal.interviews import interval, krems, population, town
from benchmarks.quality.scoring import Judge
from benchmarks.quality.taxis import City
from trodden_client.personal.tastes.inference.from_trips import TripLearner
from trodden_client.personal.tastes.inference.personal_costs import PersonalCostModel
from trodden_client.personal.tastes.inference.posterior import Posterior
from trodden_client.personal.tastes.inference.traits import Traits
from trodden_client.tracks.people import read_people
from trodden_client.tracks.trips import cut_trips
from trodden_sim.answerers import Answerer
from trodden_sim.evaluation.scoring import score_trips

PEOPLE, EARLIER, LATER, SEED = 60, 30, 60, 21


def personal_costs(run, learner, trips):
    traits = Traits.of(run.model)
    posterior = Posterior.prior(traits).given(*learner.learn(trips).for_traits(traits))
    return PersonalCostModel(run).under(posterior.taste("usual") @ traits.basis)


def report(name, covers, who):
    """`covers` has the population's and the person's own, for each person."""
    shared, own = np.transpose(covers)
    gain, within = interval(own - shared)
    record(
        f"personal_gain_{name}",
        gain,
        f"Cover of later trips, {own.mean():.3f} against the population model's {shared.mean():.3f}"
        f" ({within}), for {who}. It rose for {(own > shared).sum()} and fell for "
        f"{(own < shared).sum()}.",
    )


def simulated(name, compiled):
    run, rng, covers = population(compiled), np.random.default_rng(SEED), []
    learner = TripLearner(run)
    for _ in range(PEOPLE):
        trips = cut_trips(Answerer(run, rng).fixes(EARLIER + LATER), compiled.roads)
        earlier, later = map(trips.take, np.split(np.argsort(trips.start_s), [EARLIER]))
        costs = [run.costs], [personal_costs(run, learner, earlier)]
        covers.append(score_trips(compiled, costs, [later]).cover.mean(axis=1))
    who = f"{PEOPLE} simulated people with tastes of their own and {EARLIER} earlier trips each"
    report(name, covers, f"{who}. The population's weights are the true ones")


def real_cabs(run):
    learner, covers, counts = TripLearner(run), [], []
    for _, fixes in pd.read_parquet(DATA / "san-francisco" / "test.parquet").groupby("user"):
        start = fixes.groupby("trip")["time"].transform("min")
        is_earlier = start <= start.drop_duplicates().quantile(2 / 3)
        if not is_earlier.all():
            (earlier,) = read_people(fixes[is_earlier]).values()
            trips, judge = cut_trips(earlier, run.map.roads), Judge(run.map, fixes[~is_earlier])
            own = personal_costs(run, learner, trips)
            covers.append([judge.of_planner(run.planner), judge.of_costs(own)])
            counts.append(trips.size)
    who = (
        f"{len(covers)} San Francisco test cabs with {np.mean(counts):.0f} earlier trips on average"
    )
    report("cabs", covers, f"{who}. The population's model is from the other cabs, at epsilon 1")


if __name__ == "__main__":
    simulated("town", town(SEED))
    simulated("krems", krems())
    real_cabs(City("san-francisco").train())
