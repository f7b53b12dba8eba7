"""From the weights after each round to what a run publishes: its model, noise and chance."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trodden.arrays import Floats
from trodden.findings import CLEAR_DEVIATIONS
from trodden.irl.cost_model import LogLinearCostModel
from trodden.irl.costs import Costs, fastest_costs
from trodden.irl.flows import flows_of
from trodden.irl.learned_model import Model
from trodden.irl.preferences import Gauge
from trodden.run import gain_of, last_third
from trodden.travel_times.learned import TravelTimes
from trodden_server.irl import error_bars
from trodden_server.irl.details import Parts
from trodden_server.irl.optimiser import DRAWS
from trodden_server.irl.outer_loop import OuterLoop

# What chance gives this often is left out. Weak evidence still helps the features and the streets.
MOST_CHANCE, MOST_CHANCE_OF_A_CONTEXT = 0.5, 0.05
# With no more gain than this on the trips that were trained on, the starting weights are kept.
LEAST_GAIN = 0.005


@dataclass(frozen=True)
class Learned:
    """The mean of the last third of a loop's rounds, less what chance explains."""

    loop: OuterLoop

    @cached_property
    def chance(self) -> dict[str, float]:
        """See `Run.chance`."""
        loop, details = self.loop, self.loop.details
        terms = zip(loop.contexts.terms, details.contexts, strict=True)
        found = {
            "features": loop.optimiser.chance(len(loop.rounds), loop.whitening.fisher),
            "streets": details.streets.chance,
            **{f"context.{term}": each.chance for term, each in terms},
        }
        return dict.fromkeys(found, 1.0) if self._is_vain else found

    @property
    def _is_vain(self) -> bool:
        # The first round measures the weights that it began with, and answers change no score.
        gain = gain_of(self.loop.rounds[1:]) if self.loop.answers.stride() == 1 else None
        return bool(gain and gain.value + CLEAR_DEVIATIONS * gain.noise <= LEAST_GAIN)

    @cached_property
    def model(self) -> Model:
        """With costs on the scale of the times."""
        model, costs = self._unscaled
        if not model.times:
            return model
        level = -round(math.log(self.gauge.change(costs[0])[1]), 4)
        return model.model_copy(
            update={"times": model.times.model_copy(update={"cost_level": level})}
        )

    @property
    def history(self) -> list[Model]:
        return list(map(self._model, self.loop.trail, self.loop.times_trail, strict=True))

    @property
    def costs(self) -> list[Costs]:
        return self.model.costs_on(self.loop.map) if self.model.times else self._unscaled[1]

    @cached_property
    def gauge(self) -> Gauge:
        """With traffic between places that are drawn where people travel, if that was learned."""
        model, costs = self._unscaled
        timed = model.timed(self.loop.map)
        learned, fastest = timed.routers([costs[0], fastest_costs(timed.roads)])
        return Gauge(timed.roads, flows_of(timed.roads, learned, fastest, self.loop.edge_weights))

    @cached_property
    def _unscaled(self) -> tuple[Model, list[Costs]]:
        times, own = self.loop.times_trail[-1], self.loop.own_model
        times = times and times.model_copy(update={"are_in_costs": not self._is_vain})
        model = self._model(self._parts, times)
        costs = own.costs_by_context(self._parts.features) if own else model.costs_on(self.loop.map)
        return model, costs

    @property
    def noise(self) -> dict[str, float]:
        """See `Run.noise`. That of the runs which it started from is part of it."""
        own, inherited = self._own_noise(), self.loop.public_inputs.noise
        if (times := self.loop.times) and times.is_known:
            draws = times.weights + times.errors(DRAWS, np.random.default_rng(0))
            own |= error_bars.of_times(self.gauge, times.model, draws)
        return {
            name: round(float(np.hypot(own.get(name, 0), inherited.get(name, 0))), 5)
            for name in own | inherited
        }

    def _own_noise(self) -> dict[str, float]:
        loop, details, rng = self.loop, self.loop.details, np.random.default_rng(0)
        if not any(step.noise for step in loop.optimiser.steps.values()):
            return {}
        (plain, *changes), of_streets = self._rows(self._parts)
        roads, (streets, projection) = self.model.basis(loop.map).roads, details.basis
        errors = rng.normal(0, details.streets.noise, (DRAWS, details.directions)) @ projection.T
        errors[:, : len(plain)] += loop.optimiser.errors(len(loop.rounds), rng)
        model = loop.own_model or LogLinearCostModel(roads, streets=streets)
        found = error_bars.of_costs(self.gauge, model, np.r_[plain, of_streets] + errors)
        if len(streets.way_key):
            found["streets"] = float(np.std([streets.by_way(row[len(plain) :]) for row in errors]))
        for term, change, summed in zip(
            loop.contexts.terms, changes, details.contexts, strict=True
        ):
            if change.any():
                draws = loop.whitening.to_weights(
                    rng.normal(0, summed.noise, (DRAWS, len(plain))), 1
                )
                of_term = error_bars.of_costs(self.gauge, loop.cost_model, plain + change + draws)
                found |= {
                    f"{term}.{name}": x for name, x in of_term.items() if "street." not in name
                }
        return found

    @cached_property
    def _parts(self) -> Parts:
        loop, chance = self.loop, np.array([*self.chance.values()])
        last, size = last_third(loop.trail), loop.details.directions
        features = np.mean([each.features for each in last], axis=0)
        features = features if chance[0] <= MOST_CHANCE else loop.start
        streets = np.mean([np.pad(each.streets, (0, size - len(each.streets))) for each in last], 0)
        contexts = np.mean([each.contexts for each in last], axis=0)
        contexts *= chance[2:, None] <= MOST_CHANCE_OF_A_CONTEXT
        # A period that is known to have all the trips differs from no other.
        if len(alone := np.flatnonzero((loop.contexts.share_of_week > 0) & (chance[2:] < 1))) == 1:
            features, contexts[alone] = features + contexts[alone[0]], 0
        return Parts(features, contexts, streets * (chance[1] <= MOST_CHANCE))

    def _rows(self, parts: Parts) -> tuple[Floats, Floats]:
        """The plain weights and each context's change to them, and the street terms."""
        weights = self.loop.details.weights(parts)
        rows, of_streets = np.split(weights, [len(weights) - self.loop.details.basis.streets.size])
        return rows.reshape(-1, len(parts.features)), of_streets

    def _model(self, parts: Parts, times: TravelTimes | None) -> Model:
        loop, (rows, of_streets) = self.loop, self._rows(parts)
        profile, own = loop.map.roads.profile, loop.own_model
        plain, *changes = (
            dict(zip(profile.weight_names, row.tolist(), strict=True))
            for row in ([own.log_linear_part(rows[0])] if own else rows)
        )
        return Model(
            profile=profile,
            weights=plain,
            shared=loop.public_inputs.shared,
            cities=loop.public_inputs.cities,
            contexts=loop.contexts,
            context_weights=dict(zip(loop.contexts.terms, changes, strict=True)),
            module_state=own.state(rows[0]) if own else {},
            times=times,
        ).with_terms(loop.details.basis.streets, of_streets)
