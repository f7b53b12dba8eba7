"""Train the look-ahead network with simulated devices, and score it."""

from trodden_sim.lookahead.evaluation import LookaheadEvaluation, evaluate_lookahead
from trodden_sim.lookahead.simulation import LookaheadResult, LookaheadSimulation, train_lookahead

__all__ = [
    "LookaheadEvaluation",
    "LookaheadResult",
    "LookaheadSimulation",
    "evaluate_lookahead",
    "train_lookahead",
]
