"""A run's costs under one person's change to its features' weights."""

import numpy as np

from trodden.arrays import Floats
from trodden.irl.costs import Costs
from trodden.run import Run


class PersonalCostModel:
    """The run's contexts and street terms still apply."""

    def __init__(self, run: Run) -> None:
        self._learned = run.model
        self.model, self._street_terms = run.model.log_linear(run.basis_map.roads)

    def weights(self, change: Floats, context: int = 0) -> Floats:
        """For `model`."""
        return np.append(self._learned.weights_in(context) + change, self._street_terms)

    def under(self, change: Floats, context: int = 0) -> Costs:
        """Of the whole map."""
        return self.model.costs(self.weights(change, context))
