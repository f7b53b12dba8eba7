"""Results go to stdout; progress and notices go to stderr. No text is read as markup."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, FileSizeColumn, Progress, TaskProgressColumn, TimeElapsedColumn
from rich.table import Table

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "") -> None:
    """One line or paragraph, unbroken so that a command in it can be copied."""
    _out.print(_plain(text), soft_wrap=True)


def notify(text: str) -> None:
    _err.print(_plain(text), soft_wrap=True)


def _plain(text: str) -> str:
    """A name from a map or a file must not steer the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(self.format(record))


def show_logs() -> None:
    """Pass on what our own packages log."""
    # With a handler already there, no library adds one that would print each notice again.
    logging.basicConfig(handlers=[logging.NullHandler()])
    for package in ("trodden", "trodden_client", "trodden_server", "trodden_sim"):
        logger = logging.getLogger(package)
        logger.handlers = [_Notices()]
        logger.setLevel(logging.INFO)


def print_json(value: object) -> None:
    from pydantic_core import to_json

    sys.stdout.buffer.write(to_json(value, indent=2, inf_nan_mode="null") + b"\n")
    sys.stdout.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is a label, and the rest are figures."""
    table = Table(box=box.SIMPLE_HEAD)
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="right" if position else "left")
    for row in rows:
        table.add_row(*map(_plain, row))
    _out.print(table)


def print_facts(title: str, facts: Iterable[tuple[str, str]]) -> None:
    """Labels beside sentences."""
    table = Table(box=None, show_header=False)
    table.add_column(style="dim", min_width=20)
    table.add_column(overflow="fold")
    for fact in facts:
        table.add_row(*map(_plain, fact))
    _out.print(f"\n{title}", style="bold")
    _out.print(table)


@contextmanager
def working(description: str) -> Iterator[Callable[[float], None]]:
    """A bar that pulses until it is told what share of the work is done."""
    columns = "{task.description:<28}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=_err, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=None)
        yield lambda share: progress.update(task, completed=share, total=1)
        progress.update(task, completed=1, total=1)


@contextmanager
def downloading(description: str) -> Iterator[Callable[[int], None]]:
    """A pulsing bar that is told how many bytes have come, of a total that is not known."""
    columns = "{task.description:<28}", BarColumn(), FileSizeColumn(), TimeElapsedColumn()
    with Progress(*columns, console=_err, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=None)
        yield lambda size: progress.update(task, completed=size)
