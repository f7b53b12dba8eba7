"""A user's own facts about ways, such as traffic or scenery, as edge features."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from trodden.arrays import Floats, Ints
from trodden.errors import InputError
from trodden.io.tables.cells import GROUPED, as_keyword
from trodden.io.tables.files import read_table
from trodden.io.tables.header import NUMBER
from trodden.roads.layers import LayerMissesMapError
from trodden.roads.profile import EdgeFeature

MOST_COLUMNS, MOST_CATEGORIES = 16, 8
LARGEST_VALUE = 3.0
_WAY = {"way id": ("wayid", "osmwayid", "osmid", "osmway", "way", "id")}
_YES_OR_NO = {"yes": "1", "true": "1", "no": "0", "false": "0"}
_log = logging.getLogger(__name__)


def high_value(values: Floats) -> float:
    """What a user's numbers are divided by."""
    return float(np.quantile(np.abs(values[values != 0]), 0.95)) if values.any() else 1.0


class WayColumns:
    """A table with a row for each OSM way. An empty cell, or a way with no row, counts as 0."""

    def __init__(self, path: Path) -> None:
        self._path = path
        table = read_table(path, _WAY, required=list(_WAY), others=True)
        table.refuse(table.is_empty("way id"), "way id", "is not a way's id")
        ids = table.way_ids("way id")
        names = [name for name in table.frame.columns if name != "way id"]
        if not 0 < len(names) <= MOST_COLUMNS:
            raise InputError(f"{path} needs 1 to {MOST_COLUMNS} columns beside way_id.")
        columns: dict[str, object] = {}
        for name in names:
            text = table.filled(name).str.casefold()
            plain = text.replace(_YES_OR_NO)
            if plain.dropna().str.fullmatch(f"(?:{NUMBER}|{GROUPED})").mean() <= 0.5:
                columns[name] = table.keywords(name).mask(text.isna())
                continue
            numbers = table.with_frame(plain.to_frame(name)).numbers(name)
            table.refuse(np.isinf(numbers), name, "is not a finite number")
            columns[name] = numbers
        frame = pd.DataFrame(columns, index=table.frame.index).assign(**{"way id": ids})
        is_clash = ~frame.duplicated() & frame.duplicated("way id")
        table.refuse(is_clash.to_numpy(), "way id", "has other values in an earlier row")
        self._frame = frame.drop_duplicates().set_index("way id")

    @property
    def names(self) -> list[str]:
        return list(self._frame.columns)

    def features(self, name: str) -> dict[str, EdgeFeature]:
        """Numbers are scaled so that a high one is 1. Text gives a feature for each value."""
        values = self._frame[name].dropna()
        if pd.api.types.is_float_dtype(values):
            high = high_value(values.to_numpy())
            return {
                f"own.{name}": EdgeFeature(label=f"ways with more {name}", column=name, over=high)
            }
        if values.nunique() > MOST_CATEGORIES:
            _log.warning(
                "%s: %s has over %d texts, so it is left out.", self._path, name, MOST_CATEGORIES
            )
            return {}
        return {
            f"own.{name}.{text}": EdgeFeature(
                label=f"ways of {name} {text}", column=name, equals=text
            )
            for text in sorted(set(values))
        }

    def values(self, feature: EdgeFeature, way_id: Ints) -> Floats:
        """A feature of each of some ways."""
        if not self._frame.index.isin(way_id).any():
            raise LayerMissesMapError(
                f"No way in {self._path} is on the map. Check that its ids are OSM's."
            )
        cells = self._frame[feature.column].reindex(pd.Index(way_id))
        if feature.equals is not None:
            return np.asarray(cells.isin([as_keyword(feature.equals)]), np.float64)
        if not pd.api.types.is_float_dtype(cells):
            raise InputError(f"{self._path} has text in {feature.column}, which must be numbers.")
        return np.clip(cells.to_numpy(na_value=0.0) / feature.over, -LARGEST_VALUE, LARGEST_VALUE)
