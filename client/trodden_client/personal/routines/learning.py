"""Learn routines from an unlabelled log, by EM.

Goals come from the stays. The E step draws a path for each journey under the routines so far, which
at first are none. The M step finds where those paths change mode, and counts legs and turns.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.roads.snapping import is_near_road
from trodden.roads.sphere import lengths, to_degrees, to_space
from trodden_client.exclusions import Exclusions
from trodden_client.personal.routines.filter.ground import ROADS, Ground
from trodden_client.personal.routines.filter.paths import Stretch, stretches
from trodden_client.personal.routines.filter.states import Habits
from trodden_client.personal.routines.filter.tracker import Fix, Tracker, prepare
from trodden_client.personal.routines.goals import UNKNOWN
from trodden_client.personal.routines.journeys import (
    SHORTEST_STAY_S,
    Journey,
    check_is_one_traveller,
    find_journeys,
    group,
    timeline,
)
from trodden_client.personal.routines.model import (
    USUAL_MOTION,
    KnownPlace,
    Means,
    MotionModel,
    Routines,
    TripSegment,
)
from trodden_client.personal.routines.vehicles import is_own_vehicle
from trodden_client.tracks.fixes import Fixes
from trodden_client.tracks.placement import misplacement

DAYS, ITERATIONS, MOST_GOALS = 120, 2, 40
_SAME_GOAL_M, _SAME_TRANSFER_M, _AT_GOAL_M, _ON_MAP_M = 100.0, 60.0, 150.0, 300.0
_LEAST_SPREAD_M = 20.0
_CLOSEST_FIXES_S = 5.0
# The usual motion counts for so many halts, and the usual pace for so many seconds.
_USUAL_HALTS, _USUAL_PACE_S = 10.0, 300.0
# A leg that was used once, where another was used this often instead, was a mistake.
_USES_OF_A_HABIT = 3


class _Trip(NamedTuple):
    """A journey between goals, either of which may be `UNKNOWN`."""

    origin: int
    goal: int
    time_s: Floats
    fixes: list[Fix]


def learn_routines(
    ground: Ground,
    fixes: Fixes,
    *,
    exclusions: Exclusions = Exclusions(),
    days: int = DAYS,
    iterations: int = ITERATIONS,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Routines:
    """From one person's last `days` with any fixes. They need times, and no labels."""
    log = timeline(fixes, exclusions)
    day = log.time_s // 86_400
    log = log.take(np.isin(day, np.unique(day)[-days:]))
    check_is_one_traveller(log)
    journeys = find_journeys(log) if len(log.lat) else []
    goals = _goals(ground, journeys)
    if len(goals) < 2:
        raise InputError(f"No routines can be learned: {_why_not(ground, fixes, log, days)}")
    centres = Routines(places=goals).centres()
    trips = [_trip(ground, log, journey, centres) for journey in journeys]
    trips = [trip for trip in trips if trip.goal not in (UNKNOWN, trip.origin)]
    routines, rng = Routines(), np.random.default_rng(0)
    for iteration in range(iterations):
        habits, paths = Habits(routines, ground), []
        for trip in trips:
            # The goal is known, since the journey is over.
            next_goal = np.tile(np.arange(habits.goals) == trip.goal, (habits.goals + 1, 1))
            tracker = Tracker(habits, habits.rates(next_goal), rng, history=True)
            paths.append(stretches(tracker, trip.time_s, trip.fixes))
            on_progress((iteration + len(paths) / len(trips)) / iterations)
        routines = _counted(ground, goals, trips, paths)
    return routines


def _why_not(ground: Ground, fixes: Fixes, log: Fixes, days: int) -> str:
    if not np.isfinite(fixes.time_s).any():
        return "the fixes have no times."
    return misplacement([log], ground.layers[ROADS]) or (
        f"the last {days} days that are not excluded show fewer than two places on the map "
        f"where you stayed for {SHORTEST_STAY_S / 60:g} minutes. Give a log of more days."
    )


def _goals(ground: Ground, journeys: Sequence[Journey]) -> tuple[KnownPlace, ...]:
    stays = [each for each in journeys if each.stay_s >= SHORTEST_STAY_S]
    points, stay_s = np.reshape([each.end for each in stays], (-1, 3)), [s.stay_s for s in stays]
    on_map = np.flatnonzero(is_near_road(ground.layers[ROADS], points, _ON_MAP_M))
    groups = [on_map[members] for members in group(points[on_map], _SAME_GOAL_M)[:MOST_GOALS]]
    return _places(ground, "goal", points, np.array(stay_s), groups)


def _places(
    ground: Ground,
    kind: Literal["goal", "stop", "parking"],
    points: Floats,
    wait_s: Floats,
    groups: Sequence[Ints],
) -> tuple[KnownPlace, ...]:
    centres = np.reshape([np.median(points[members], axis=0) for members in groups], (-1, 3))
    streets, places = ground.street_names(centres), list[KnownPlace]()
    for members, centre, street in zip(groups, centres, streets, strict=True):
        lat, lon = (round(float(degrees), 6) for degrees in to_degrees(centre))
        scatter = np.mean(lengths(points[members] - centre) ** 2) / 2
        waits_s = wait_s[members][np.isfinite(wait_s[members])]
        name = f"{kind.capitalize()} {len(places) + 1}"
        places.append(
            KnownPlace(
                kind=kind,
                name=f"{name}, {street}" if street else name,
                lat=lat,
                lon=lon,
                spread_m=round(float(np.sqrt(_LEAST_SPREAD_M**2 + scatter)), 1),
                visits=len(members),
                wait_s=round(float(waits_s.mean()) if len(waits_s) else 1.0, 1),
            )
        )
    return tuple(places)


def _nearest(centres: Floats, point: Floats, within_m: float) -> int:
    away_m = lengths(centres - point)
    return int(away_m.argmin()) if away_m.min() <= within_m else UNKNOWN


def _trip(ground: Ground, log: Fixes, journey: Journey, centres: Floats) -> _Trip:
    own = log.take(journey.rows)
    own = own.take(np.unique(own.time_s // _CLOSEST_FIXES_S, return_index=True)[1])
    origin, goal = (_nearest(centres, end, _AT_GOAL_M) for end in (journey.origin, journey.end))
    fixes = prepare(ground, to_space(own.lat, own.lon), own.accuracy_m.astype(np.float64))
    return _Trip(origin, goal, own.time_s, fixes)


def _counted(
    ground: Ground,
    goals: tuple[KnownPlace, ...],
    trips: Sequence[_Trip],
    paths: list[list[Stretch]],
) -> Routines:
    """The M step."""
    rides = [ride for path in paths for ride in path[1::2]]
    by_ride = np.where(is_own_vehicle(rides), Means.OWN, Means.BUS)
    places, ends = _transfers(ground, goals, rides, by_ride)
    uses = defaultdict[tuple[Means, int], Counter[tuple[int, int]]](Counter)
    turns = defaultdict[tuple[Means, int], list[Ints]](list)
    by_means: dict[Means, list[Stretch]] = {means: [] for means in Means}
    first = 0
    for trip, path in zip(trips, paths, strict=True):
        own = slice(first, first := first + len(path) // 2)
        calls = [trip.origin, *ends[own].ravel().tolist(), trip.goal]
        for number, stretch in enumerate(path):
            means = Means(by_ride[own][number // 2]) if number % 2 else Means.FOOT
            start, end = calls[number : number + 2]
            by_means[means].append(stretch)
            if start != end:
                turns[means, end].append(stretch.turns)
                uses[means, end][start, trip.goal] += start != UNKNOWN
    legs = [
        TripSegment(
            means=means,
            end=end,
            uses=tuple((*pair, count) for pair, count in (+counts).items()),
            turns=_by_nodes(ground, np.concatenate(turns[means, end])),
        )
        for (means, end), counts in _without_mistakes(uses).items()
    ]
    return Routines(
        places=places,
        legs=tuple(legs),
        journeys=tuple(
            (trip.origin, trip.goal, trip.time_s[0]) for trip in trips if trip.origin != UNKNOWN
        ),
        motion=tuple(map(_motion, USUAL_MOTION, by_means.values(), strict=True)),
    )


def _transfers(
    ground: Ground, goals: tuple[KnownPlace, ...], rides: Sequence[Stretch], by_ride: Ints
) -> tuple[tuple[KnownPlace, ...], Ints]:
    """All places, and those at which each ride begins and ends. One may park right at a goal."""
    points = np.reshape([(each.start, each.end) for each in rides], (-1, 3))
    wait_s = np.ravel([(each.wait_s, np.nan) for each in rides])
    centres, means, places = Routines(places=goals).centres(), by_ride.repeat(2), goals
    at_goal = np.array([_nearest(centres, each, _SAME_TRANSFER_M) for each in points], np.int64)
    place = np.where(means == Means.OWN, at_goal, UNKNOWN)
    for kind in (Means.BUS, Means.OWN):
        rows = np.flatnonzero((means == kind) & (place == UNKNOWN))
        groups = [rows[members] for members in group(points[rows], _SAME_TRANSFER_M)]
        for number, members in enumerate(groups, len(places)):
            place[members] = number
        places += _places(
            ground, "stop" if kind is Means.BUS else "parking", points, wait_s, groups
        )
    return places, place.reshape(-1, 2)


def _without_mistakes(
    uses: dict[tuple[Means, int], Counter[tuple[int, int]]],
) -> dict[tuple[Means, int], Counter[tuple[int, int]]]:
    """So that a stop that was missed once does not become a place to get off."""
    most = Counter[tuple[int, int]]()
    for (means, _), counts in uses.items():
        most |= counts if means is Means.BUS else Counter()
    return {
        (means, end): counts
        for (means, end), counts in uses.items()
        if means is not Means.BUS
        or counts.total() > 1
        or all(most[pair] < _USES_OF_A_HABIT for pair in counts)
    }


def _by_nodes(ground: Ground, turns: Ints) -> tuple[tuple[int, int, int, int], ...]:
    nodes, counts = np.unique(ground.nodes_of(turns), axis=0, return_counts=True)
    return tuple(map(tuple, np.c_[nodes, counts].tolist()))


def _motion(usual: MotionModel, done: Sequence[Stretch]) -> MotionModel:
    moving_s, halts = sum(each.moving_s for each in done), sum(each.halts for each in done)
    free_flow_s, halted_s = sum(s.free_flow_s for s in done), sum(s.halted_s for s in done)
    return MotionModel(
        pace=(max(free_flow_s, 0.0) + _USUAL_PACE_S * usual.pace) / (moving_s + _USUAL_PACE_S),
        moving_s=(moving_s + _USUAL_HALTS * usual.moving_s) / (halts + _USUAL_HALTS),
        halt_s=(halted_s + _USUAL_HALTS * usual.halt_s) / (halts + _USUAL_HALTS),
    )
