"""How long a person waits for a question, a personal route and learning from their tracks."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.commands import trodden
from benchmarks.figures import DATA, ROOT, record
from benchmarks.quality.personal.interviews import krems
from trodden.maps import open_map
from trodden_sim import Travellers, simulate_tracks

sys.path.append(str(ROOT / "tests"))
from support.chosen_runs import run_on
from support.question_service import asking

ANSWERS, TRIPS = 200, 100


def seconds(*words):
    """The better of two, since the first may compile a kernel."""
    return min(trodden(*words).wall_s for _ in range(2))


def measure(name, compiled, folder):
    run, home, tracks = folder / "run", folder / "home", folder / "tracks.csv"
    run_on(compiled, Travellers().hidden(compiled.roads.profile)).save(run)
    fixes = simulate_tracks(compiled, Travellers(people=1, trips=TRIPS))
    fixes.to_csv(tracks)
    where = f"on {name} ({len(compiled.roads.edges.time_s):,} edges)"
    began, rng, waits = time.perf_counter(), np.random.default_rng(0), []
    with asking(run, home) as page:
        state = page.send("state")
        record(
            f"ask_start_{name}_s", time.perf_counter() - began, f"To the first question {where}."
        )
        for _ in range(ANSWERS):
            answer, began = rng.choice(state["question"]["options"])["answer"], time.perf_counter()
            state = page.send("answer", version=state["version"], answer=answer)
            waits.append(time.perf_counter() - began)
    method = f"The longest of {ANSWERS} over HTTP {where}; the median is {np.median(waits):.3f}."
    record(f"next_question_{name}_s", max(waits), method)
    ends = fixes[fixes["trip"] == fixes["trip"].iloc[0]].iloc[[0, -1]]
    start, stop = (f"{fix.lat},{fix.lon}" for fix in ends.itertuples())
    route = "route", run, "--from", start, "--to", stop
    method = f"With {ANSWERS} answers {where}. Without --personal it takes {seconds(*route):.2f}."
    record(f"personal_route_{name}_s", seconds(*route, "--personal", "--home", home), method)
    learning_s = seconds("ask", run, "--tracks", tracks, "--home", home)
    record(f"own_tracks_{name}_s", learning_s, f"trodden ask --tracks, for {TRIPS} trips {where}.")


if __name__ == "__main__":
    for name, compiled in (
        ("krems", krems()),
        ("beijing", open_map(DATA / "maps" / "beijing-region.osm.pbf")),
    ):
        with tempfile.TemporaryDirectory() as folder:
            measure(name, compiled, Path(folder))
