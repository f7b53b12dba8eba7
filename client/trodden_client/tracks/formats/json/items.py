"""Stream the items of a long JSON list, so that a file of several gigabytes is never held whole."""

import codecs
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import ijson
import numpy as np

from trodden_client.tracks.formats.source import Source

MOST_DEPTH = 100
MOST_ITEM_BYTES = 1 << 27
_PLAIN_BYTES = bytes(set(range(256)) - set(b'"[]{}'))
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1


class _Bounded:
    """The file from its start, refusing what would take ijson too much memory."""

    def __init__(self, source: Source, list_depth: int) -> None:
        self._source, self._list_depth = source, list_depth
        source.file.seek(0)
        if source.file.read(3) != codecs.BOM_UTF8:
            source.file.seek(0)
        self._depth, self._quotes, self._escape = 0, 0, b""
        self._item_bytes = 0

    def read(self, size: int) -> bytes:
        block = self._source.file.read(size)
        self._item_bytes += len(block)
        if self._item_bytes > MOST_ITEM_BYTES:
            raise self._source.damaged("JSON", f"one item is over {MOST_ITEM_BYTES >> 20} MB")
        plain = (self._escape + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._escape = b"\\" if plain.endswith(b"\\") else b""
        marks = np.frombuffer(plain.translate(None, _PLAIN_BYTES), np.uint8)
        if len(marks):
            quotes = self._quotes + np.cumsum(marks == ord('"'))
            depth = self._depth + np.cumsum(_STEP[marks] * (quotes % 2 == 0))
            if depth.max() > MOST_DEPTH:
                raise self._source.damaged("JSON", f"it is nested more than {MOST_DEPTH} deep")
            if depth.min() <= self._list_depth:
                self._item_bytes = 0
            self._depth, self._quotes = depth[-1], quotes[-1]
        return block


def first_key(source: Source, keys: Collection[str]) -> str | None:
    """The first of some paths, such as "features" or "item.startTime", that the file has."""
    with _syntax_errors(source):
        events = ijson.parse(_Bounded(source, MOST_DEPTH), multiple_values=True)
        # Whatever comes before the list in a file of ours is short.
        for _, (path, _, _) in zip(range(100_000), events, strict=False):
            if path in keys:
                return str(path)
    return None


def each_item(source: Source, path: str, word: str, take: Callable[[int, Any], None]) -> None:
    """Call `take` with the number, from 1, and the value of each item at a path."""
    file = _Bounded(source, len(path.split(".")) if path else 0)
    with _syntax_errors(source):
        items = ijson.items(file, path, use_float=True, multiple_values=True)
        for number, item in enumerate(items, 1):
            try:
                take(number, item)
            # These are what an item of the wrong shape causes, wherever it is looked into.
            except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
                problems = {KeyError: f"it lacks {error}", ValueError: str(error)}
                problem = problems.get(type(error), "a value in it is of the wrong kind")
                raise source.damaged("a track", f"{word} {number}: {problem}") from error


@contextmanager
def _syntax_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        raise source.damaged("JSON", error) from error
