"""The server's side of learning road costs."""

import math

from flwr.serverapp import Grid

from trodden.federated.task import ROAD_COSTS
from trodden.route_task import vector_length
from trodden.run import Run
from trodden_server.app import Job, Training
from trodden_server.irl.outer_loop import Crowd, OuterLoop, OwnMethod
from trodden_server.irl.result import Learned
from trodden_server.report import save_with_report


def train(training: Training, grid: Grid, own: OwnMethod = OwnMethod()) -> Run:
    # By the rounds that were planned, so that a run which is finished early replays the same.
    schedule, config = training.rounds.schedule, training.config
    detail_rounds = schedule.rounds - config.feature_rounds
    people = min(schedule.devices, schedule.cohort.size * detail_rounds)
    noise = schedule.noise_on_run if detail_rounds > 0 else math.inf
    basis_file = training.folder and training.folder / "basis.npz"
    crowd = Crowd(schedule.devices, people, noise, schedule.noise_on_mean)
    loop = OuterLoop(training.map, config, crowd, training.public_inputs, basis_file, own)
    rounds, learned = training.run(grid, loop), Learned(loop)
    result = training.publishable_config, learned.model, training.map, learned.costs
    facts = rounds, training.privacy(), learned.noise, learned.chance
    return Run(*result, *facts, flows=learned.gauge.flows, history=learned.history)


JOB = Job(
    ROAD_COSTS.name,
    train,
    lambda profile, public_inputs: vector_length(profile, public_inputs.calendar.contexts),
    save_with_report,
)
