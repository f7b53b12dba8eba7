"""The array types, runs of rows within flat arrays, and the decorator that compiles a kernel."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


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


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the result on disk, and release the GIL while it runs."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner_kernel(function: _Function) -> _Function:
    """A kernel that makes and returns no array, and so need not count references to those given.

    Counting is atomic, so in a function that is called often it slows every thread.
    """
    compile_it = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
    return cast(_Function, compile_it(function))


def offsets(counts: Ints) -> NDArray[np.int64]:
    """Where each of several consecutive runs begins, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def ranges(starts: Ints, counts: Ints) -> NDArray[np.int64]:
    """`arange(start, start + count)` for each pair, joined."""
    first = offsets(counts)
    return np.repeat(starts - first[:-1], counts) + np.arange(first[-1])


def adjacency(count: int, tail: Ints, head: Ints) -> "csr_array[np.bool_]":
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
