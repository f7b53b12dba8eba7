"""All that touches a track: readers, trips, the mirror score, the gradient and the device."""

import trodden  # noqa: F401  (turns off Flower's telemetry before any module here imports Flower)
