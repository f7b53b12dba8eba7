"""For each mode, learn simulated people's hidden preferences on a real map, privately."""

from benchmarks.figures import DATA, record
from trodden.maps import open_map
from trodden.roads.layers import Layers
from trodden_sim import Config, Travellers
from trodden_sim.synthetic.trial import run_trial

PEOPLE = 2000
MAPS, PORTO_ALEGRE = DATA / "maps", DATA / "porto-alegre"
FEEDS = Layers(gtfs=(PORTO_ALEGRE / "bus.gtfs.zip", PORTO_ALEGRE / "rail.gtfs.zip"))
TRIALS = {
    "car": (MAPS / "krems.osm.gz", Layers()),
    "truck": (MAPS / "liechtenstein.osm.pbf", Layers()),
    "motorcycle": (MAPS / "malta.osm.pbf", Layers()),
    "bike": (MAPS / "andorra.osm.pbf", Layers(elevation=MAPS / "N42E001.hgt.zip")),
    "foot": (PORTO_ALEGRE / "roads.osm.pbf", Layers(elevation=PORTO_ALEGRE / "elevation.tif")),
    "transit": (PORTO_ALEGRE / "roads.osm.pbf", FEEDS),
}


def gap_closed(mode):
    path, layers = TRIALS[mode]
    trial = run_trial(open_map(path, mode, layers), Travellers(people=PEOPLE), Config(epsilon=1))
    record(
        f"{mode}_gap_closed",
        trial.gap_closed,
        f"{PEOPLE:,} simulated people with 8 trips each on {path.parent.name}/{path.name}, at "
        f"epsilon 1. Mirror score on other simulated people: {trial.starting_score:.3f} at the "
        f"start, {trial.learned_score:.3f} learned, {trial.true_score:.3f} under the true costs.",
    )
    return trial.gap_closed


if __name__ == "__main__":
    closed = {mode: gap_closed(mode) for mode in TRIALS}
    worst = min(closed, key=closed.get)
    record("modes_gap_closed", closed[worst], f"The worst of the six modes, which is {worst}.")
