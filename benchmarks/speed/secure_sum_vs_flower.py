"""Time one secure sum against Flower's SecAgg+, with the same graph size, threshold and vectors.

Both sides run all devices and the server in this process, with no sockets and no dropouts.
Flower's messages are copied, as a transport would, but the copying is not timed.
"""

import copy
import logging
import statistics
import time
from collections.abc import Iterable

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.typing import NDArray

from benchmarks import figures
from trodden.privacy.cohort import Cohort
from trodden.privacy.random_stream import RandomStream
from trodden.privacy.roster import open_roster, sign_roster
from trodden.privacy.secure_sum import SumDevice, SumServer, draw_terms
from trodden.privacy.secure_sum.bounds import degree_and_threshold

# isort: split
# Flower comes after trodden, which turns off its telemetry.
from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters
from flwr.compat.common.recorddict_compat import parameters_to_arrayrecord
from flwr.server import LegacyContext
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow
from flwr.server.workflow.constant import MAIN_CONFIGS_RECORD, MAIN_PARAMS_RECORD, Key
from flwr.supercore.task_identity import TaskIdentity

COHORT = Cohort.allowing(100, dropout=0.1, collusion=0.1)
LENGTH = 10_000
RUN_ID = 1
# Flower weighs each vector by its count of examples over this, so this count leaves it whole.
FULL_WEIGHT = 1000

Vectors = dict[int, NDArray[np.float64]]


def time_ours(vectors: Vectors) -> float:
    """Seconds of processor time for one round. Enrolment is not part of a round."""
    operator = Ed25519PrivateKey.generate()
    identities = {node: Ed25519PrivateKey.generate() for node in vectors}
    signed = sign_roster(1, {node: key.public_key() for node, key in identities.items()}, operator)

    start = time.process_time()
    integers = {node: np.rint(v * 2**20).astype(np.int64) for node, v in vectors.items()}
    roster = open_roster(signed, operator.public_key(), newest_seen=1)
    plan = draw_terms(vectors, COHORT, RandomStream.fresh()), COHORT, LENGTH, b"benchmark"
    server = SumServer(*plan, roster)
    devices = {
        node: SumDevice(*plan, node, key, roster, RandomStream.fresh())
        for node, key in identities.items()
    }
    asked = server.collect_keys({node: device.advertise() for node, device in devices.items()})
    asked = server.collect_shares({node: devices[node].share(asked[node]) for node in asked})
    asked = server.collect_masked(
        {node: devices[node].mask(asked[node], integers[node].view(np.uint64)) for node in asked}
    )
    total = server.collect_unmasking({node: devices[node].unmask(asked[node]) for node in asked})
    elapsed = time.process_time() - start

    np.testing.assert_array_equal(total.view(np.int64), sum(integers.values()))
    return elapsed


class FixedClient(NumPyClient):
    def __init__(self, vector: NDArray[np.float64]) -> None:
        self.vector = vector

    def fit(self, parameters, config):
        return [self.vector], FULL_WEIGHT, {}


class DirectGrid:
    """The one method of a `Grid` that the workflow calls, answered by calling the client app."""

    def __init__(self, vectors: Vectors) -> None:
        self.app = ClientApp(
            client_fn=lambda context: FixedClient(vectors[context.node_id]).to_client(),
            mods=[secaggplus_mod],
        )
        self.contexts = {node: Context(RUN_ID, node, {}, RecordDict(), {}) for node in vectors}
        self.copying_s = 0.0

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        start = time.process_time()
        # The workflow gives several messages one record, from which the mod then removes a key.
        copies = [copy.deepcopy(message) for message in messages]
        self.copying_s += time.process_time() - start
        return [self.app(each, self.contexts[each.metadata.dst_node_id]) for each in copies]


def time_flower(vectors: Vectors, neighbours: int, threshold: int) -> float:
    """Seconds of processor time for one round of Flower's workflow and mod."""
    TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = 1, RUN_ID, 1
    grid = DirectGrid(vectors)
    context = LegacyContext(Context(RUN_ID, 1, {}, RecordDict(), {}), strategy=FedAvg())
    for node in vectors:
        context.client_manager.register(GridClientProxy(node, grid, RUN_ID))
    context.state[MAIN_CONFIGS_RECORD] = ConfigRecord({Key.CURRENT_ROUND: 1})
    zeros = ndarrays_to_parameters([np.zeros(LENGTH)])
    context.state[MAIN_PARAMS_RECORD] = parameters_to_arrayrecord(zeros, keep_input=True)
    # Flower counts a device's own share among its shares.
    workflow = SecAggPlusWorkflow(neighbours + 1, threshold, max_weight=FULL_WEIGHT)

    start = time.process_time()
    workflow(grid, context)
    elapsed = time.process_time() - start - grid.copying_s

    (mean,) = context.state.array_records[MAIN_PARAMS_RECORD].to_numpy_ndarrays()
    np.testing.assert_allclose(mean, np.mean(list(vectors.values()), axis=0), atol=1e-4)
    return elapsed


def main() -> None:
    logging.getLogger("flwr").setLevel(logging.ERROR)
    rows = np.random.default_rng(0).uniform(-1, 1, (COHORT.size, LENGTH))
    vectors = dict(enumerate(rows, start=100))
    neighbours, threshold = degree_and_threshold(COHORT)

    # Ours runs on both sides of Flower's long round, so that a change in load affects both.
    ours = [time_ours(vectors) for _ in range(2)]
    flower_s = time_flower(vectors, neighbours, threshold)
    ours_s = statistics.median(ours + [time_ours(vectors) for _ in range(2)])
    figures.record(
        "secure_sum_vs_flower",
        flower_s / ours_s,
        f"Processor time of one round of Flower's SecAgg+ ({flower_s:.1f} s) over ours "
        f"({ours_s:.2f} s, median of 4), in one process: {COHORT.size} devices, {neighbours} "
        f"neighbours, threshold {threshold}, {LENGTH:,} values, no dropouts, both sums checked",
    )


if __name__ == "__main__":
    main()
