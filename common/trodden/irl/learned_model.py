"""What a run learned, by names and OSM ids, so that it applies to any map: `model.json`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.irl.contexts import Contexts
from trodden.irl.cost_model import LogLinearCostModel
from trodden.irl.costs import Costs
from trodden.irl.street_terms import (
    DECIMALS,
    StreetTerms,
    TurnTerms,
    WayTerms,
    from_ways,
    signed_ids,
    to_ways,
    turn_keys_of,
)
from trodden.maps import Map
from trodden.roads.network import Roads
from trodden.roads.profile import Profile
from trodden.travel_times.learned import TravelTimes

if TYPE_CHECKING:
    from trodden.irl.torch_cost_model import Module

Weights = dict[str, float]


class Model(BaseModel):
    """`weights` is the `shared` part, from earlier `cities`, plus this city's own part."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1, 2] = 2
    profile: Profile
    weights: Weights
    shared: Weights = {}
    cities: dict[str, Weights] = {}  # By the digest of each one's model
    contexts: Contexts = Contexts()
    context_weights: dict[str, Weights] = {}
    streets: WayTerms = {}
    turns: TurnTerms = ()
    # The `state_dict` of a user's own cost model, which takes the place of the edges' weights.
    module_state: dict[str, Any] = {}
    times: TravelTimes | None = None  # Without them, durations are at free flow

    @model_validator(mode="after")
    def _migrate(self) -> Self:
        """In format 1, periods counted from the mean of the week and not from the plain costs."""
        if self.format == 1 and self.contexts.timezone:
            changes, week = np.array(self._parts(self.profile)[1:]), self.contexts.share_of_week
            changes[week > 0] -= week @ changes
            for term, row in zip(self.contexts.terms, changes.tolist(), strict=True):
                self.context_weights[term] = dict(zip(self.profile.weight_names, row, strict=True))
            object.__setattr__(self, "format", 2)
        return self

    def with_terms(self, terms: StreetTerms, values: Floats) -> Self:
        """With these street terms, apart from those that round to nothing."""
        signed = signed_ids(terms.turn_keys).tolist()
        by_turn = zip(signed, values[terms.of_ways :].round(DECIMALS).tolist(), strict=True)
        turns = tuple((*pair, value) for pair, value in by_turn if value)
        return self.model_copy(update={"streets": to_ways(terms, values), "turns": turns})

    def _terms(self) -> tuple[StreetTerms, Floats]:
        """The reverse of `with_terms`: a term for each direction of each way, and for each turn."""
        terms, values = from_ways(self.streets)
        terms = terms._replace(turn_keys=turn_keys_of(self.turns))
        return terms, np.r_[values, [turn[2] for turn in self.turns]]

    def street_terms(self, keys: Ints) -> Floats:
        """The log factor that street terms give each of some `way_keys`."""
        terms, values = self._terms()
        return np.asarray(np.r_[0.0, values][terms.of_keys(keys)[:, 0]])

    def weights_in(self, context: int) -> Floats:
        """The features' weights in one context, in the order of the profile."""
        return np.asarray(np.r_[1.0, self.contexts.mixing[context]] @ self._parts(self.profile))

    def _parts(self, profile: Profile) -> list[Floats]:
        """The plain weights, and then each context term's change to them."""
        changes = (self.context_weights.get(term, {}) for term in self.contexts.terms)
        return [in_order(part, profile) for part in (self.weights, *changes)]

    def timed(self, compiled: Map) -> Map:
        """A map at free flow, with the learned times if there are any."""
        return replace(compiled, roads=self.times.on(compiled.roads)) if self.times else compiled

    def basis(self, compiled: Map) -> Map:
        """A map at free flow, with the times that the weights multiply."""
        return replace(compiled, roads=self.times.basis(compiled.roads)) if self.times else compiled

    def costs_on(self, compiled: Map, module: Module | None = None) -> list[Costs]:
        """The costs in each context, on a map of the model's profile."""
        if self.module_state and module is not None:
            from trodden.irl.torch_cost_model import TorchCostModel, restored

            own = TorchCostModel(compiled.roads, restored(module, self.module_state))
            of_turns = self.weights_in(0)[len(self.profile.edge_features) :]
            return own.costs_by_context(np.append(own.start[: -len(of_turns)], of_turns))
        model, values = self.log_linear(self.basis(compiled).roads, self.contexts)
        weights = self._parts(compiled.roads.profile)
        return model.costs_by_context(np.concatenate([*weights, values]))

    def log_linear(
        self, roads: Roads, contexts: Contexts = Contexts()
    ) -> tuple[LogLinearCostModel, Floats]:
        """The cost model with these street terms on the roads of `basis`, and the terms' values."""
        if self.module_state:
            raise InputError(
                "The run has a cost model of its own, whose code it does not hold. It routes on "
                "its own map, and in Python on another if you give that module as `cost_model`."
            )
        terms, values = self._terms()
        return LogLinearCostModel(roads, contexts, terms), values


def in_order(weights: Weights, profile: Profile) -> Floats:
    """A weight that is not given is zero."""
    return np.array([weights.get(name, 0.0) for name in profile.weight_names])
