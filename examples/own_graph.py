"""Learn from routes that are sequences of nodes on your own graph, and get such routes back."""

import random

import networkx as nx

from trodden_sim import Config, GraphMap, simulate

rng = random.Random(0)
graph = nx.grid_2d_graph(16, 16).to_directed()
for (row, column), data in graph.nodes.items():
    data.update(lat=0.002 * row + rng.gauss(1, 1e-4), lon=0.002 * column + rng.gauss(1, 1e-4))
for data in graph.edges.values():
    data.update(travel_time=rng.uniform(50, 70), shade=rng.random(), slope=rng.random())
    # These simulated people seek shade, and do not mind slopes.
    data["felt"] = data["travel_time"] * 0.3 ** data["shade"]


def route():
    return nx.shortest_path(graph, *rng.sample([*graph], 2), weight="felt")


town = GraphMap(graph, features=["shade", "slope"])
tracks = town.tracks({person: [route() for _ in range(4)] for person in range(150)})
run = simulate(town.map, tracks, Config(epsilon=4, streets=False, rounds=8)).run
print({name: round(run.model.weights[f"edge.{name}"], 2) for name in ("shade", "slope")})

tests = [route() for _ in range(200)]
learned = [town.route(run, nodes[0], nodes[-1]) for nodes in tests]
fastest = [nx.shortest_path(graph, nodes[0], nodes[-1], weight="travel_time") for nodes in tests]
for name, found in (("learned", learned), ("fastest", fastest)):
    same = sum(one == other for one, other in zip(found, tests, strict=True))
    print(f"The {name} route is the one taken in {same / len(tests):.0%} of trips")

nx.set_edge_attributes(graph, town.edge_costs(run), "learned_cost")
