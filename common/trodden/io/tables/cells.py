"""The cells of a table as text, names and numbers."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trodden.arrays import Bools, Floats, Ints
from trodden.errors import InputError
from trodden.io.tables.header import NUMBER

_GAP = (
    "[ '\N{NO-BREAK SPACE}\N{THIN SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
)
_LEAD = r"[-+]?[1-9][0-9]{0,2}"
# Thousands that cannot be taken for anything else, by their mark. India groups by twos.
_THOUSANDS = {
    ",": _LEAD + r"((,[0-9]{2,3})+,[0-9]{3}(\.[0-9]*)?|,[0-9]{3}\.[0-9]*)",
    r"\.": _LEAD + r"((\.[0-9]{3}){2,}(,[0-9]*)?|\.[0-9]{3},[0-9]*)",
    _GAP: _LEAD + f"({_GAP}[0-9]{{3}})+([.,][0-9]*)?",
}
GROUPED = "|".join(f"(?:{pattern})" for pattern in _THOUSANDS.values())
_ANGLE = (
    r"^(?P<before>[NSEW]?)\s*(?P<sign>-?)(?P<whole>[0-9]{1,3}(?:[.,][0-9]+)?)\s*[°º]?"
    r"(?:\s*(?<![0-9])(?P<minutes>[0-5]?[0-9](?:[.,][0-9]+)?)\s*['\N{PRIME}]"
    r"(?:\s*(?P<seconds>[0-5]?[0-9](?:[.,][0-9]+)?)\s*(?:\"|''|\N{DOUBLE PRIME}))?)?"
    r"\s*(?P<after>[NSEW]?)$"
)
NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", r"\n")


class TextColumns(NamedTuple):
    """Cells as they were read. Making a data frame of them costs more than reading a short file."""

    columns: Mapping[str, pa.Array]
    rows: Sequence[int]


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file under our names. The index is each row's place in the file."""

    name: str
    cells: pd.DataFrame | TextColumns
    row_word: str = "row"
    # What the file calls each column, which may give a unit or a time zone.
    titles: Mapping[str, str] = field(default_factory=dict)
    separator: str = ""  # Of delimited text

    def __contains__(self, column: str) -> bool:
        return column in self.cells.columns

    @property
    def size(self) -> int:
        return len(self.cells.rows if isinstance(self.cells, TextColumns) else self.cells)

    @cached_property
    def frame(self) -> pd.DataFrame:
        if not isinstance(self.cells, TextColumns):
            return self.cells
        columns = {name: pd.array(each, "str") for name, each in self.cells.columns.items()}
        return pd.DataFrame(columns, pd.Index(self.cells.rows))

    def distinct(self, column: str) -> tuple[Ints, list[str]]:
        """Each row's place among the column's different cells, and those as text."""
        if isinstance(self.cells, TextColumns):
            coded = self.cells.columns[column].dictionary_encode()
            return coded.indices.to_numpy(), coded.dictionary.to_pylist()
        place, cells = pd.factorize(self.frame[column], use_na_sentinel=False)
        return place, ["" if pd.isna(cell) else str(cell) for cell in cells.tolist()]

    def with_frame(self, frame: pd.DataFrame) -> Table:
        """Other rows or columns of the same file."""
        return replace(self, cells=frame)

    def text(self, column: str) -> pd.Series[str]:
        """Without the space around it; empty where the cell is."""
        return self.frame[column].astype("str").fillna("").str.replace("\0", "").str.strip()

    def filled(self, column: str) -> pd.Series[str]:
        """As `text`, but missing where the cell is blank or has a word such as NULL."""
        text = self.text(column)
        return text.mask(text.str.lower().isin(NO_VALUE))

    def is_empty(self, column: str) -> Bools:
        """Blank, or a word for no value."""
        return self.filled(column).isna().to_numpy()

    def labels(self, column: str) -> pd.Series[str]:
        """Each cell `as_label`."""
        return self.text(column).map(as_label).astype("str")

    def keywords(self, column: str) -> pd.Series[str]:
        """Each cell `as_keyword`."""
        return self.text(column).map(as_keyword).astype("str")

    def way_ids(self, column: str) -> Ints:
        """OSM's, perhaps written as w123 or way/123 or with thousands. 0 for an empty cell."""
        ids = self.text(column).mask(self.is_empty(column), "0")
        if not ids.str.fullmatch("[0-9]{1,18}").all():
            ids = ids.map(as_label).astype("str").str.replace(r"(?i)^w(ay)?/?", "", regex=True)
            is_grouped = ids.str.fullmatch(rf"\d{{1,3}}((?:[,.]|{_GAP})\d{{3}})+")
            ids = ids.mask(is_grouped, ids.str.replace(r"\D", "", regex=True))
            self.refuse(~ids.str.fullmatch(r"\d{1,18}").to_numpy(bool), column, "is not a way's id")
        return ids.astype(np.int64).to_numpy()

    def plain(self, column: str, kind: pa.DataType) -> pa.Array | None:
        """The column as a type, if it is text that is all in that type's standard spelling.

        Most are, and this is many times quicker than looking for all the other spellings.
        """
        with suppress(pa.ArrowInvalid):
            if isinstance(self.cells, TextColumns):
                return self.cells.columns[column].cast(kind)
        return None

    def numbers(self, column: str, *, has_decimal_comma: Bools | bool | None = None) -> Floats:
        """NaN where the cell is empty. Either mark may be for decimals, or for thousands.

        Whether 1,200 is over a thousand is for the column's other cells to say, unless it is
        given for each row. Where nothing says so, it is an error.
        """
        if self.separator != ";" and (plain := self.plain(column, pa.float64())):
            return np.array(plain)
        if pd.api.types.is_any_real_numeric_dtype(self.frame[column]):
            return self.frame[column].to_numpy(np.float64, na_value=np.nan)
        given = self.filled(column).str.replace("\N{MINUS SIGN}", "-")
        text = without_thousands(given.str.rstrip("\N{DEGREE SIGN}"))
        is_wrong = text.notna() & ~text.str.fullmatch(f"(?:{NUMBER}|-?[iI]nf(inity)?)")
        self.refuse(is_wrong.to_numpy(bool), column, "is not a number")
        is_open = text.str.fullmatch(_LEAD + "[.,][0-9]{3}").to_numpy(bool) & (text == given)
        if not is_open.any():
            return to_numbers(text)
        has_comma = text.str.contains(",", na=False).to_numpy(bool)
        if has_decimal_comma is None:
            has_decimal_comma = self._has_decimal_comma(column, given.mask(is_open), is_open)
        is_grouped = is_open & (has_comma != has_decimal_comma)
        return to_numbers(text.mask(is_grouped, text.str.replace("[.,]", "", regex=True)))

    def degrees(self, column: str, sides: str) -> Floats:
        """A latitude, with the `sides` NS, or a longitude. It may be as in 45°30'15"N."""
        if plain := self.plain(column, pa.float64()):
            return np.array(plain)
        if pd.api.types.is_any_real_numeric_dtype(self.frame[column]):
            return self.numbers(column)
        text = self.filled(column).str.upper()
        is_angle = text.str.contains("^[NSEW]|[NSEW]$|[°º].", na=False).to_numpy(bool)
        numbers = self.with_frame(self.frame[[column]].mask(is_angle[:, None]))
        # No angle is written with one mark for thousands.
        has_comma = text.str.contains(",", na=False).to_numpy(bool)
        degrees = numbers.numbers(column, has_decimal_comma=has_comma).copy()
        if is_angle.any():
            parts = text[is_angle].astype(object).str.extract(_ANGLE).astype("str")
            side = parts["before"] + parts["after"]
            is_wrong = ~side.isin(["", *sides]) | ((side != "") & (parts["sign"] != ""))
            angles = self.with_frame(self.frame[is_angle])
            angles.refuse(
                is_wrong.to_numpy(bool), column, f"is not a number, or one like 45.5{sides[0]}"
            )
            sizes = [
                to_numbers(parts[name].fillna("0")) for name in ("whole", "minutes", "seconds")
            ]
            is_negative = (side == sides[1]) | (parts["sign"] == "-")
            degrees[is_angle] = np.where(is_negative, -1, 1) * np.dot([1, 1 / 60, 1 / 3600], sizes)
        return degrees

    def _has_decimal_comma(self, column: str, clear: pd.Series[str], is_open: Bools) -> bool:
        """By the cells that can be read only one way."""
        comma, point = (
            bool(clear.str.fullmatch(f"[^,.]*{mark}[^,.]*|{_THOUSANDS[other]}").any())
            for mark, other in ((",", r"\."), (r"\.", ","))
        )
        if comma == point:
            # Only those who write decimal commas put semicolons between their cells.
            is_doubtful = self.text(column).str.contains(",").to_numpy(bool) | (
                self.separator == ";"
            )
            problem = "is ambiguous, since its mark could be for thousands or for decimals"
            if (rows := np.flatnonzero(is_open & is_doubtful)).size:
                cure = "Write thousands without a mark, or decimals with a fourth digit."
                raise self.fault(int(rows[0]), column, problem, cure)
        return comma and not point

    def fault(self, row: int, column: str, problem: str, cure: str = "") -> InputError:
        """The error for one cell, whose row is counted from the start of this frame."""
        cell = self.with_frame(self.frame.iloc[[row]]).text(column).iloc[0]
        return InputError(
            f"{self.name}, {self.row_word} {self.frame.index[row]}: {column} {cell[:60]!r} "
            f"{problem}. {cure or f'Correct or remove that {self.row_word}.'}"
        )

    def refuse(self, is_wrong: Bools, column: str, problem: str) -> None:
        """Raise for the first wrong row, if there is one."""
        if is_wrong.any():
            raise self.fault(int(is_wrong.argmax()), column, problem)


def as_label(cell: str) -> str:
    """As a name: accents in one form, and 7 for the 7.0 that a spreadsheet made of it."""
    text = unicodedata.normalize("NFC", cell.replace("\0", "").strip())
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def as_keyword(cell: str) -> str:
    """As one of a few words, however it was typed."""
    return as_label(unicodedata.normalize("NFKC", cell)).casefold().rstrip(".")


def without_thousands(text: pd.Series[str]) -> pd.Series[str]:
    """Take the marks out of numbers in which they can only be for thousands."""
    if text.str.fullmatch(GROUPED).any():
        for mark, pattern in _THOUSANDS.items():
            text = text.mask(text.str.fullmatch(pattern), text.str.replace(mark, "", regex=True))
    return text


def to_numbers(text: pd.Series[str]) -> Floats:
    """Text that is known to hold numbers, or to be missing."""
    numbers = text.str.replace(",", ".").astype("float64[pyarrow]")
    return numbers.to_numpy(np.float64, na_value=np.nan)
