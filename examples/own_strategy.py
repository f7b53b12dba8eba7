"""Compare an optimiser of your own with FedAvg, FedAdam and the built-in one."""

import tempfile
from pathlib import Path

from trodden.maps import open_map
from trodden_sim import Config, FedAdam, FedAvg, Travellers, simulate, simulate_tracks, write_town


class Momentum:
    """Heavy-ball steps along the noised mean of the devices' gradients."""

    def __init__(self, step_size=0.2, decay=0.6):
        self.step_size, self.decay, self.velocity = step_size, decay, 0.0

    def step(self, gradient, noise):
        self.velocity = self.decay * self.velocity + gradient
        return self.step_size * self.velocity


with tempfile.TemporaryDirectory() as folder:
    town = open_map(write_town(Path(folder) / "town.osm.pbf", blocks=16))
tracks = simulate_tracks(town, Travellers(people=80, trips=8))
config = Config(epsilon=12, holdout=0.25, streets=False, rounds=6)

optimisers = {"built in": None, "FedAvg": FedAvg(), "FedAdam": FedAdam(), "own": Momentum()}
for name, optimiser in optimisers.items():
    result = simulate(town, tracks, config, optimiser=optimiser)
    scores = result.holdout
    print(f"{name}: from {scores.starting_mirror_score:.3f} to {scores.mirror_score:.3f}")
print(result.holdout_by_round())
print(result.weights[["edge.toll", "turn.left"]])
