"""Move a model's street terms to a newer map, whose ways may be split, merged or renumbered."""

import itertools
from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

import numpy as np

from trodden.arrays import Ints
from trodden.irl.learned_model import Model
from trodden.irl.street_terms import (
    DECIMALS,
    NO_STREETS,
    TurnTerms,
    WayTerms,
    by_way_id,
    from_ways,
    signed_ids,
    turn_keys_of,
)
from trodden.irl.way_matching import REACH_M, Overlaps, match_ways, way_lengths_m
from trodden.roads.network import Roads


class Loss(NamedTuple):
    """What had a term and has no place on the new map. Each direction of a way counts."""

    lost_m: float
    total_m: float
    lost_turns: int
    total_turns: int

    @property
    def is_any(self) -> bool:
        return bool(self.lost_m or self.lost_turns)

    def in_words(self) -> str:
        share = self.lost_m / self.total_m if self.total_m else 0.0
        return (
            f"The map lacks {self.lost_m / 1000:,.2f} km of the {self.total_m / 1000:,.2f} km "
            f"({share:.1%}) of streets for which the run learned a cost or a speed of their own, "
            f"and {self.lost_turns:,} of {self.total_turns:,} such turns. Train on this map to "
            "learn what took their place."
        )


def carry_over(model: Model, old: Roads, new: Roads) -> tuple[Model, Loss]:
    """The model of the old map for the new one. Terms that have no place there are left out."""
    keys = _street_keys(model)
    overlaps = match_ways(old, new, np.union1d(keys, turn_keys_of(model.turns)))
    turns, lost_turns = _carried_turns(model.turns, new, overlaps)
    times = model.times and model.times.model_copy(
        update={"streets": _carried(model.times.streets, overlaps)}
    )
    moved = {"streets": _carried(model.streets, overlaps), "turns": turns, "times": times}
    length_m, has_term = way_lengths_m(old, keys), np.isin(overlaps.old, keys)
    found_m = np.bincount(
        keys.searchsorted(overlaps.old[has_term]), overlaps.length_m[has_term], len(keys)
    )
    lost_m = length_m - found_m
    # Each end of a way may have moved.
    is_lost = lost_m >= np.minimum(length_m / 2, 2 * REACH_M)
    loss = Loss(float(lost_m @ is_lost), float(length_m.sum()), lost_turns, len(model.turns))
    return model.model_copy(update=moved), loss


def _street_keys(model: Model) -> Ints:
    each = map(from_ways, (model.streets, model.times.streets if model.times else {}))
    return np.unique(np.concatenate([terms.way_key[values != 0] for terms, values in each]))


def _carried(ways: WayTerms, overlaps: Overlaps) -> WayTerms:
    """A way that was merged from several gets their mean, by length."""
    terms, values = from_ways(ways)
    of_old = np.r_[0.0, values][terms.of_keys(overlaps.old)[:, 0]]
    keys, first, row, parts = np.unique_all(overlaps.new)
    total, length_m = (np.bincount(row, each * overlaps.length_m) for each in (of_old, 1.0))
    mean = (total / np.maximum(length_m, 1e-9)).round(DECIMALS)
    return by_way_id(keys, np.where(parts > 1, mean, of_old[first]))


def _carried_turns(turns: TurnTerms, new: Roads, overlaps: Overlaps) -> tuple[TurnTerms, int]:
    """Each goes to the turns between the heirs of its two ways. Also counts those with none."""
    heirs = defaultdict[int, list[int]](list)
    for old_key, new_key in zip(overlaps.old.tolist(), overlaps.new.tolist(), strict=True):
        heirs[old_key].append(new_key)
    given = turn_keys_of(turns).tolist()
    sources = defaultdict[tuple[int, int], list[int]](list)
    for number, (left, entered) in enumerate(given):
        for pair in itertools.product(heirs[left], heirs[entered]):
            # Where its two ways are now one, the term would fall on every junction along that.
            if pair[0] // 2 != pair[1] // 2 or left // 2 == entered // 2:
                sources[pair].append(number)
    pairs = np.array([*sources], np.int64).reshape(-1, 2)
    exists = np.isin(1 + np.arange(len(pairs)), NO_STREETS._replace(turn_keys=pairs).of_turns(new))
    kept = [*itertools.compress(sources.values(), exists)]
    values = (fmean(turns[number][2] for number in each) for each in kept)
    rows = zip(signed_ids(pairs[exists]).tolist(), values, strict=True)
    lost = len(turns) - len({*itertools.chain(*kept)})
    return tuple((left, entered, value) for (left, entered), value in rows), lost
