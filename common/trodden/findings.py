"""What a run may be said to have found: only what stands out from its noise."""

import math
from dataclasses import dataclass

from trodden.explanation import Explainer
from trodden.irl.preferences import RoadPreference, TurnPreference, feels
from trodden.planner import Planner
from trodden.run import Run

# A run gives dozens of figures, so two deviations would let some through by chance.
CLEAR_DEVIATIONS = 3
MOST_CHANCE = 0.005
NOTHING_LEARNED = "No preference was learned that stands out from noise and chance."
UNCLEAR = "no clear change"
_LEAST_CHANGE, _LEAST_CHANGE_S = 0.005, 0.05
# The doubt in a time includes all that was not learned of it, so fewer deviations are enough.
TIME_DEVIATIONS = 2
# So many streets have a margin of their own, and can be findings.
BUSIEST_STREETS = 150
# Learning one street moves those beside it by less than this, in the logarithm.
_LEAST_STREET_CHANGE = 0.2


@dataclass(frozen=True)
class Findings:
    """Judges a run's figures: the plain ones, or a context `term`'s changes to them."""

    run: Run
    term: str | None = None

    def has_road(self, road: RoadPreference) -> bool:
        return self._is_clear(f"edge.{road.name}", _learned(road), _LEAST_CHANGE)

    def has_turn(self, turn: TurnPreference) -> bool:
        change_s = turn.cost_s - turn.starting_cost_s
        return self._is_clear(f"turn.{turn.name}", change_s, _LEAST_CHANGE_S)

    def has_street(self, street: RoadPreference) -> bool:
        noise = self.run.noise.get(f"street.{street.name}", self.run.noise.get("streets", 0))
        least = max(CLEAR_DEVIATIONS * noise, _LEAST_STREET_CHANGE)
        return self.has_streets and abs(_learned(street)) > least

    def time_margin(self, name: str) -> float:
        """Of a figure under `time.` in `Run.noise`."""
        return TIME_DEVIATIONS * self.run.noise.get(f"time.{name}", math.inf)

    def is_beyond_time(self, road: RoadPreference, kind: str) -> bool:
        """Whether an error in its time could not explain it. `kind` is "edge" or "street"."""
        return abs(math.log(road.factor)) > self.time_margin(f"{kind}.{road.name}")

    @property
    def has_streets(self) -> bool:
        return bool(self.run.model.streets) and self._beats_chance("streets")

    @property
    def terms(self) -> list[str]:
        """The periods and conditions whose costs differ."""
        return [
            term
            for term, change in self.run.model.context_weights.items()
            if any(map(_matters, change.values())) and self._beats_chance(f"context.{term}")
        ]

    @property
    def has_any(self) -> bool:
        roads, turns = self.run.preferences
        of_features = [*map(self.has_road, roads), *map(self.has_turn, turns)]
        return any(of_features) or self.has_streets or bool(self.terms)

    @property
    def nothing_learned(self) -> str:
        """For a run with no finding."""
        model = self.run.model
        has_moved = model.streets or model.module_state or any(model.weights.values())
        return NOTHING_LEARNED + " The costs still differ from the starting profile's." * bool(
            has_moved
        )

    @property
    def unclear(self) -> set[str]:
        """The features that have no finding."""
        roads, turns = self.run.preferences
        of_roads = {f"edge.{road.name}" for road in roads if not self.has_road(road)}
        return of_roads | {f"turn.{turn.name}" for turn in turns if not self.has_turn(turn)}

    def explainer(self, planner: Planner | None = None) -> Explainer:
        """It gives the starting profile's figure wherever the run's is not clear."""
        model = self.run.model if self.has_streets else None
        return Explainer(planner or self.run.planner, model, unclear=self.unclear)

    def feels(self, road: RoadPreference) -> str:
        return feels(road.factor) if self.has_road(road) else UNCLEAR

    def _is_clear(self, name: str, change: float, least: float) -> bool:
        if self.term:
            is_learned, name = self.term in self.terms, f"{self.term}.{name}"
        else:
            is_learned = self._beats_chance("features")
        return is_learned and abs(change) > max(
            CLEAR_DEVIATIONS * self.run.noise.get(name, 0), least
        )

    def _beats_chance(self, block: str) -> bool:
        """A run of 0.1.0 has only the margins of its plain figures to go by."""
        is_unknown = block.startswith("context.") and bool(self.run.noise)
        return self.run.chance.get(block, float(is_unknown)) <= MOST_CHANCE


def _learned(road: RoadPreference) -> float:
    return math.log(road.factor / road.starting_factor)


def _matters(weight: float) -> bool:
    return abs(weight) > _LEAST_CHANGE
