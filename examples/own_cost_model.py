"""Learn an interaction of two features, which no log-linear model can hold.

These simulated people like an edge that is busy or narrow, and dislike one that is both or neither.
"""

import random

import networkx as nx
import torch

from trodden_sim import Config, GraphMap, simulate

rng = random.Random(0)
graph = nx.grid_2d_graph(16, 16)
for (row, column), data in graph.nodes.items():
    data.update(lat=0.002 * row + rng.gauss(1, 1e-4), lon=0.002 * column + rng.gauss(1, 1e-4))
for data in graph.edges.values():
    data.update(busy=rng.choice([-1, 1]), narrow=rng.choice([-1, 1]), travel_time=60)
    data["felt"] = 60 * 1.5 ** (data["busy"] * data["narrow"]) * rng.uniform(0.95, 1.05)


def route():
    return nx.shortest_path(graph, *rng.sample([*graph], 2), weight="felt")


class WithProducts(torch.nn.Module):
    """Maps features, of shape (edges, 2), to the log of each edge's factor."""

    def __init__(self):
        super().__init__()
        self.single = torch.nn.Parameter(torch.zeros(2))
        self.product = torch.nn.Parameter(torch.zeros(()))

    def forward(self, features):
        return features @ self.single + self.product * features.prod(dim=1)


town = GraphMap(graph, features=["busy", "narrow"])
tracks = town.tracks({person: [route() for _ in range(4)] for person in range(120)})
config = Config(epsilon=8, holdout=0.2, streets=False, rounds=8)

built_in = simulate(town.map, tracks, config)
own = simulate(town.map, tracks, config, cost_model=WithProducts())
print(f"Held-out mirror score, built in: {built_in.holdout.mirror_score:.3f}")
print(f"Held-out mirror score, own model: {own.holdout.mirror_score:.3f}")
print(own.run.model.module_state)
