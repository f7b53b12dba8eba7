"""Simulations: generated towns and travellers, training and evaluation."""

from trodden.config import Config
from trodden_sim.evaluation.estimates import Evaluation, evaluate
from trodden_sim.runtime.engines import InProcess, OnRay
from trodden_sim.simulation import Result, Simulation, TooFewPeopleWarning, simulate
from trodden_sim.synthetic.region import write_region
from trodden_sim.synthetic.town import write_town
from trodden_sim.synthetic.travellers import Travellers, simulate_tracks

__all__ = [
    "Config",
    "Evaluation",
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
