"""The array types, runs of rows within flat arrays, and the decorator that compiles a kernel."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import caching, event
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once that there will be a wait. Loading a kernel from disk is not compiling."""

    _is_given = False

    def on_start(self, compiling: Any) -> None:
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("trodden")
        if is_ours and not self._is_given:
            self._is_given = True
            logging.getLogger(__name__).info(
                "Compiling for this machine. Next time will be quicker."
            )

    def on_end(self, compiling: Any) -> None:
        """The wait's end needs no word."""


event.register("numba:compile", _CompileNotice())


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        """Where no folder can be written to, kernels that were installed with us still load."""


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """It only saves time, so a full or read-only disk does not stop a kernel."""

    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]  # noqa: N801
        _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    return _compiled(function)


def inner_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that makes and returns no array, and so need not count references to those given.

    Counting is atomic, so in a function that is called often it slows every thread.
    """
    return _compiled(function, _nrt=False)


def _compiled[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    # numba names its files after the function. It would not notice a change in another module, and
    # fails on the files of an earlier version that name a type which has since gone.
    function.__qualname__ += f"_{_version_of(function.__module__)}"
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


@cache
def _version_of(name: str) -> str:
    """A digest of one of our modules, and of all those that it imports from at its top."""
    source = Path(sys.modules[name].__file__ or "").read_text("utf-8")
    used = re.findall(r"^from (trodden[\w.]*\.\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_version_of, used)]).encode()).hexdigest()[:8]


def offsets(counts: Ints) -> NDArray[np.int64]:
    """Where each of several consecutive runs begins, followed by where the last one ends."""
    first = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, out=first[1:], dtype=np.int64)
    return first


def ranges(starts: Ints, counts: Ints) -> NDArray[np.int64]:
    """`arange(start, start + count)` for each pair, joined."""
    first = offsets(counts)
    return np.asarray((starts - first[:-1]).repeat(counts) + np.arange(first[-1]))


def adjacency(count: int, tail: Ints, head: Ints) -> csr_array[np.bool_]:
    """The graph of some arcs between `count` nodes, each arc once."""
    return csr_array((np.ones(len(tail), dtype=np.bool_), (tail, head)), shape=(count, count))


@kernel
def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array itself if it has `size` items, else a copy with room to spare."""
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    for index in range(len(array)):
        larger[index] = array[index]
    return larger
