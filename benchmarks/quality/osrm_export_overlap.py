"""Load the San Francisco export into a real OSRM, and compare its routes with ours.

Takes the folder of a trained run as an argument, or else trains one.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely

from benchmarks.figures import DATA, record
from benchmarks.peers.routers import Osrm, version
from benchmarks.quality.taxis import City
from trodden.run import Run
from trodden_server.exports import export

OSM = DATA / "san-francisco" / "roads.osm.pbf"
# Under the width of a lane, so that the other carriageway of a road does not count.
SAME_ROAD_M = 2.0
M_PER_DEGREE = 111_195.0


def followed_m(ours, theirs):
    """How much of one line lies along another, and its length."""
    if len(ours) < 2:
        return 0.0, 0.0
    scale = M_PER_DEGREE * np.array([np.cos(np.radians(ours[0, 1])), 1.0])
    line = shapely.LineString(ours * scale)
    if len(theirs) < 2:
        return 0.0, line.length
    corridor = shapely.LineString(theirs * scale).buffer(SAME_ROAD_M, quad_segs=2)
    return line.intersection(corridor).length, line.length


def overlap(ours, theirs):
    followed, whole = np.sum([followed_m(*pair) for pair in zip(ours, theirs, strict=True)], axis=0)
    return followed / whole


def measure(city, run):
    judge = city.judge
    with tempfile.TemporaryDirectory() as folder:
        commands = export(run, "osrm", folder).commands
        shutil.copy(OSM, Path(folder) / "map.osm.pbf")
        loaded = Osrm.built_by(commands, Path(folder)).routes(*judge.ends)
    ours = [route.lon_lat for route in run.planner.routes(*judge.ends)]
    stock = Osrm(OSM).routes(*judge.ends)
    cover = [judge.of_lines(lines) for lines in (stock, loaded, ours)]
    method = (
        f"OSRM {version('osrm-bindings')}, MLD, built by the commands that the export prints, for "
        f"a run at epsilon {run.privacy.epsilon:.2g}, between the ends of {len(ours):,} trips."
    )
    record(
        "osrm_export_overlap",
        overlap(ours, loaded),
        f"The share of our routes' length within {SAME_ROAD_M:g} m of OSRM's route. {method} "
        f"With its stock car profile it is {overlap(ours, stock):.3f}.",
    )
    record(
        "osrm_export_gain_kept",
        (cover[1] - cover[0]) / (cover[2] - cover[0]),
        f"Of our gain in cover over stock OSRM, by score.py: stock {cover[0]:.4f}, with the export "
        f"{cover[1]:.4f}, ours {cover[2]:.4f}. {method}",
    )


if __name__ == "__main__":
    san_francisco = City("san-francisco")
    measure(san_francisco, Run.open(sys.argv[1]) if sys.argv[1:] else san_francisco.train())
