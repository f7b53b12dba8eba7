"""A device's part in training the look-ahead network."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from trodden.arrays import Floats
from trodden.federated.task import LOOKAHEAD
from trodden.lookahead import task
from trodden.lookahead.batches import TrainingBatch, hide_stretches
from trodden.lookahead.motion import Motion
from trodden.lookahead.network import EMBEDDING, Network, Predictions
from trodden.lookahead.traffic import Traffic
from trodden.maps import Map
from trodden_client.personal.lookahead.embedding import first_guess

# Examples take about 0.5 MB a person. A larger simulation makes them anew in each turn.
_MOST_PEOPLE_WHO_KEEP_BATCHES = 4000


class SharedNetwork:
    """What is public: the map, and the latest broadcast. A simulation's devices share one."""

    def __init__(self, traffic: Traffic) -> None:
        self.traffic, self._lock = traffic, threading.Lock()
        self._latest: tuple[bytes, task.NetworkBroadcast, Network] | None = None

    def view(self, parameters: bytes) -> tuple[task.NetworkBroadcast, Network]:
        """Check a broadcast and make it ready."""
        with self._lock:
            if self._latest is None or self._latest[0] != parameters:
                broadcast = task.read_broadcast(parameters, self.traffic.map.roads.profile)
                self._latest = parameters, broadcast, Network.of(broadcast.weights)
            return self._latest[1:]


class LookaheadGradient:
    """The task `lookahead` on one person's motion. An update depends on no earlier round."""

    name = LOOKAHEAD.name

    def __init__(
        self, shared_network: SharedNetwork, motion: Motion, *, keeps_batches: bool = True
    ) -> None:
        self._shared_network, self._motion, self._keeps_batches = (
            shared_network,
            motion,
            keeps_batches,
        )
        self._kept: dict[int, list[TrainingBatch]] = {}

    def check(self, parameters: bytes) -> int:
        """The length of an update. This looks at no track."""
        self._shared_network.view(parameters)
        return task.LAYOUT.length

    def update(self, parameters: bytes) -> Floats:
        """The whitened gradient of the mean loss over this person's hidden stretches.

        Half of the forecasts are asked of a stranger, which also gives a step towards the person's
        embedding. The rest are asked with that, so the weights learn to serve both. The embedding
        is then thrown away, as in federated reconstruction.
        """
        broadcast, network = self._shared_network.view(parameters)
        if not (kinds := self._batches(broadcast.header.forecasts)):
            return np.zeros(task.LAYOUT.length)
        first, half = kinds[0], (kinds[0].size + 1) // 2
        as_stranger, rest = first.take(slice(half)), [first.take(slice(half, None)), *kinds[1:]]
        rest = [batch for batch in rest if batch.size]
        # The recurrent part takes most of the time, so it runs once for all the examples.
        remembered = network.remember(torch.cat([each.asked.steps for each in kinds]))
        state, *states = torch.split(remembered, [each.size for each in (as_stranger, *rest)])
        # A row for each example, so that one backward pass gives each example's own gradient.
        unknown = torch.zeros(half, EMBEDDING, requires_grad=True)
        answers = network.answer(as_stranger.asked, state, unknown)
        loss = answers.loss(as_stranger.truth).sum()
        (by_example,) = torch.autograd.grad(loss, unknown, retain_graph=True)
        embedding = first_guess(by_example)
        for batch, state in zip(rest, states, strict=True):
            known = embedding.expand(batch.size, -1)
            loss = loss + network.answer(batch.asked, state, known).loss(batch.truth).sum()
        parts = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
        gradient = parameters_to_vector(parts).numpy() / first.size
        statistics = _statistics(answers, as_stranger.truth)
        return task.pack(*statistics, gradient @ broadcast.directions)

    def _batches(self, forecasts: int) -> list[TrainingBatch]:
        if (kinds := self._kept.get(forecasts)) is None:
            rng = np.random.default_rng(0)
            kinds = hide_stretches(self._shared_network.traffic, self._motion, forecasts, rng)
            self._kept = {forecasts: kinds} if self._keeps_batches else {}
        return kinds


def lookahead_tasks(compiled: Map, people: Sequence[Motion]) -> list[LookaheadGradient]:
    """The task for each person of a simulation."""
    shared_network, keeps = (
        SharedNetwork(Traffic(compiled)),
        len(people) <= _MOST_PEOPLE_WHO_KEEP_BATCHES,
    )
    return [LookaheadGradient(shared_network, motion, keeps_batches=keeps) for motion in people]


@torch.no_grad()
def _statistics(answers: Predictions, truth: Tensor) -> tuple[float, float]:
    """The error as a share of standing still's, and the share of truths inside their regions."""
    error = answers.distance(truth).sum() / truth.norm(dim=1).sum().clamp(min=1e-9)
    return float(error), float((answers.miss(truth) <= 1).float().mean())
