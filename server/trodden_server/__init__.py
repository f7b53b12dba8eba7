"""The server: it sums noised updates into weights, and never sees a track."""

import trodden  # noqa: F401  (turns off Flower's telemetry before any module here imports Flower)
