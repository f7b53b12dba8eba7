"""Made-up travellers on the public map, who speed up, slow down and wait, and their noisy fixes."""

import numpy as np
from scipy.signal import lfilter

from trodden.arrays import Floats, Ints
from trodden.irl.costs import starting_costs
from trodden.lookahead.motion import Motion, make_motion
from trodden.lookahead.traffic import random_routes
from trodden.maps import Map
from trodden.roads.sphere import displace
from trodden.routing.timetable import Timetable, turn_costs_s

PEOPLE, TRIPS = 200, 3000
# Long intervals come more often, since they give fewer fixes.
_INTERVALS_S = 5.0, *[15.0] * 4, *[30.0] * 3, *[60.0] * 12, *[120.0] * 4
_USUAL_PACE = 1.1  # Against free flow, while moving
# The deviations of the logarithm of the pace: between people, between trips, and along a trip,
# where it keeps this share of its value from one edge to the next.
_PERSON_SPREAD, _TRIP_SPREAD, _STRETCH_SPREAD, _STRETCH_MEMORY = 0.2, 0.15, 0.3, 0.85
# A turn's penalty is its mean wait: mostly none, and now and then one of about this length.
_WAIT_S = 25.0
# Other stops, for each second of travel, and their mean length.
_STOPS_PER_S, _STOP_S = 1 / 400, 40.0
_GPS_ERROR_M = 7.0
# Real people's routes are far from the cheapest, so each group has its own view of the costs.
_TASTES, _TASTE_SPREAD = 6, 0.9
_MOST_FIXES_PER_TRIP = 200


def made_up_motion(compiled: Map, rng: np.random.Generator) -> tuple[Motion, Ints]:
    """Also gives whose each fix is. People differ in pace, in how often they stop, and in noise."""
    roads, routes = compiled.roads, random_routes(compiled, TRIPS, _TASTES, _TASTE_SPREAD, rng)
    trips = len(routes.start_share)
    person = rng.integers(PEOPLE, size=trips)
    pace, patience, noise = (
        rng.lognormal(0, spread, PEOPLE)[person] for spread in (_PERSON_SPREAD, 0.5, 0.5)
    )
    trip: Ints = np.repeat(np.arange(trips), np.diff(routes.first))
    pace = _USUAL_PACE * pace * rng.lognormal(0, _TRIP_SPREAD, trips)
    pace = pace[trip] * np.exp(_drift(len(trip), rng))
    move_s = roads.edges.time_s[routes.edge] * routes.travelled() / pace
    penalty_s = turn_costs_s(routes, starting_costs(roads).turn_s)
    wait_s = sum(
        rng.gamma(2, mean_s / 2, len(trip)) * (rng.random(len(trip)) < chance * patience[trip])
        for chance, mean_s in ((penalty_s / _WAIT_S, _WAIT_S), (_STOPS_PER_S * move_s, _STOP_S))
    )
    timetable = Timetable(roads, routes, np.asarray(wait_s), move_s)

    interval_s = rng.choice(_INTERVALS_S, trips) * rng.uniform(0.85, 1.15, trips)
    trip, time_s = timetable.ticks(interval_s, _MOST_FIXES_PER_TRIP)
    error_m = rng.standard_t(4, (len(trip), 2)) * (_GPS_ERROR_M * noise[trip])[:, None]
    points = displace(timetable.places(trip, time_s), error_m)
    return make_motion(points, time_s, time_s == 0), person[trip]


def _drift(steps: int, rng: np.random.Generator) -> Floats:
    shocks = rng.normal(0, _STRETCH_SPREAD * np.sqrt(1 - _STRETCH_MEMORY**2), steps)
    return np.asarray(lfilter([1.0], [1.0, -_STRETCH_MEMORY], shocks))
