"""Where a simulation's devices run. Every engine gives a seeded run the same result."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from trodden.errors import InputError
from trodden.maps import Map
from trodden.threads import one_torch_thread
from trodden_sim.runtime.federation import Operator
from trodden_sim.runtime.grid import LocalGrid, OnProgress, SimulatedGrid
from trodden_sim.runtime.ray_cluster import connected, read_address
from trodden_sim.runtime.ray_grid import RayGrid


@dataclass(frozen=True)
class InProcess:
    """On this process's threads."""

    @contextmanager
    def grid(
        self, operator: Operator, compiled: Map, people: Sequence[Any], on_progress: OnProgress
    ) -> Iterator[SimulatedGrid]:
        """A node for each person."""
        app = operator.shard(operator.device_spec.make_tasks(compiled, people)).app
        # The devices already fill the cores, and torch's idle threads would spin on them.
        with one_torch_thread():
            yield LocalGrid(app, operator.nodes, is_lost=operator.is_lost, on_progress=on_progress)


@dataclass(frozen=True)
class OnRay:
    """On the Ray cluster at HOST:PORT, whose nodes are sent the trips.

    With no address: on the cluster that this process has joined, or else on a new local one.
    """

    address: str | None = None

    def __post_init__(self) -> None:
        if self.address is not None:
            read_address(self.address)
        if not find_spec("ray"):
            raise InputError(
                "The Ray engine needs Ray, which is an extra. In Trodden's folder, run: "
                "pip install '.[ray]'"
            )

    @contextmanager
    def grid(
        self, operator: Operator, compiled: Map, people: Sequence[Any], on_progress: OnProgress
    ) -> Iterator[SimulatedGrid]:
        """A node for each person, in one worker for each of the cluster's cores."""
        with (
            connected(self.address) as ray,
            closing(RayGrid(ray, operator, compiled, people, on_progress)) as grid,
        ):
            yield grid


type Engine = InProcess | OnRay
