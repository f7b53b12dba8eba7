"""Simulated travellers: hidden preferences pick their routes, and a noisy GPS records them."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from trodden.arrays import Floats, offsets
from trodden.errors import InputError, expect
from trodden.irl.cost_model import LogLinearCostModel
from trodden.irl.costs import Costs, starting_costs
from trodden.irl.learned_model import in_order
from trodden.maps import Map
from trodden.roads.pairs import random_pairs
from trodden.roads.profile import ModeName, Profile
from trodden.roads.sphere import displace, to_degrees
from trodden.routing.alternatives import perturb
from trodden.routing.router import between_each
from trodden.routing.routes import Routes
from trodden.routing.timetable import Timetable
from trodden.settings import Settings
from trodden_client.tracks.fixes import Mode, make_fixes
from trodden_client.tracks.formats.collector import MOST_FIXES
from trodden_sim.population import SimulatedPeople

_DRIVERS = {
    "edge.toll": 0.9,
    "edge.cobbles": 0.6,
    "edge.cycle_lane": 0.3,
    "edge.primary": 0.35,
    "edge.tertiary": -0.2,
    "edge.lit": -0.2,
    "turn.left": 1.2,
    "turn.signal": 1.3,
}
# What each mode's people prefer unless told otherwise. A feature that the map lacks is left out.
PREFERENCES: dict[ModeName, dict[str, float]] = {
    "car": _DRIVERS,
    "truck": {
        "edge.residential": 0.6,
        "edge.tertiary": 0.4,
        "edge.trunk": -0.3,
        "edge.roundabout": 0.5,
        "edge.climb": 0.3,
        "turn.left": 1.0,
        "turn.right": 0.6,
    },
    "motorcycle": {
        "edge.trunk": 0.6,
        "edge.primary": 0.4,
        "edge.tertiary": -0.3,
        "edge.tunnel": 0.8,
        "turn.signal": 1.5,
    },
    "bike": {
        "edge.climb": 0.35,
        "edge.steep": 0.6,
        "edge.primary": 0.4,
        "edge.cycle_lane": -0.3,
        "edge.unpaved": 0.6,
        "turn.left": 0.8,
    },
    "foot": {
        "edge.primary": 0.4,
        "edge.secondary": 0.3,
        "edge.pedestrian": -0.3,
        "edge.steps": 0.8,
        "edge.climb": 0.15,
        "turn.name_change": 2.0,
    },
    "transit": {"turn.board": 1.8, "edge.wait": 0.4, "edge.rail": -0.4, "edge.subway": -0.4},
}
FIRST_DAY = pd.Timestamp("2025-01-06T08:00:00Z")
MOST_TRIPS = 2_000_000
_TASTES, _TRIPS_TO_SIZE_BY = 16, 100
# Routes are recorded in pieces of about this many edges, to bound the working memory.
_STEPS_AT_ONCE, _MOST_STEPS = 1_000_000, 200_000_000
_GAP_SHARE_OF_TRIP = 0.25
_SHARE_OF_FREE_FLOW_SPEED = 0.7


class Travellers(Settings):
    """A simulated population. `preferences` are its hidden weights, by feature name."""

    people: int = Field(500, ge=1, le=1_000_000)
    trips: int = Field(8, ge=1, le=10_000)
    trip_km: float | None = Field(None, gt=0, le=5000)  # Without it, the mode's typical trip
    preferences: dict[str, float] | None = None
    taste_spread: float = Field(0.08, ge=0, le=2)
    gps_noise_m: float = Field(10.0, ge=0, le=500)
    interval_s: float = Field(15.0, ge=1, le=300)
    gap_share: float = Field(0.1, ge=0, le=1)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if self.people * self.trips > MOST_TRIPS:
            raise ValueError(f"people times trips may be {MOST_TRIPS:,} at most")
        return self

    def hidden(self, profile: Profile) -> dict[str, float]:
        """The preferences that were given, or else the usual ones of the mode."""
        names, usual = profile.weight_names, PREFERENCES[profile.mode]
        if self.preferences is None:
            return {name: weight for name, weight in usual.items() if name in names}
        if unknown := self.preferences.keys() - set(names):
            raise InputError(
                f"There is no feature {min(unknown)!r}. Choose from: {', '.join(names)}."
            )
        return self.preferences

    def true_costs(self, compiled: Map) -> Costs:
        """The costs that the population has in common."""
        return LogLinearCostModel(compiled.roads).costs(self.weights(compiled))

    def weights(self, compiled: Map) -> Floats:
        """The preferences in the order of the map's profile."""
        profile = compiled.roads.profile
        return in_order(self.hidden(profile), profile)


def simulate_tracks(
    compiled: Map, travellers: Travellers = Travellers(), routes: Routes | None = None
) -> pd.DataFrame:
    """A row for each fix: user, trip, time, lat, lon, accuracy and mode.

    `routes`, of one person after another, replace those that the travellers would choose.
    """
    expect(compiled, Map, "compiled", "a map from `open_map`")
    expect(travellers, Travellers, "travellers", "a Travellers")
    if routes is None and travellers.people * travellers.trips > 10 * _TRIPS_TO_SIZE_BY:
        _check_size(compiled, travellers)
    rng = np.random.default_rng(travellers.seed)
    routes = routes or _choose_routes(compiled, travellers, rng)
    piece = routes.first[:-1] // _STEPS_AT_ONCE
    pieces = np.split(np.arange(len(piece)), np.flatnonzero(np.diff(piece)) + 1)
    tables = [_record(compiled, travellers, routes.take(each), each[0], rng) for each in pieces]
    return pd.concat(tables, ignore_index=True)


def _check_size(compiled: Map, travellers: Travellers) -> None:
    """Judged by a few trips, before the work on all of them."""
    roads, trips = compiled.roads, travellers.people * travellers.trips
    trip_m = travellers.trip_km and 1000 * travellers.trip_km
    pairs = random_pairs(roads, _TRIPS_TO_SIZE_BY, np.random.default_rng(0), trip_m=trip_m)
    routes = compiled.router(starting_costs(roads)).between(*pairs)
    trip_s = routes.total(roads.edges.time_s).mean() / _SHARE_OF_FREE_FLOW_SPEED
    fixes, steps = (
        trips * trip_s / travellers.interval_s,
        trips * len(routes.edge) / len(routes.found),
    )
    if fixes > MOST_FIXES or steps > _MOST_STEPS:
        raise InputError(
            f"That would be about {fixes:,.0f} fixes along {steps:,.0f} edges, and the limits are "
            f"{MOST_FIXES:,} and {_MOST_STEPS:,}. Ask for fewer trips, or a longer interval."
        )


def _record(
    compiled: Map, travellers: Travellers, routes: Routes, first_trip: int, rng: np.random.Generator
) -> pd.DataFrame:
    """The fixes of some consecutive trips."""
    roads = compiled.roads
    move_s = roads.edges.time_s[routes.edge] * routes.travelled() / _SHARE_OF_FREE_FLOW_SPEED
    timetable, trips = Timetable(roads, routes, 0 * move_s, move_s), len(routes.found)
    trip, after_s = timetable.ticks(travellers.interval_s)
    truth = timetable.places(trip, after_s)
    deviation_m = travellers.gps_noise_m * rng.lognormal(0, 0.4, len(trip))
    lat, lon = to_degrees(displace(truth, rng.normal(size=(len(trip), 2)) * deviation_m[:, None]))

    progress = after_s / np.maximum(timetable.duration_s[trip], 1e-9)
    has_gap = rng.random(trips) < travellers.gap_share
    into_gap = progress - rng.uniform(0.05, 0.95 - _GAP_SHARE_OF_TRIP, trips)[trip]
    is_lost = has_gap[trip] & (into_gap > 0) & (into_gap < _GAP_SHARE_OF_TRIP)
    trip += first_trip
    time_s = trip % travellers.trips * 86_400 + after_s
    table = pd.DataFrame(
        {
            "user": trip // travellers.trips,
            "trip": trip,
            "time": FIRST_DAY + pd.to_timedelta(time_s, unit="s"),
            "lat": lat.round(6),
            "lon": lon.round(6),
            "accuracy": (2 * deviation_m).round(1),
            "mode": compiled.roads.profile.mode,
        }
    )
    return table.iloc[np.flatnonzero(~is_lost)]


def simulate_people(
    compiled: Map, travellers: Travellers, routes: Routes | None = None
) -> SimulatedPeople:
    """The same tracks as each person's fixes, ready for a simulation."""
    table = simulate_tracks(compiled, travellers, routes)
    fixes = make_fixes(
        table["lat"],
        table["lon"],
        time_s=(table["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds(),
        accuracy_m=table["accuracy"],
        mode=Mode[compiled.roads.profile.mode.upper()],
        track=table["trip"],
    )
    first = offsets(np.bincount(table["user"], minlength=travellers.people))
    return SimulatedPeople(
        (str(person), fixes.take(np.arange(first[person], first[person + 1])))
        for person in range(travellers.people)
    )


def _choose_routes(compiled: Map, travellers: Travellers, rng: np.random.Generator) -> Routes:
    """Each person has one of a few tastes: their own weights, and their own view of each street."""
    roads, count = compiled.roads, travellers.people * travellers.trips
    model, weights = LogLinearCostModel(roads), travellers.weights(compiled)
    trip_m = travellers.trip_km and 1000 * travellers.trip_km
    origins, destinations = random_pairs(roads, count, rng, trip_m=trip_m)
    taste = np.repeat(rng.integers(_TASTES, size=travellers.people), travellers.trips)
    spread = travellers.taste_spread
    costs = (model.costs(rng.normal(weights, spread / 2)) for _ in range(_TASTES))
    routers = (compiled.router(perturb(roads, each, spread, rng)) for each in costs)
    return between_each(routers, taste, origins, destinations)
