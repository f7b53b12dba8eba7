"""A Flower `Grid` whose nodes live in Ray workers, a shard of devices in each.

A worker that dies is made again: its ledgers from the server's accounts, and its part in the
current round by hearing that round's messages again. Noise and masks come from a seed that is
secret and new for each grid, so a device that answers a message again sends the very same bytes.
"""

import logging
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from flwr.app import Message

from trodden.errors import InputError, TroddenError
from trodden.federated.grid import app_context
from trodden.maps import Map
from trodden_sim.runtime.checkpoint import code_digest
from trodden_sim.runtime.federation import Operator, secret_seed
from trodden_sim.runtime.grid import RUN_ID, OnProgress, SimulatedGrid
from trodden_sim.runtime.shard import DeviceSpec, Past, Shard

_log = logging.getLogger(__name__)
MOST_DEATHS_IN_A_ROW = 3
# No core, so that a worker whose machine is gone can always start on another. But Ray would place
# one that reserves nothing at all at random.
_RESERVED = {"num_cpus": 0, "memory": 2**20}


class _Worker:
    """Arrays come pickled: Ray's own are read-only, and kernels would compile again for those."""

    def __init__(
        self, code: str, compiled: bytes, people: bytes, device_spec: DeviceSpec, past: Past
    ) -> None:
        if code != code_digest():
            raise InputError("this node has another version of Trodden")
        by_node: dict[int, Any] = pickle.loads(people)
        tasks = device_spec.make_tasks(pickle.loads(compiled), list(by_node.values()))
        self._app = Shard(dict(zip(by_node, tasks, strict=True)), device_spec, past).app

    def deliver(self, messages: list[Message], heard: Sequence[Message] = ()) -> list[Message]:
        """What a lost worker `heard` in this round comes first, and its replies stay here."""
        replies = [
            self._app(message, app_context(RUN_ID, message.metadata.dst_node_id))
            for message in (*heard, *messages)
        ]
        return replies[len(heard) :]


@dataclass
class _Place:
    """One shard, and all that it takes to make its worker again."""

    machine: str
    people: dict[int, Any]
    worker: Any = None
    heard: list[Message] = field(default_factory=list)  # In the current round
    deaths: int = 0


class RayGrid(SimulatedGrid):
    """Nodes are dealt out in turn to a worker for each core of the cluster."""

    def __init__(
        self,
        ray: Any,
        operator: Operator,
        compiled: Map,
        people: Sequence[Any],
        on_progress: OnProgress,
    ) -> None:
        super().__init__(operator.nodes)
        self._ray, self._operator, self._on_progress = ray, operator, on_progress
        seed = operator.device_spec.noise_seed
        self._outfit = replace(
            operator.device_spec, noise_seed=secret_seed() if seed is None else seed
        )
        machines = [
            machine["NodeID"]
            for machine in ray.nodes()
            for _ in range(int(machine["Resources"].get("CPU", 0)) if machine["Alive"] else 0)
        ][: len(people)]
        if not machines:
            raise InputError("The Ray cluster has no node with a core. Start one, and try again.")
        everyone = list(zip(operator.nodes, people, strict=True))
        self._places = [
            _Place(machine, dict(everyone[number :: len(machines)]))
            for number, machine in enumerate(machines)
        ]
        self._map, self._actor = ray.put(pickle.dumps(compiled)), ray.remote(_Worker)
        self._round = operator.rounds.accounts.rounds
        for place in self._places:
            self._start(place)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        """The messages must all be of one round."""
        batches: dict[int, list[Message]] = {}
        for message in messages:
            self._note_round(int(message.metadata.group_id))
            if not self._operator.is_lost(message):
                number = self._operator.nodes.index(message.metadata.dst_node_id)
                batches.setdefault(number % len(self._places), []).append(message)
        calls = {
            self._places[number].worker.deliver.remote(batch): number
            for number, batch in batches.items()
        }
        replies: list[Message] = []
        while calls:
            (call,), _ = self._ray.wait(list(calls))
            number = calls.pop(call)
            place, batch = self._places[number], batches[number]
            try:
                replies += self._ray.get(call)
            except self._ray.exceptions.RayError as error:
                self._replace(place, error)
                calls[place.worker.deliver.remote(batch, place.heard)] = number
                continue
            place.heard, place.deaths = place.heard + batch, 0
            self._on_progress(batch[-1], 1 - len(calls) / len(batches))
        return replies

    def close(self) -> None:
        """End the workers, and so drop the trips from the cluster."""
        for place in self._places:
            self._ray.kill(place.worker)

    def _note_round(self, number: int) -> None:
        if number != self._round:
            self._round = number
            for place in self._places:
                place.heard = []

    def _start(self, place: _Place) -> None:
        strategies = self._ray.util.scheduling_strategies
        near = strategies.NodeAffinitySchedulingStrategy(place.machine, soft=True)
        past = self._operator.rounds.plans()[: self._round]
        place.worker = self._actor.options(**_RESERVED, scheduling_strategy=near).remote(
            code_digest(), self._map, pickle.dumps(place.people), self._outfit, past
        )

    def _replace(self, place: _Place, error: Exception) -> None:
        self._ray.kill(place.worker)
        place.deaths += 1
        if place.deaths >= MOST_DEATHS_IN_A_ROW:
            cause = str(error).strip().rpartition("\n")[2]
            raise TroddenError(
                f"A Ray worker failed {place.deaths} times in a row. See that each node has this "
                f"version of Trodden, and memory to spare. Ray says: {cause}"
            ) from error
        _log.warning("A Ray worker was lost, so another takes over its devices.")
        self._start(place)
