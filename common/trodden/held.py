"""Arrays that are handed to numba once, and not at each call of a kernel.

numba checks and wraps each array that a kernel is given, which for a whole map takes longer than a
route does. A kernel that is given `hold(value)` instead reads `held.value`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, cast

from numba import typeof, types
from numba.experimental import structref

from trodden.kernels import kernel


class Held[Value](Protocol):
    @property
    def value(self) -> Value:
        """Only a kernel can read it."""


@structref.register
class _HeldType(types.StructRef):  # type: ignore[misc]
    pass


class _Held(structref.StructRefProxy):  # type: ignore[misc]
    pass


structref.define_proxy(_Held, _HeldType, ["value"])


def hold[Value](value: Value) -> Held[Value]:
    """`value` is anything that a kernel can be given. Its arrays are not copied."""
    return cast(Held[Value], _hold(value))


def bound[Result](function: Callable[..., Result], held: Any, *like: Any) -> Callable[..., Result]:
    """A kernel with its first argument. The others are not checked, so must be `like` these."""
    compiled = cast(Any, function).compile(tuple(map(typeof, (held, *like))))
    return partial(compiled, held)


@kernel
def _hold(value: Any) -> Any:
    return _Held(value)
