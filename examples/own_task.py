"""A private task of your own: find the typical accuracy of people's GPS, by bisection."""

import tempfile
from pathlib import Path

import numpy as np

from trodden.maps import open_map
from trodden_sim import Config, Travellers, simulate_task, simulate_tracks, write_town


class MedianAccuracy:
    """The weights are an interval in metres. Each device votes for its upper or its lower part."""

    start = (0.0, 100.0)

    def update(self, fixes, weights):
        return [np.sign(np.median(fixes.accuracy_m) - weights.mean()), 0.0]

    def step(self, weights, mean, noise):
        if abs(mean[0]) > 3 * noise:
            weights[0 if mean[0] > 0 else 1] = weights.mean()
        return weights


with tempfile.TemporaryDirectory() as folder:
    town = open_map(write_town(Path(folder) / "town.osm.pbf", blocks=12))
tracks = simulate_tracks(town, Travellers(people=400, trips=2, gps_noise_m=15))

result = simulate_task(MedianAccuracy(), town, tracks, Config(epsilon=1, rounds=8))
print(f"Private median: {result.weights.mean():.1f} m")
print(f"True median: {tracks.groupby('user')['accuracy'].median().median():.1f} m")
print(result.privacy.headline)
