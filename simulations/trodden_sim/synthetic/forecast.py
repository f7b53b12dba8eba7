"""What a planned budget could teach, judged on simulated travellers."""

from collections.abc import Callable

from trodden.config import LARGEST_EPSILON, SMALLEST_EPSILON
from trodden.maps import Map
from trodden.privacy.budget import Budget
from trodden.privacy.schedule import plan_schedule
from trodden_sim.synthetic.travellers import Travellers
from trodden_sim.synthetic.trial import Trial, run_trial

MOST_SIMULATED = 1000


def forecast(
    compiled: Map,
    budget: Budget,
    travellers: Travellers = Travellers(),
    on_progress: Callable[[float], None] = lambda share: None,
) -> Trial:
    """One run of the budget, on as many of these travellers as it has devices.

    A large population is stood in for by fewer people with the same noise on their mean.
    """
    planned, people = budget.schedule, min(budget.schedule.devices, MOST_SIMULATED)
    config = budget.config.model_copy(update={"holdout": 0.0, "mask": False})
    if people < planned.devices:
        smaller = plan_schedule(config, people, planned.length)
        rho = smaller.rho * (smaller.noise_on_run / planned.noise_on_run) ** 2
        epsilon = min(max(smaller.epsilon(rho), SMALLEST_EPSILON), LARGEST_EPSILON)
        config = config.model_copy(update={"epsilon": epsilon})
    return run_trial(
        compiled, travellers.model_copy(update={"people": people}), config, on_progress
    )
