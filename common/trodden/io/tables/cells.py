"""The cells of a table as text, names and numbers. Each cell is read on its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from trodden.arrays import Bools, Floats
from trodden.errors import InputError

NUMBER = r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,3})?"
_EMPTY = ("", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", r"\n")


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file under our names. The index is each row's place in the file."""

    name: str
    frame: pd.DataFrame
    row_word: str = "row"
    # What the file calls each column, which may give a unit or a time zone.
    titles: Mapping[str, str] = field(default_factory=dict)

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def with_frame(self, frame: pd.DataFrame) -> Table:
        """Other rows or columns of the same file."""
        return replace(self, frame=frame)

    def text(self, column: str) -> pd.Series[str]:
        """Without the space around it; empty where the cell is."""
        return self.frame[column].astype("str").fillna("").str.replace("\0", "").str.strip()

    def filled(self, column: str) -> pd.Series[str]:
        """As `text`, but missing where the cell is blank or has a word such as NULL."""
        text = self.text(column)
        return text.mask(text.str.lower().isin(_EMPTY))

    def is_empty(self, column: str) -> Bools:
        """Blank, or a word for no value."""
        return self.filled(column).isna().to_numpy()

    def labels(self, column: str) -> pd.Series[str]:
        """Text as a name: accents in one form, and 7 for the 7.0 that a spreadsheet made of it."""
        return (
            self.text(column).str.normalize("NFC").str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
        )

    def numbers(self, column: str) -> Floats:
        """NaN where the cell is empty. A decimal comma is read as a point."""
        if pd.api.types.is_any_real_numeric_dtype(self.frame[column]):
            return self.frame[column].to_numpy(np.float64, na_value=np.nan)
        text = self.filled(column).str.replace("\N{MINUS SIGN}", "-")
        text = text.str.rstrip("\N{DEGREE SIGN}")
        is_wrong = text.notna() & ~text.str.fullmatch(f"(?:{NUMBER}|-?[iI]nf(inity)?)")
        self.refuse(is_wrong.to_numpy(bool), column, "is not a number")
        return to_numbers(text)

    def fault(self, row: int, column: str, problem: str) -> InputError:
        """The error for one cell, whose row is counted from the start of this frame."""
        cell = self.with_frame(self.frame.iloc[[row]]).text(column).iloc[0]
        return InputError(
            f"{self.name}, {self.row_word} {self.frame.index[row]}: {column} {cell[:60]!r} "
            f"{problem}. Correct or remove that {self.row_word}."
        )

    def refuse(self, is_wrong: Bools, column: str, problem: str) -> None:
        """Raise for the first wrong row, if there is one."""
        if is_wrong.any():
            raise self.fault(int(is_wrong.argmax()), column, problem)


def to_numbers(text: pd.Series[str]) -> Floats:
    """Text that is known to hold numbers, or to be missing."""
    numbers = text.str.replace(",", ".").astype("float64[pyarrow]")
    return numbers.to_numpy(np.float64, na_value=np.nan)
