"""The ways in which one person's costs can differ from the population's.

A *taste* is a vector with a number for each trait. The first trait is haste, which fades all else
in favour of travel time. Each other is a change to the weight of a feature that a person can see.
"""

from typing import NamedTuple, Self

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.irl.learned_model import Model, in_order
from trodden.roads.profile import EdgeFeature, Profile
from trodden_client.personal.tastes.inference.feature_counts import (
    RouteFeatureCounts,
    starting_exponents,
)

HASTE = "haste"
# How far a person's trait is expected to be from the population's, as a standard deviation.
HASTE_SPREAD, ROAD_SPREAD, TURN_SPREAD = 0.15, 0.3, 0.6
# Turns that nobody counts.
_UNNOTICED_TURNS = "junction", "fork", "name_change", "to_major", "to_minor", "cross_major"


class Traits(NamedTuple):
    """The traits of one profile, around one population's weights."""

    profile: Profile
    exponents: Floats  # (features,): the population's, see `tally`
    feature: Ints  # The feature of each trait but haste
    basis: Floats  # (traits, features): taste @ basis is the change to all weights

    @classmethod
    def of(cls, model: Model) -> Self:
        profile = model.profile
        exponents = starting_exponents(profile) + in_order(model.weights, profile)
        is_seen = [_can_be_seen(feature) for feature in profile.edge_features.values()]
        feature = np.flatnonzero(
            is_seen + [name not in _UNNOTICED_TURNS for name in profile.turn_features]
        )
        # At a haste of 1 a road costs its time, and a turn about a third of what it did.
        haste = -np.r_[exponents[: len(is_seen)], np.ones(len(profile.turn_features))]
        return cls(profile, exponents, feature, np.vstack([haste, np.eye(len(haste))[feature]]))

    @property
    def names(self) -> list[str]:
        names = self.profile.weight_names
        return [HASTE, *(names[feature] for feature in self.feature)]

    @property
    def is_turn(self) -> Bools:
        return np.asarray(np.r_[False, self.feature >= len(self.profile.edge_features)])

    @property
    def spread(self) -> Floats:
        return np.asarray(np.r_[HASTE_SPREAD, np.where(self.is_turn[1:], TURN_SPREAD, ROAD_SPREAD)])

    def stakes(self, tastes: Floats, used: Ints | slice = slice(None)) -> Floats:
        """What each trait's feature adds to a unit of the population's cost of it.

        Without the feature a road would cost exp(-exponent) as much, and a turn nothing. For haste
        it is 1: a second of travel. From (people, the traits that are `used`) to (people, traits).
        """
        without = np.exp(-self.exponents[self.feature]) * ~self.is_turn[1:]
        with_it = np.exp(tastes @ self.basis[used][:, self.feature].astype(np.float32))
        return np.asarray(
            np.c_[np.ones(len(tastes), np.float32), with_it - without.astype(np.float32)]
        )

    def uses(self, tally: RouteFeatureCounts) -> Floats:
        """Each route's time, and what its parts with each trait's feature cost the population."""
        is_road = ~tally.kinds[:, len(self.profile.edge_features) :].any(axis=1)
        of_features_s = tally.factors(self.exponents)[:, None] * tally.kinds[:, self.feature]
        return np.asarray(tally.amount @ np.c_[is_road, of_features_s])

    def in_tastes(self, tally: RouteFeatureCounts) -> RouteFeatureCounts:
        """The same routes, where a taste stands in for the exponents."""
        return RouteFeatureCounts(
            tally.kinds @ self.basis.T, tally.amount * tally.factors(self.exponents)
        )


def label_of(name: str, profile: Profile) -> str:
    """What the profile calls the feature behind a weight."""
    labels = [feature.label for feature in profile.edge_features.values()]
    labels += [feature.label for feature in profile.turn_features.values()]
    return labels[profile.weight_names.index(name)]


def _can_be_seen(feature: EdgeFeature) -> bool:
    return not feature.log_of and not feature.is_bookkeeping
