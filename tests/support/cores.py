"""Simulations on one thread, for long tests of what is learned."""

import os
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def one_core():
    """While other tests keep every core busy, a simulation's threads only contend for the GIL."""
    with (
        patch.object(os, "process_cpu_count", lambda: 1),
        patch.dict(os.environ, PYTHON_CPU_COUNT="1"),
    ):
        yield
