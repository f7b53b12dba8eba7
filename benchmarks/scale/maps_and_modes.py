"""Build every real map in every road mode, and route random trips on it."""

import time

import numpy as np

from benchmarks.figures import DATA, record
from trodden.irl.costs import starting_costs
from trodden.maps import compile_map
from trodden.roads.pairs import random_pairs
from trodden.roads.profile import MODES, load_profile

PAIRS = 1000


def share_routed(path, mode):
    began = time.perf_counter()
    compiled = compile_map(path, load_profile(mode))
    seconds, roads = time.perf_counter() - began, compiled.roads
    pairs = random_pairs(roads, PAIRS, np.random.default_rng(0))
    share = compiled.router(starting_costs(roads)).between(*pairs).found.mean()
    print(
        f"{path.name}, {mode}: {len(roads.edges.segment):,} edges in {seconds:.1f} s, {share:.1%}"
    )
    return share


if __name__ == "__main__":
    shares = {
        (path.name, mode): share_routed(path, mode)
        for path in sorted((DATA / "maps").glob("*.osm.*"))
        for mode in MODES
        if mode != "transit"
    }
    worst = min(shares, key=shares.get)
    record(
        "maps_routed",
        shares[worst],
        f"The share of {PAIRS:,} random trips that have a route, for the worst of {len(shares)} "
        f"pairs of a map and a mode: {', '.join(worst)}.",
    )
