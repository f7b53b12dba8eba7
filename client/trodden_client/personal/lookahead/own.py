"""Fit a person's embedding from their tracks, and keep it where `client forget` deletes it."""

import logging
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from trodden.errors import InputError
from trodden.io.files import read_stored
from trodden.lookahead.batches import hide_stretches
from trodden.lookahead.model import LookaheadModel
from trodden.lookahead.motion import Motion
from trodden.lookahead.network import EMBEDDING
from trodden_client.own_folder import OwnFolder
from trodden_client.personal.lookahead.embedding import fit_embedding
from trodden_client.personal.lookahead.runs import travelling_runs
from trodden_client.tracks.fixes import Fixes

MOST_FORECASTS = 8000
_log = logging.getLogger(__name__)


class Embedding(BaseModel):
    """`model` is the digest of the weights that it was fitted to."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    model: str
    values: tuple[float, ...] = Field(min_length=EMBEDDING, max_length=EMBEDDING)
    hidden_fixes: int


def embedding_of(model: LookaheadModel, motion: Motion) -> Embedding:
    """Fitted by hiding stretches of one person's motion. Nothing is stored."""
    kinds = hide_stretches(model.traffic, motion, MOST_FORECASTS, np.random.default_rng(0))
    values = tuple(fit_embedding(model.network, kinds).tolist())
    return Embedding(model=model.digest, values=values, hidden_fixes=sum(k.size for k in kinds))


def fit(model: LookaheadModel, fixes: Fixes, own: OwnFolder) -> Embedding:
    """Fit the owner's embedding on the fixes that they have not excluded, and keep it."""
    consent, profile = own.consent(), model.traffic.map.roads.profile
    embedding = embedding_of(model, travelling_runs(own.exclusions().apply(fixes), profile).motion)
    if not embedding.hidden_fixes:
        raise InputError(
            f"No fix that may be used shows travel by {profile.mode} with times, so there is "
            "nothing to fit. `trodden tracks` shows what is read."
        )
    own.keep(_file(own), embedding.model_dump_json().encode(), consent)
    return embedding


def kept_embedding(model: LookaheadModel, own: OwnFolder) -> tuple[float, ...] | None:
    """What `fit` kept, if it is for this model."""
    if not _file(own).exists():
        return None
    try:
        embedding = read_stored(_file(own), Embedding, "")
    except InputError as error:
        raise InputError(f"{error} `trodden lookahead fit` makes it again.") from error
    if embedding.model == model.digest:
        return embedding.values
    _log.warning("Your embedding is for another model, and is not used. Fit it again.")
    return None


def _file(own: OwnFolder) -> Path:
    return own.personal / "lookahead.json"
