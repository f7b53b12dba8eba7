"""Find a table's header and read its wanted columns, in pieces so that memory stays low."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import IO, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from trodden.errors import InputError
from trodden.io.tables.cells import NUMBER, Table

PARQUET_SUFFIXES = (".parquet", ".pq")
MOST_TITLE_LINES = 50
MOST_COLUMNS = 2000
PIECE_ROWS = 100_000
MOST_ROW_CHARACTERS = 1 << 24
_PIECE_CHARACTERS = 1 << 23
_HEAD_BYTES = 100_000

Names = Mapping[str, Sequence[str]]


class TableHeader(NamedTuple):
    """Where a table's wanted columns are."""

    cells: Sequence[str]
    found: Mapping[str, int]
    repeated: Sequence[str] = ()
    separator: str = ""
    lines: int = 0  # Before the first row
    size: int = 0  # Of those lines, in bytes
    is_missing: bool = False  # The text begins with numbers, which are the `cells`

    @property
    def titles(self) -> dict[str, str]:
        return {column: self.cells[position] for column, position in self.found.items()}

    def has_any(self, choices: Sequence[Sequence[str]]) -> bool:
        """Whether one of the sets of columns is all there."""
        return any(self.found.keys() >= set(choice) for choice in choices)

    def with_others(self) -> TableHeader:
        """The same, with every other column that has a name."""
        found, repeated = dict(self.found), list(self.repeated)
        for position, cell in enumerate(self.cells):
            column = re.sub(r"\W+", "_", cell[:60].casefold()).strip("_")
            if column and position not in self.found.values():
                repeated += [column] * (column in found)
                found[column] = position
        return self._replace(found=found, repeated=repeated)

    def check_is_clear(self, name: str) -> None:
        """Refuse to choose between two columns of one name."""
        for column in self.repeated:
            raise InputError(f"{name} has more than one {column} column. Remove all but one.")


def read_table(path: Path, names: Names, required: Sequence[str], *, others: bool = False) -> Table:
    """Read Parquet or delimited text. `names` lists each column's spellings, the best first.

    With `others`, the remaining columns are read too, under their own names in lower case.
    """
    name = str(path)
    with table_errors(name), path.open("rb") as file:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            header, pieces = parquet_header(file, names), parquet_pieces
        else:
            header, pieces = text_header(file, names, [required]), text_pieces
        if not header.has_any([required]):
            raise InputError(f"{name} needs a header that names the columns {', '.join(required)}.")
        header = header.with_others() if others else header
        header.check_is_clear(name)
        frames = [piece.frame for piece in pieces(name, file, header)]
    frame = pd.concat(frames or [pd.DataFrame(columns=list(header.found))])
    return Table(name, frame, titles=header.titles)


@contextmanager
def table_errors(name: str) -> Iterator[None]:
    """Turn the complaints of the table libraries into ours."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV in UTF-8.") from error
    except (OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(
            f"{name} cannot be read as a table: {str(error).strip()}. Correct or export it again."
        ) from error


def find_columns(cells: Sequence[str], names: Names) -> TableHeader:
    """Match in any case, without punctuation or a unit in brackets."""
    plain = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell[:200].casefold()) for cell in cells]
    found, repeated = {}, []
    for column, spellings in names.items():
        spelling = next((spelling for spelling in spellings if spelling in plain), None)
        if spelling is None:
            continue
        if plain.count(spelling) > 1:
            repeated.append(column)
        found[column] = plain.index(spelling)
    return TableHeader(cells, found, repeated)


def parquet_header(file: IO[bytes], names: Names) -> TableHeader:
    """From the file's schema."""
    return find_columns(pq.ParquetFile(file).schema_arrow.names, names)


def parquet_pieces(name: str, file: IO[bytes], header: TableHeader) -> Iterator[Table]:
    """Rows are numbered from 1."""
    wanted, row = [header.cells[position] for position in header.found.values()], 1
    for batch in pq.ParquetFile(file).iter_batches(PIECE_ROWS, columns=wanted):
        batch = batch.select(wanted).rename_columns(list(header.found))
        batch.validate(full=True)
        # As floats, which one empty cell would make them, long ids would run together.
        frame = batch.replace_schema_metadata().to_pandas(integer_object_nulls=True)
        frame.index += row
        row += len(frame)
        yield Table(name, frame, titles=header.titles)


def text_header(
    file: IO[bytes],
    names: Names,
    choices: Sequence[Sequence[str]],
    columns: Sequence[str] | None = None,
) -> TableHeader:
    """The first line that names one of the `choices` of columns, else the line that comes nearest.

    Where no line does, `columns` names the cells of the first line that holds numbers.
    """
    head = file.read(_HEAD_BYTES).splitlines(keepends=True)[: MOST_TITLE_LINES + 1]
    if head and b"\0" in head[0]:
        raise UnicodeError
    nearest, rows = TableHeader([], {}), []
    # Spaces come last, or a title that speaks of latitude and longitude would be the header.
    for separators in ",;\t|", " ":
        for (number, line), separator in product(enumerate(head), separators):
            text = line.decode("utf-8-sig", errors="replace").rstrip("\r\n")
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            if len(cells) > MOST_COLUMNS:
                continue
            header = find_columns(cells, names)._replace(separator=separator)
            if header.has_any(choices):
                return header._replace(lines=number + 1, size=sum(map(len, head[: number + 1])))
            if len(header.found) > len(nearest.found):
                nearest = header
            if _count_numbers(cells) >= 2:
                rows.append(header._replace(lines=number, size=sum(map(len, head[:number]))))
    if not rows or len(nearest.found) > 1:
        return nearest
    row = max(rows, key=lambda row: (_count_numbers(row.cells) / len(row.cells), -row.lines))
    row = next(each for each in rows if each.separator == row.separator)
    if not columns:
        return row._replace(is_missing=3 * _count_numbers(row.cells) >= len(row.cells))
    cells = [*columns, *[""] * (len(row.cells) - len(columns))]
    return find_columns(cells, names)._replace(
        separator=row.separator, lines=row.lines, size=row.size
    )


def _count_numbers(cells: Sequence[str]) -> int:
    """A line with several is a row, and not a title or a header."""
    return sum(bool(re.fullmatch(NUMBER, cell.strip()[:50])) for cell in cells)


def text_pieces(name: str, file: IO[bytes], header: TableHeader) -> Iterator[Table]:
    """Empty rows are left out, and so is the header where joined files repeat it."""
    file.seek(header.size)
    cells, rows, size = [], [], 0
    pick = itemgetter(*header.found.values())
    title = pick(header.cells)
    for row, line in _lines(name, file, header):
        if (picked := pick(line)) != title and (length := len("".join(picked).strip())):
            cells.append(picked)
            rows.append(row)
            size += length
        if len(rows) == PIECE_ROWS or size > _PIECE_CHARACTERS:
            yield Table(
                name, pd.DataFrame(cells, rows, list(header.found), "str"), titles=header.titles
            )
            cells, rows, size = [], [], 0
    if rows:
        yield Table(
            name, pd.DataFrame(cells, rows, list(header.found), "str"), titles=header.titles
        )


def _lines(name: str, file: IO[bytes], header: TableHeader) -> Iterator[tuple[int, list[str]]]:
    """Rows at least as wide as the header. pandas would drop surplus cells between its pieces."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))
    width, row = len(header.cells), header.lines
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")

    def bounded() -> Iterator[str]:
        while line := text.readline(MOST_ROW_CHARACTERS):
            if len(line) == MOST_ROW_CHARACTERS:
                raise csv.Error(f"it is longer than {MOST_ROW_CHARACTERS:,} characters")
            yield line

    # Strict, or a quote that is never closed would swallow the rest of the file.
    lines = csv.reader(bounded(), delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        for row, line in enumerate(lines, header.lines + 1):
            if len(line) != width:
                if not line or line[0].startswith("#"):
                    continue
                _check_width(name, row, line, width)
                line += [""] * (width - len(line))
            yield row, line
    except csv.Error as error:
        raise csv.Error(f"row {row + 1}: {error}") from error
    finally:
        if not file.closed:
            text.detach()


def _check_width(name: str, row: int, line: list[str], width: int) -> None:
    """A note below the rows would otherwise be read as the name of one more user."""
    is_lone = len(line) == 1
    if cell := "".join(line if is_lone else line[width:]).strip():
        problem = "is alone on its row" if is_lone else "has no column in the header"
        raise Table(name, pd.DataFrame({"cell": [cell]}, [row])).fault(0, "cell", problem)
