"""The decorators that compile a kernel with numba, and keep it on disk."""

import hashlib
import importlib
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
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from numpy.typing import NDArray


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once that there will be a wait. Loading a kernel from disk is not compiling."""

    is_given = False

    def on_start(self, compiling: Any) -> None:
        is_ours = str(compiling.data["dispatcher"].py_func.__module__).startswith("trodden")
        if is_ours and not self.is_given:
            self.is_given = True
            logging.getLogger(__name__).info(
                "Compiling for this machine. Next time will be quicker."
            )

    def on_end(self, compiling: Any) -> None:
        """The wait's end needs no word."""


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)


def has_compiled() -> bool:
    """Whether this process has compiled a kernel, and not only loaded some."""
    return _NOTICE.is_given


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        """Where no folder can be written to, kernels that were installed with us still load."""


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """It only saves time, so a full or read-only disk does not stop a kernel."""

    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]  # noqa: N801
        _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """numba would first import all that compiling needs, SciPy too, which takes 0.3 s.

        Compiled code links only to numba's runtime, and to the seeds that `hashing` defines.
        """
        importlib.import_module("numba.cpython.hashing")
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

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


def also_in_kernels[Function: Callable[..., Any]](function: Function) -> Function:
    """It stays plain Python, and is compiled into any kernel that calls it."""
    return cast(Function, register_jitable(function))


def _compiled[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    # numba names its files after the function. It would not notice a change in another module, and
    # fails on the files of an earlier version that name a type which has since gone.
    function.__qualname__ += f"_{_version_of(function.__module__)}"
    # No kernel is called from C, so the wrapper for that need not be compiled.
    jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    dispatcher = jit(function)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


@cache
def _version_of(name: str) -> str:
    """A digest of one of our modules, and of all those that it imports from at its top."""
    source = Path(sys.modules[name].__file__ or "").read_text("utf-8")
    used = re.findall(r"^from (trodden[\w.]*\.\w+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_version_of, used)]).encode()).hexdigest()[:8]


@inner_kernel
def sort_runs(values: NDArray[Any], begin: int, end: int) -> None:
    """By insertion, which is quick for a few sorted runs of which most are short."""
    for unsorted in range(begin + 1, end):
        value, place = values[unsorted], unsorted
        while place > begin and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value


@kernel
def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array itself if it has `size` items, else a copy with room to spare."""
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    for index in range(len(array)):
        larger[index] = array[index]
    return larger
