"""Simulations: generated towns and travellers, training and evaluation."""

from trodden.config import Config
from trodden_server.irl.optimiser import FedAdam, FedAvg
from trodden_sim.evaluation.estimates import Evaluation, evaluate
from trodden_sim.result import Result
from trodden_sim.runtime.engines import InProcess, OnRay
from trodden_sim.simulation import Simulation, TooFewPeopleWarning, simulate
from trodden_sim.synthetic.region import write_region
from trodden_sim.synthetic.town import write_town
from trodden_sim.synthetic.travellers import Travellers, simulate_tracks

__all__ = [
    "Config",
    "Evaluation",
    "FedAdam",
    "FedAvg",
    "InProcess",
    "OnRay",
    "Result",
    "Simulation",
    "TooFewPeopleWarning",
    "Travellers",
    "evaluate",
    "simulate",
    "simulate_tracks",
    "write_region",
    "write_town",
]
