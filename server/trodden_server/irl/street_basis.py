"""The few directions among street terms that a run learns. They come from no track."""

import io
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from trodden.arrays import Floats
from trodden.io.archives import read_arrays
from trodden.io.files import write_private
from trodden.irl.street_terms import StreetTerms, all_street_terms
from trodden.maps import Map
from trodden.route_task import MOST_STREET_TERMS
from trodden_server.irl.preconditioner import FisherFactors, Whitening

TERMS_PER_DIRECTION = 8
STREET_DAMPING = 0.15  # As a share of the features' damping
# A turn's cost may be off by a larger factor than a street's.
TURN_SPREAD = 2.0
_NEGLIGIBLE = 1e-15


class Basis(NamedTuple):
    """A run that can be resumed stores this, since a solver may find other directions next time."""

    streets: StreetTerms
    projection: Floats  # A row for each feature and then each term; a column for each direction

    def save(self, path: Path) -> None:
        """Whole or not at all."""
        np.savez(buffer := io.BytesIO(), *self.streets, self.projection)
        write_private(path, buffer.getbuffer())

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        *streets, projection = read_arrays(path).values()
        return cls(StreetTerms(*streets), projection)


def street_basis(
    compiled: Map, found: FisherFactors, features: Whitening, directions: int
) -> Basis:
    """The street terms that matter most, and the whitened directions among them that do.

    Each direction also changes the features' weights, to cancel what features could have said.
    """
    streets = all_street_terms(compiled.roads)
    of_edges, of_turns = (
        streets.incidence(of(compiled.roads)) for of in (streets.of_edges, streets.of_turns)
    )
    in_terms = found.in_log_edge_costs @ of_edges + found.in_log_turn_costs @ of_turns * TURN_SPREAD
    information: Floats = (in_terms * in_terms).sum(axis=0)
    kept = np.argsort(-information, kind="stable")[
        : min(TERMS_PER_DIRECTION * directions, MOST_STREET_TERMS)
    ]
    kept = np.sort(kept[information[kept] > _NEGLIGIBLE])
    in_terms = in_terms[:, kept]
    shared = in_terms.T @ found.in_features @ features.matrix
    fisher = (in_terms.T @ in_terms).toarray() - shared @ shared.T
    strongest = max(len(kept) - directions, 0), len(kept) - 1
    values, vectors = (
        eigh(fisher.astype(np.float32), subset_by_index=strongest)
        if len(kept)
        else (np.zeros(0), fisher)
    )
    of_terms = vectors / np.sqrt(np.maximum(values, 0) + STREET_DAMPING * features.damping)
    of_features = -features.matrix @ shared.T @ of_terms
    of_terms[kept >= streets.of_ways] *= TURN_SPREAD
    return Basis(streets.only(kept), np.vstack([of_features, of_terms]))
