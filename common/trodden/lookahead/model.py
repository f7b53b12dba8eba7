"""A trained look-ahead network, and the folder that stores it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from trodden.arrays import Floats
from trodden.config import Config
from trodden.federated.task import LOOKAHEAD
from trodden.io.archives import damaged, read_arrays, write_arrays
from trodden.io.files import as_path, read_stored
from trodden.io.run_folder import check_holds, digests_of, read_guarantee, saving, write_json
from trodden.lookahead import task
from trodden.lookahead.network import Network
from trodden.lookahead.traffic import Traffic
from trodden.maps import Map
from trodden.privacy.report import PrivacyReport

_Weights = Annotated[
    list[Annotated[float, Field(ge=-task.LARGEST_WEIGHT, le=task.LARGEST_WEIGHT)]],
    Field(min_length=task.WEIGHTS, max_length=task.WEIGHTS),
]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Progress(_Stored):
    """What one round's noised sum said. The figures are None where the round yielded nothing."""

    round: int
    devices: int
    error: float | None = None  # Of forecasts, as a share of standing still's
    coverage: float | None = None


class _Manifest(_Stored):
    format: Literal[1] = 1
    config: Config
    rounds: list[Progress]
    starting_weights: _Weights
    weights: _Weights
    digests: dict[str, str] = {}  # Of the other files


@dataclass(frozen=True)
class LookaheadModel:
    """All of it is public, or derived from tracks only through the noised sums."""

    config: Config
    traffic: Traffic
    starting_weights: Floats  # From the map alone
    weights: Floats
    rounds: list[Progress]
    privacy: PrivacyReport

    @cached_property
    def network(self) -> Network:
        return Network.of(self.weights)

    @property
    def digest(self) -> str:
        """Names the weights, since an embedding means nothing to any others."""
        return hashlib.sha256(self.weights.astype("<f4").tobytes()).hexdigest()[:16]

    def save(self, folder: str | Path) -> None:
        """Write the folder whole or not at all. An earlier model there is moved aside."""
        with saving(as_path(folder, "folder"), self.privacy, LOOKAHEAD) as draft:
            self.traffic.map.save(draft / "map.npz")
            write_arrays(draft / "flows.npz", {"flows": self.traffic.flows})
            manifest = _Manifest(
                config=self.config,
                rounds=self.rounds,
                starting_weights=self.starting_weights.tolist(),
                weights=self.weights.tolist(),
                digests=digests_of(draft),
            )
            write_json(draft / LOOKAHEAD.manifest, manifest)

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Read what `save` wrote."""
        check_holds(folder := as_path(folder, "folder"), LOOKAHEAD)
        cure = f"Give the folder that `{LOOKAHEAD.trained_by}` wrote with --out."
        manifest = read_stored(folder / LOOKAHEAD.manifest, _Manifest, cure)
        compiled = Map.load(folder / "map.npz")
        traffic = Traffic(compiled, _read_flows(folder / "flows.npz", compiled))
        weights = np.array(manifest.starting_weights), np.array(manifest.weights)
        privacy = read_guarantee(folder, manifest.config, manifest.digests)
        return cls(manifest.config, traffic, *weights, manifest.rounds, privacy)


def _read_flows(path: Path, compiled: Map) -> Floats:
    flows = read_arrays(path).get("flows", np.empty(()))
    is_whole = flows.shape == compiled.roads.turns.to_edge.shape and flows.dtype == np.float32
    if not (is_whole and np.isfinite(flows).all() and (flows >= 0).all()):
        raise damaged(path, ValueError("it does not hold flows for the map beside it"))
    return flows
