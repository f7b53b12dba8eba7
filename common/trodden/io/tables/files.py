"""Read a table from delimited text, Parquet or a workbook."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from trodden.errors import InputError
from trodden.io.tables import text_rows
from trodden.io.tables.cells import Table
from trodden.io.tables.header import Names, TableHeader, find_columns, text_header
from trodden.io.tables.workbooks import sheets_as_text

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(
    path: Path, names: Names, required: Sequence[str], *or_else: Sequence[str], others: bool = False
) -> Table:
    """`names` lists each column's spellings, the best first. Other sets may do for the `required`.

    With `others`, the remaining columns are read too, under their own names in lower case.
    """
    name, choices = str(path), [required, *or_else]
    with table_errors(name), path.open("rb") as opened:
        file: IO[bytes] = opened
        if path.suffix.lower() == ".xlsx":
            file = next(sheets_as_text(name, file))[1]
        if path.suffix.lower() in PARQUET_SUFFIXES:
            header, pieces = parquet_header(file, names), parquet_pieces
        else:
            header, pieces = text_header(file, names, choices), text_rows.text_pieces
        if not header.has_any(choices):
            columns = "; or ".join(map(", ".join, choices))
            raise InputError(f"{name} needs a header that names the columns {columns}.")
        header = header.with_others() if others else header
        header.check_is_clear(name)
        frames = [piece.frame for piece in pieces(name, file, header)]
    frame = pd.concat(frames or [pd.DataFrame(columns=list(header.found))])
    return Table(name, frame, titles=header.titles, separator=header.separator)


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


def parquet_header(file: IO[bytes], names: Names) -> TableHeader:
    """From the file's schema."""
    import pyarrow.parquet as pq

    return find_columns(pq.ParquetFile(file).schema_arrow.names, names)


def parquet_pieces(name: str, file: IO[bytes], header: TableHeader) -> Iterator[Table]:
    """Rows are numbered from 1."""
    import pyarrow.parquet as pq

    wanted, row = [header.cells[position] for position in header.found.values()], 1
    for batch in pq.ParquetFile(file).iter_batches(text_rows.PIECE_ROWS, columns=wanted):
        batch = batch.select(wanted).rename_columns(list(header.found))
        batch.validate(full=True)
        # As floats, which one empty cell would make them, long ids would run together.
        frame = batch.replace_schema_metadata().to_pandas(integer_object_nulls=True)
        frame.index += row
        row += len(frame)
        yield Table(name, frame, titles=header.titles)
