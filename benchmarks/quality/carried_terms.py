"""How much of a San Francisco run's street terms reaches the right roads of an edited map.

Name a run to use it, in place of training one.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.commands import trodden
from benchmarks.figures import DATA, ROOT, record
from trodden.irl.street_terms import way_keys
from trodden.maps import open_map
from trodden.run import Run

sys.path.append(str(ROOT / "tests"))
from support.edited_maps import Edits, edit_map, true_terms

CITY = DATA / "san-francisco"
EDITS = {
    "renumbered": Edits(renumber=True),
    "split": Edits(split=0.5),
    "merged": Edits(merge=1),
    "reversed": Edits(reverse=0.5),
    "moved": Edits(renumber=True, move_m=4),
    "deleted": Edits(renumber=True, delete=0.05),
    "all": Edits(renumber=True, split=0.3, merge=0.3, reverse=0.3, delete=0.05, move_m=4),
}
CLOSE = 0.01  # In the logarithm


def shares(model, roads, true):
    """Of the length that should have a term: with the right one, and elsewhere with a false one."""
    length_m, given = (
        roads.edges.length_m * ~roads.edges.is_copy,
        model.street_terms(way_keys(roads)),
    )
    # Terms that are too small to tell from none are left out.
    is_due, is_right = np.abs(true) > CLOSE, np.abs(given - true) <= CLOSE
    return length_m @ np.c_[is_due & is_right, (true == 0) & ~is_right] / (length_m @ is_due)


def measure(run, folder):
    found, words = {}, []
    for name, edits in EDITS.items():
        origin = edit_map(CITY / "roads.osm.pbf", edited := folder / f"{name}.osm.pbf", edits)
        roads = open_map(edited, run.model.profile).roads
        true, began_s = np.array(true_terms(run.model, origin, roads)), time.process_time()
        model = run.on(edited).model
        cpu_s, (found[name], false) = time.process_time() - began_s, shares(model, roads, true)
        words.append(
            f"{name} {found[name]:.1%} ({shares(run.model, roads, true)[0]:.1%} by id alone, "
            f"{false:.2%} false, {cpu_s:.1f} s of CPU)"
        )
    record(
        "carried_terms",
        found["all"],
        f"Of the remaining length with a street term, in a San Francisco run at epsilon 1, "
        f"the share whose term is within {CLOSE:.0%} after "
        f"the map is edited: {'; '.join(words)}.",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TRODDEN_CACHE"] = scratch
        folder = sys.argv[1] if sys.argv[1:] else Path(scratch) / "run"
        if not sys.argv[1:]:
            inputs = "--map", CITY / "roads.osm.pbf", "--tracks", CITY / "train.parquet"
            trodden("simulate", *inputs, "--out", folder)
        measure(Run.open(folder), Path(scratch))
