"""Trivial updates in other simulators. This runs in their environment, which has no Trodden.

Each prints the wall and CPU seconds of each round after the first, as JSON on its last line.
"""

import asyncio
import json
import sys
import time

import numpy as np

LENGTH = 64


def pfl_rounds(devices, rounds):
    """Each user's fixed vector is clipped, noised and summed. Nothing is trained."""
    import torch
    from pfl.aggregate.simulate import SimulatedBackend
    from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
    from pfl.callback.base import TrainingProcessCallback
    from pfl.data import FederatedDataset, get_user_sampler
    from pfl.data.dataset import Dataset
    from pfl.hyperparam import NNTrainHyperParams
    from pfl.metrics import Metrics
    from pfl.model.pytorch import PyTorchModel
    from pfl.privacy import GaussianMechanism
    from pfl.stats import MappedVectorStatistics

    asyncio.set_event_loop(asyncio.new_event_loop())  # pfl expects Python to have made one.

    torch.set_num_threads(1)
    vectors = torch.from_numpy(own_vectors(devices)).float()
    marks, asked = [], []

    class Fixed(FederatedAveraging):
        def simulate_one_user(self, model, user_dataset, central_context):
            asked.append(None)
            return MappedVectorStatistics({"weight": user_dataset.raw_data[0]}), Metrics()

    class Clock(TrainingProcessCallback):
        def after_central_iteration(self, aggregate_metrics, model, *, central_iteration):
            marks.append(clocks())
            return False, Metrics()

    module = torch.nn.Linear(LENGTH, 1, bias=False)
    module.loss = module.metrics = None
    model = PyTorchModel(module, torch.optim.SGD, torch.optim.SGD(module.parameters(), 1.0))
    datasets = [Dataset((vector[None],)) for vector in vectors]
    users = FederatedDataset(
        datasets.__getitem__, get_user_sampler("minimize_reuse", list(range(devices)))
    )
    Fixed().run(
        NNAlgorithmParams(1 + rounds, 1 + rounds, train_cohort_size=devices, val_cohort_size=None),
        SimulatedBackend(users, None, [GaussianMechanism(1.0, 0.1)]),
        model,
        NNTrainHyperParams(local_num_epochs=1, local_learning_rate=1.0, local_batch_size=None),
        callbacks=[Clock()],
        send_metrics_to_platform=False,
    )
    assert len(asked) == devices * (1 + rounds)
    return np.diff(marks, axis=0).tolist()


def flower_rounds(devices, rounds):
    """Each node sends a fixed vector, with no clipping or noise, from one Ray actor a core."""
    from flwr.app import ConfigRecord, Message, RecordDict
    from flwr.clientapp import ClientApp
    from flwr.serverapp import ServerApp
    from flwr.simulation import run_simulation

    client, server, marks = ClientApp(), ServerApp(), []
    vector = own_vectors(1).tobytes()

    @client.train()
    def answer(message, context):
        return Message(RecordDict({"update": ConfigRecord({"vector": vector})}), reply_to=message)

    @server.main()
    def main(grid, context):
        while len(nodes := list(grid.get_node_ids())) < devices:
            time.sleep(0.2)
        # The round that is not timed has only to start the actors.
        for asked in [nodes[:20]] + rounds * [nodes]:
            messages = [Message(RecordDict(), node, "train") for node in asked]
            replies = grid.send_and_receive(messages)
            rows = [np.frombuffer(reply.content["update"]["vector"]) for reply in replies]
            assert np.allclose(np.sum(rows, axis=0), len(asked) * np.frombuffer(vector))
            marks.append(clocks())

    resources = {"client_resources": {"num_cpus": 1, "num_gpus": 0.0}}
    run_simulation(server, client, devices, backend_config=resources)
    assert len(marks) == 1 + rounds
    return np.diff(marks, axis=0).tolist()


def own_vectors(devices):
    """A row for each device, long enough to be clipped."""
    return np.random.default_rng(0).normal(size=(devices, LENGTH))


def clocks():
    """Wall time, and the CPU time of this process and all that it started."""
    import psutil

    children = psutil.Process().children(recursive=True)
    children_s = sum(sum(child.cpu_times()[:2]) for child in children)
    return time.perf_counter(), time.process_time() + children_s


if __name__ == "__main__":
    name, *sizes = sys.argv[1:]
    print(json.dumps({"pfl": pfl_rounds, "flower": flower_rounds}[name](*map(int, sizes))))
