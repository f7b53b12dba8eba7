"""Torch's own threads, which only slow work on small tensors."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Sums are then also taken in one order, however many cores there are."""
    if (torch := sys.modules.get("torch")) is None:  # Road costs do without it.
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
