"""How far a run's durations are from those of trips, given only their ends and departures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trodden.arrays import Floats
from trodden.irl.contexts import Calendar
from trodden.routing.router import between_each
from trodden.run import Run
from trodden_client.tracks.trips import Trips
from trodden_sim.population import on_all_cores


@dataclass(frozen=True)
class DurationErrors:
    """Errors are shares of each trip's own time, without its stops for errands."""

    trips: int
    median_error: float
    mean_error: float
    bias: float  # The median, with its sign: below zero where durations are too short
    in_range: float | None  # The share of trips that their range held
    free_flow_median_error: float

    def in_words(self) -> str:
        words = (
            f"Durations of {self.trips:,} timed trips are off by {self.median_error:.1%} at the "
            f"median and {self.mean_error:.1%} on average, with a bias of {self.bias:+.1%}."
        )
        if self.in_range is None:
            return f"{words} They are at free flow."
        return (
            f"{words} Free flow is off by {self.free_flow_median_error:.1%} at the median. The "
            f"range held {self.in_range:.0%} of trips."
        )


def duration_errors(run: Run, people: Sequence[Trips], calendar: Calendar) -> DurationErrors | None:
    """None if no trip has both times and a route."""
    planner, roads = run.planner, run.map.roads
    routers = [planner.router(context) for context in range(len(planner.costs))]

    def of(trips: Trips) -> Floats:
        routes = between_each(routers, calendar.context_at(trips.start_s), *trips.ends(roads))
        expected_s = planner.durations_s(routes, planner.factors(trips.start_s))
        rows = np.array([trips.travel_s, expected_s, routes.total(roads.edges.time_s)])
        return rows[:, routes.found & (trips.travel_s > 0)]

    true_s, expected_s, free_s = np.hstack(on_all_cores(of, [each for each in people if each.size]))
    if not len(true_s):
        return None
    error, in_range = expected_s / true_s - 1, None
    if planner.durations:
        low_s, high_s = planner.durations.range_s(expected_s)
        in_range = float(np.mean((low_s <= true_s) & (true_s <= high_s)))
    median, bias, of_free_flow = np.median(
        [abs(error), error, abs(free_s / true_s - 1)], 1
    ).tolist()
    return DurationErrors(
        len(error), median, float(abs(error).mean()), bias, in_range, of_free_flow
    )
