"""The starting network, from made-up travellers on the public map. It costs no privacy.

A few hundred people cannot privately teach 1,700 weights. So the network first learns all that a
map can teach, and the private rounds then move it only along the directions that matter most.
"""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.io.archives import damaged, read_arrays, write_arrays
from trodden.lookahead.batches import TrainingBatch, hide_stretches
from trodden.lookahead.network import EMBEDDING, Network
from trodden.lookahead.questions import Bridges, Forecasts
from trodden.lookahead.task import DIRECTIONS, WEIGHTS
from trodden.lookahead.traffic import Traffic
from trodden.threads import one_torch_thread
from trodden_server.lookahead.synthetic_motion import PEOPLE, made_up_motion

FORECASTS, STEPS = 30_000, 600
_BATCH, _STEP_SIZE = 256, 0.02
# Keeps an embedding near zero unless it helps.
_EMBEDDING_PENALTY = 2e-3
_FISHER_EXAMPLES = 3000


class Start(NamedTuple):
    """Where the private rounds begin, and the eigenvectors of the Fisher matrix there."""

    weights: Floats
    directions: Floats  # (WEIGHTS, DIRECTIONS), orthonormal
    curvature: Floats  # Their eigenvalues, largest first

    def save(self, path: Path) -> None:
        """Whole or not at all."""
        write_arrays(draft := path.with_suffix(".draft"), self._asdict())
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        shapes = (WEIGHTS,), (WEIGHTS, DIRECTIONS), (DIRECTIONS,)
        if {name: each.shape for name, each in arrays.items()} != dict(
            zip(cls._fields, shapes, strict=True)
        ):
            raise damaged(path, ValueError("it holds another network"))
        return cls(**arrays)


@one_torch_thread()
def pretrain(traffic: Traffic) -> Start:
    """It draws only from generators of its own, so the same map gives the same start."""
    rng = np.random.default_rng(0)
    motion, person = made_up_motion(traffic.map, rng)
    kinds = hide_stretches(traffic, motion, FORECASTS, rng)
    if not kinds:
        raise InputError("The map has no journey to pretrain on. Give a larger extract.")
    network = _train(kinds, person, rng)
    curvature, directions = torch.linalg.eigh(sum(_fisher(network, batch) for batch in kinds))
    largest = (each.flip(-1)[..., :DIRECTIONS].numpy().copy() for each in (directions, curvature))
    return Start(network.weights(), *largest)


def _train(kinds: list[TrainingBatch], person: Ints, rng: np.random.Generator) -> Network:
    """Half of the time a person's embedding is withheld, so that zeros serve for a stranger."""
    network = Network.of(rng.uniform(-0.2, 0.2, WEIGHTS))
    embeddings, whose = torch.zeros(PEOPLE, EMBEDDING, requires_grad=True), torch.from_numpy(person)
    is_known = (torch.arange(_BATCH) % 2)[:, None]
    optimiser = torch.optim.Adam([*network.parameters(), embeddings], _STEP_SIZE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _STEP_SIZE, STEPS, pct_start=0.1)
    for _ in range(STEPS):
        optimiser.zero_grad()
        for examples in kinds:
            batch = examples.take(torch.from_numpy(rng.integers(examples.size, size=_BATCH)))
            embedding = embeddings[whose[batch.row]] * is_known
            losses = network(batch.asked, embedding).loss(batch.truth)
            (losses + _EMBEDDING_PENALTY * (embedding**2).sum(1)).mean().backward()
        optimiser.step()
        schedule.step()
    return network


def _fisher(network: Network, batch: TrainingBatch) -> Tensor:
    """The mean of g g', where g is one example's gradient."""

    def loss(weights: dict[str, Tensor], asked: Forecasts | Bridges, truth: Tensor) -> Tensor:
        alone = type(asked)(*(column[None] for column in asked)), torch.zeros(1, EMBEDDING)
        losses: Tensor = functional_call(network, weights, alone).loss(truth[None])
        return losses[0]

    some = batch.take(slice(_FISHER_EXAMPLES))
    weights = {name: each.detach() for name, each in network.named_parameters()}
    by_name = vmap(grad(loss), in_dims=(None, 0, 0))(weights, some.asked, some.truth)
    gradients = torch.cat([each.flatten(1) for each in by_name.values()], dim=1)
    return gradients.T @ gradients / some.size
