"""How much of each feature a route has, in the unit that a person would use."""

from typing import Literal

import numpy as np

from trodden.arrays import Floats
from trodden.roads.network import Roads
from trodden.roads.profile import EdgeFeature, Profile
from trodden.routing.routes import Routes
from trodden_client.personal.tastes.inference.feature_counts import turn_counts

Unit = Literal["length_m", "height_m", "time_s", "turns"]
# A smaller difference between two routes is not shown.
LEAST_DIFFERENCE: dict[Unit, float] = {"length_m": 50, "height_m": 10, "time_s": 30, "turns": 1}


def units(profile: Profile) -> list[Unit]:
    """That of each feature, in the order of the weights."""
    of_turns: list[Unit] = ["turns"] * len(profile.turn_features)
    return [_unit(feature) for feature in profile.edge_features.values()] + of_turns


def extents(roads: Roads, routes: Routes) -> Floats:
    """Shape (routes, features). No route may be missing."""
    edge, travelled = routes.edge, routes.travelled()
    length_m, time_s = (
        part[edge] * travelled for part in (roads.edges.length_m, roads.edges.time_s)
    )
    by_step = []
    features = roads.profile.edge_features.values()
    for feature, value in zip(features, roads.edges.features[edge].T, strict=True):
        if feature.slope:
            by_step.append(length_m * value * feature.over)
        else:
            by_step.append((time_s if _unit(feature) == "time_s" else length_m) * (value > 0))
    on_roads = np.add.reduceat(np.transpose(by_step), routes.first[:-1])
    return np.hstack([on_roads, turn_counts(roads, routes)])


def _unit(feature: EdgeFeature) -> Unit:
    if feature.slope in ("climb", "descent"):
        return "height_m"
    return "time_s" if feature.when == {"@class": ["wait"]} else "length_m"
