"""How well a model's routes follow tracks. These figures are exact, and so are not private."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.config import Config, PersonPer
from trodden.irl.conditions import read_calendar
from trodden.irl.contexts import Calendar
from trodden.irl.costs import Costs, fastest_costs, starting_costs
from trodden.roads.sphere import to_degrees
from trodden.run import Run, as_run
from trodden_client.tracks.trips import Trips
from trodden_sim.evaluation.durations import DurationErrors, duration_errors
from trodden_sim.evaluation.scoring import score_trips
from trodden_sim.population import Tracks, read_fixes, trips_of

ROUTER_LABELS = {
    "shortest": "Shortest",
    "fastest": "Fastest",
    "starting": "Starting profile",
    "learned": "Learned",
    "gain": "Gain on the starting profile",
}
MEASURES = "cover", "match90", "mirror_score"
MEASURE_LABELS = "Cover", "Cover 0.9 or more", "Mirror score"
WELL_COVERED = 0.9
RESAMPLES, CONFIDENCE = 1000, 0.95
AREA_DEGREES = 0.01
_TIE = 1e-3
_METRES_PER_S = 10.0


@dataclass(frozen=True)
class Estimate:
    """A mean over trips, with its 95% interval."""

    value: float
    low: float
    high: float

    def in_words(self, *, signed: bool = False) -> str:
        """With half the interval's width."""
        return f"{self.value:{'+' * signed}.3f} ±{(self.high - self.low) / 2:.3f}"


@dataclass(frozen=True)
class Group:
    """Each measure for each router, and under `gain` the learned less the starting profile's."""

    trips: int
    scores: dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class Evaluation:
    """The first figures are the learned routes', and `groups` has them all."""

    trips: int
    people: int
    cover: float
    match90: float
    mirror_score: float
    starting_mirror_score: float
    better: float  # The share of trips whose learned route has the higher mirror score
    worse: float
    resampled: str  # "people", or "trips" where there is only one person
    groups: dict[str, Group]
    durations: DurationErrors | None


def evaluate(
    run: Run | str | Path,
    tracks: Tracks,
    *,
    columns: Sequence[str] | None = None,
    person_per: PersonPer | None = None,
    conditions: str | Path | None = None,
) -> Evaluation:
    """Route between the ends of each trip, and score the route against the trip's fixes."""
    run = as_run(run)
    people, calendar = read_test_trips(run, tracks, columns, person_per, conditions)
    return evaluate_trips(run, [*people.values()], calendar)


def read_test_trips(
    run: Run,
    tracks: Tracks,
    columns: Sequence[str] | None,
    person_per: PersonPer | None,
    conditions: str | Path | None,
) -> tuple[dict[str, Trips], Calendar]:
    """Each person's trips on the run's map, and the calendar that gives their contexts."""
    calendar = read_calendar(
        None, Path(conditions) if conditions else None, run.model.contexts, local=run.timezone
    )
    config = Config(
        columns=tuple(columns) if columns else None,
        person_per=person_per,
        timezone=run.timezone,
    )
    fixes, source = read_fixes(tracks, run.map.roads, config, "all", None)
    return dict(zip(fixes, trips_of(fixes, run.map.roads, source), strict=True)), calendar


def evaluate_trips(run: Run, people: Sequence[Trips], calendar: Calendar) -> Evaluation:
    """The same, on trips that are already cut."""
    roads = run.map.roads
    costs = [[each] for each in baseline_costs(run)] + [run.costs_by_context]
    mirror, cover = score_trips(run.map, costs, people, calendar)
    values = np.stack([cover, cover >= WELL_COVERED, mirror], axis=1)
    values = np.concatenate([values, values[3:] - values[2:3]])

    people = [trips for trips in people if trips.size]
    person = np.repeat(np.arange(len(people)), [trips.size for trips in people])
    unit = person if len(people) > 1 else np.arange(len(person))
    length_m = np.concatenate([np.add.reduceat(each.steps_m(), each.first[:-1]) for each in people])
    short_m, long_m = roads.profile.typical_trip_m / 2, roads.profile.typical_trip_m
    members = {
        "all": np.ones(len(person), dtype=bool),
        f"under {short_m / 1000:g} km": length_m < short_m,
        f"{short_m / 1000:g} to {long_m / 1000:g} km": (length_m >= short_m) & (length_m < long_m),
        f"over {long_m / 1000:g} km": length_m >= long_m,
    }
    if run.config.holdout_areas:
        is_held = np.concatenate([ends_in_held_out_area(trips, run.config) for trips in people])
        members |= {"to held-out areas": is_held, "to other areas": ~is_held}
    return Evaluation(
        trips=len(person),
        people=len(people),
        cover=float(cover[3].mean()),
        match90=float(values[3, 1].mean()),
        mirror_score=float(mirror[3].mean()),
        starting_mirror_score=float(mirror[2].mean()),
        better=float((mirror[3] > mirror[2] + _TIE).mean()),
        worse=float((mirror[3] < mirror[2] - _TIE).mean()),
        resampled="people" if len(people) > 1 else "trips",
        groups={
            name: _group(values[..., has], unit[has]) for name, has in members.items() if has.any()
        },
        durations=duration_errors(run, people, calendar),
    )


def baseline_costs(run: Run) -> list[Costs]:
    """Those of the shortest routes, the fastest by the run's times, and the starting profile's."""
    roads = run.map.roads
    shortest = fastest_costs(roads)._replace(edge_s=roads.edges.length_m / _METRES_PER_S)
    return [shortest, run.planner.times, starting_costs(roads)]


def ends_in_held_out_area(trips: Trips, config: Config) -> Bools:
    """Areas are cells of about 1 km, picked by a fixed hash so that any reader finds the same."""
    cells = np.stack(to_degrees(trips.point[trips.first[1:] - 1]), axis=1) // AREA_DEGREES
    luck = [zlib.crc32(cell.tobytes()) * 2654435761 % 2**32 for cell in cells.astype("<i8")]
    return np.array(luck) < config.holdout_areas * 2**32


def _group(values: Floats, unit: Ints) -> Group:
    """`values` is (routers, measures, trips). A person's trips are drawn together."""
    unit = np.unique(unit, return_inverse=True)[1]
    counts, rng = np.bincount(unit), np.random.default_rng(0)
    sums = np.array([np.bincount(unit, row) for row in values.reshape(-1, len(unit))])
    draws = (
        np.bincount(rng.integers(len(counts), size=len(counts)), None, len(counts))
        for _ in range(RESAMPLES)
    )
    means = [sums @ times / (counts @ times) for times in draws]
    low, high = np.quantile(means, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    found = iter(
        map(
            Estimate,
            (sums.sum(axis=1) / len(unit)).tolist(),
            low.tolist(),
            high.tolist(),
            strict=True,
        )
    )
    scores = {router: {measure: next(found) for measure in MEASURES} for router in ROUTER_LABELS}
    return Group(len(unit), scores)
