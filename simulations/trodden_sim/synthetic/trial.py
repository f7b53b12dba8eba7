"""Train on simulated travellers, whose true costs are known, and see how close learning gets."""

from collections.abc import Callable
from dataclasses import dataclass

from trodden.config import Config
from trodden.irl.costs import starting_costs
from trodden.irl.preferences import Gauge, Preferences
from trodden.maps import Map
from trodden.privacy.shortfall import Shortfall
from trodden.run import Run
from trodden_sim.evaluation.scoring import score_trips
from trodden_sim.population import read_trips
from trodden_sim.simulation import Simulation
from trodden_sim.synthetic.travellers import Travellers, simulate_people

_TEST_PEOPLE, _TEST_TRIPS = 100, 30


@dataclass(frozen=True)
class Trial:
    """Mean mirror scores on other simulated people, under three sets of costs."""

    run: Run
    shortfall: Shortfall | None
    hidden: Preferences
    starting_score: float
    learned_score: float
    true_score: float

    @property
    def gap_closed(self) -> float | None:
        """1 is as good as the true costs. None where they are no better than the starting ones."""
        gap = self.true_score - self.starting_score
        return (self.learned_score - self.starting_score) / gap if gap > 0 else None

    def scores(self) -> dict[str, float | None]:
        """The figures by name."""
        names = "starting_score", "learned_score", "true_score", "gap_closed"
        return {name: getattr(self, name) for name in names}


def run_trial(
    compiled: Map,
    travellers: Travellers,
    config: Config,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Trial:
    """Simulate the travellers, train on them, and score on fresh ones."""
    simulation = Simulation(compiled, simulate_people(compiled, travellers), config)
    return judge(simulation.train(on_progress).run, travellers, simulation.shortfall)


def judge(run: Run, travellers: Travellers, shortfall: Shortfall | None = None) -> Trial:
    """Score a run on fresh travellers like those that it was trained on."""
    compiled = run.map
    others = {"people": _TEST_PEOPLE, "trips": _TEST_TRIPS, "seed": travellers.seed + 1}
    test_people = simulate_people(compiled, travellers.model_copy(update=others))
    true_costs = travellers.true_costs(compiled)
    scores = score_trips(
        compiled,
        [[starting_costs(compiled.roads)], [run.costs], [true_costs]],
        read_trips(test_people, compiled.roads, run.config),
    )
    hidden = Gauge(run.timed_map.roads, run.planner.gauge.flows).describe(true_costs)
    return Trial(run, shortfall, hidden, *scores.mirror.mean(axis=1).tolist())
