"""Keeps learning from fitting the luck of a few trips. See docs/method.md."""

import math
from collections.abc import Mapping

import numpy as np

from trodden.arrays import Floats
from trodden.federated.update import Layout
from trodden.route_task import GRADIENTS
from trodden_server.federated.rounds import Mean

# Up to so many people measure the luck in their gradients, with about so many sign flips between
# them. Among more it averages out, and so it does beside noise of a few times its power.
FEW_PEOPLE, SIGN_FLIPS, NOISE_OVER_LUCK = 200, 16, 4
# Their steps are also shortened where the best alternatives would add less than this to the score.
AMPLE_REGRET = 0.25


def sign_flips(devices: int, noise_on_run: float, features: int) -> int:
    """How many each device is asked for. With none, luck is not measured."""
    is_quiet = features * noise_on_run**2 * devices <= NOISE_OVER_LUCK
    return (is_quiet and devices <= FEW_PEOPLE) * math.ceil(SIGN_FLIPS / devices)


def shares_beyond_luck(blocks: Mapping[str, Floats], mean: Mean, layout: Layout) -> list[float]:
    """For each of `GRADIENTS`, the share of a step to take.

    Learning so stops where what is left is as likely to be a whim as a preference.
    """
    powers = np.array([blocks[name] @ blocks[name] for name in GRADIENTS])
    luck = blocks["luck"].clip(0, 1) / mean.devices
    doubt = 2 * mean.noise / layout.blocks["regret"].scale
    room = np.clip((blocks["regret"][0] + blocks["answers"][0] + doubt) / AMPLE_REGRET, 0, 1)
    return list(room * (1 - luck / np.maximum(powers, 1e-30)).clip(0, 1))
