"""Score routes with the independent `score.py`, and pick trips as its test sets were picked."""

import runpy
from itertools import product

import numpy as np

from benchmarks.figures import SHARED
from trodden.planner import Planner
from trodden.roads.snapping import snap
from trodden.roads.sphere import to_space

ON_MAP_M = 100.0
SHORTEST_M, MOST_WINDING, LONGEST_GAP_S = 800.0, 2.2, 100.0


class Judge:
    """The mean cover of a table's trips by the routes between their ends."""

    def __init__(self, compiled, tracks):
        self._compiled = compiled
        self._cover = runpy.run_path(str(SHARED / "score.py"))["cover"]
        self._tracks = [fixes[["lon", "lat"]].to_numpy() for _, fixes in tracks.groupby("trip")]
        self.ends = [np.array([track[end, ::-1] for track in self._tracks]) for end in (0, -1)]
        # Different costs agree on most routes, and scoring one takes far longer than finding it.
        self._scored = {}

    def of_costs(self, costs):
        return self.of_planner(Planner(self._compiled, costs))

    def of_planner(self, planner, context=0):
        return self.of_lines([route.lon_lat for route in planner.routes(*self.ends, context)])

    def of_lines(self, lines):
        return float(np.mean([self._score(trip, line) for trip, line in enumerate(lines)]))

    def best_settings(self, fit, observed, grid):
        """The settings of `fit`, one from each list in `grid`, that route these trips best."""
        candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        return max(
            candidates, key=lambda each: self.of_costs(fit(self._compiled, observed, **each))
        )

    def _score(self, trip, line):
        key = trip, line.tobytes()
        if key not in self._scored:
            self._scored[key] = self._cover(self._tracks[trip], line) if len(line) > 1 else 0.0
        return self._scored[key]


def like_test_trips(roads, tracks):
    """The trips that are on the map, go somewhere fairly directly, and have no long gap."""
    points = to_space(tracks["lat"].to_numpy(), tracks["lon"].to_numpy())
    anywhere = np.ones(len(roads.edges.length_m), dtype=bool)
    is_same_trip = tracks["trip"].diff() == 0
    fixes = tracks.assign(
        on_map=np.diff(snap(roads, points, anywhere, within_m=ON_MAP_M).first) > 0,
        step_m=np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1) * is_same_trip,
        gap_s=tracks["time"].diff().dt.total_seconds().where(is_same_trip, 0),
        row=np.arange(len(tracks)),
    ).groupby("trip")
    apart_m = np.linalg.norm(points[fixes["row"].first()] - points[fixes["row"].last()], axis=1)
    is_kept = (
        fixes["on_map"].all()
        & (apart_m >= SHORTEST_M)
        & (fixes["step_m"].sum() <= MOST_WINDING * apart_m)
        & (fixes["gap_s"].max() <= LONGEST_GAP_S)
    )
    return tracks[tracks["trip"].map(is_kept)]


def sample_trips(tracks, count, rng):
    """At most `count` whole trips."""
    return tracks[tracks["trip"].isin(rng.permutation(tracks["trip"].unique())[:count])]
