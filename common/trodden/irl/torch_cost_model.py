"""A cost model made of any torch module, which maps edges' features to their log factors.

    edge cost = starting cost x exp(module(edge features))

The weights are the module's parameters, and then the log-linear model's weights of the turns.
"""

import copy
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trodden.arrays import Floats, Ints
from trodden.errors import InputError, expect
from trodden.irl.cost_model import LARGEST_EXPONENT, Linearised, LogLinearCostModel
from trodden.irl.costs import Costs
from trodden.roads.network import Roads

# The whitening that is broadcast has the square of this many numbers.
MOST_PARAMETERS = 2000

type Module = torch.nn.Module


class TorchCostModel:
    """A `CostModel` with one context and no street terms. The module given is never changed."""

    contexts = 1

    def __init__(self, roads: Roads, module: torch.nn.Module) -> None:
        expect(module, torch.nn.Module, "cost_model", "a torch module")
        self._module = copy.deepcopy(module).float().cpu().eval()
        trained = _trained(self._module)
        self._shapes = {name: each.shape for name, each in trained.items()}
        self._size = sum(shape.numel() for shape in self._shapes.values())
        if not 0 < self._size <= MOST_PARAMETERS:
            raise InputError(
                f"A cost model needs 1 to {MOST_PARAMETERS} parameters, not {self._size}."
            )
        self._of_turns, self._copies = LogLinearCostModel(roads), threading.local()
        self._features = roads.edges.features.astype(np.float32, copy=False)
        parameters = torch.nn.utils.parameters_to_vector(trained.values()).detach()
        self.start: Floats = np.append(parameters, np.zeros(len(roads.profile.turn_features)))
        try:
            self._factors(parameters, torch.zeros(2, self._features.shape[1]))
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"A cost model must map (edges, {self._features.shape[1]}) features to one number "
                f"an edge, and this one fails: {error}"
            ) from error

    def state(self, weights: Floats) -> dict[str, Any]:
        """The module's `state_dict` under some weights, as nested lists."""
        # Written into a copy, since a shared parameter has several names there.
        module = copy.deepcopy(self._module)
        torch.nn.utils.vector_to_parameters(self._leaf(weights), _trained(module).values())
        return {name: value.tolist() for name, value in module.state_dict().items()}

    def log_linear_part(self, weights: Floats) -> Floats:
        """In the order of the profile, with zeros for the edges."""
        return np.append(np.zeros(self._features.shape[1]), weights[self._size :])

    def costs_by_context(self, weights: Floats) -> list[Costs]:
        edge_s, turn_s = self._of_turns.costs(self.log_linear_part(weights))
        with torch.no_grad():
            factors = self._factors(self._leaf(weights), torch.tensor(self._features))
        return [Costs(edge_s * factors.numpy(), turn_s)]

    def linearise(self, weights: Floats, edges: Ints, turns: Ints) -> Linearised:
        plain = self._of_turns.linearise(self.log_linear_part(weights), edges, turns)
        leaf = self._leaf(weights).requires_grad_()
        with torch.enable_grad():
            factors = self._factors(leaf, torch.from_numpy(self._features[edges]))

        def gradient(in_costs: Costs) -> Floats:
            given = torch.tensor(in_costs.edge_s * plain.costs.edge_s, dtype=torch.float32)
            (of_module,) = torch.autograd.grad(factors, leaf, given, retain_graph=True)
            return np.append(of_module, plain.gradient(in_costs)[self._features.shape[1] :])

        edge_s = plain.costs.edge_s * factors.detach().numpy()
        return Linearised(plain.costs._replace(edge_s=edge_s), gradient)

    def jacobians(self, weights: Floats, edges: Ints, turns: Ints) -> tuple[Floats, Floats]:
        plain, kinds = self.log_linear_part(weights), self._features.shape[1]
        rows, row = np.unique(self._features[edges], axis=0, return_inverse=True)
        of_one = torch.func.grad(lambda at, features: self._factors(at, features[None])[0])
        of_rows = torch.func.vmap(of_one, (None, 0))(self._leaf(weights), torch.from_numpy(rows))
        edge_s = self._of_turns.linearise(plain, edges, turns).costs.edge_s
        of_turns = self._of_turns.jacobians(plain, edges, turns)[1][:, kinds:]
        return (
            np.pad(edge_s[:, None] * of_rows.numpy()[row], [(0, 0), (0, of_turns.shape[1])]),
            np.pad(of_turns, [(0, 0), (self._size, 0)]),
        )

    def _leaf(self, weights: Floats) -> Tensor:
        return torch.tensor(weights[: self._size], dtype=torch.float32)

    def _named(self, parameters: Tensor) -> dict[str, Tensor]:
        parts = torch.split(parameters, [shape.numel() for shape in self._shapes.values()])
        shapes = self._shapes.items()
        return {name: part.view(shape) for (name, shape), part in zip(shapes, parts, strict=True)}

    def _factors(self, parameters: Tensor, features: Tensor) -> Tensor:
        # `functional_call` swaps a module's parameters in place, so each thread has its own copy.
        if not hasattr(self._copies, "module"):
            self._copies.module = copy.deepcopy(self._module)
        named = self._named(parameters)
        exponent: Tensor = torch.func.functional_call(self._copies.module, named, features)
        return exponent.reshape(len(features)).clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp()


def _trained(module: torch.nn.Module) -> dict[str, Tensor]:
    return {name: each for name, each in module.named_parameters() if each.requires_grad}


def restored(module: torch.nn.Module, state: Mapping[str, Any]) -> torch.nn.Module:
    """A copy of a module, with the state that a run stored."""
    expect(module, torch.nn.Module, "cost_model", "a torch module")
    module = copy.deepcopy(module)
    try:
        module.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    except RuntimeError as error:
        raise InputError(f"That is not the cost model that the run trained: {error}") from error
    return module
