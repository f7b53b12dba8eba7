"""One person's 10 million fixes, through `trodden tracks`: peak memory, then a second start."""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import trodden
from benchmarks.figures import record

FILES, FIXES_PER_FILE = 2500, 4000


def write_ride(path, day):
    """A wandering drive with a fix each second, as GPX."""
    rng = np.random.default_rng(day)
    heading = np.cumsum(rng.normal(0, 0.03, FIXES_PER_FILE))
    lat, lon = 41 + np.cumsum(np.cos(heading)) / 9e3, -8 + np.cumsum(np.sin(heading)) / 7e3
    times = np.datetime64("2016-01-01T08:00:00") + day * 126_000 + np.arange(FIXES_PER_FILE)
    points = "".join(
        f'<trkpt lat="{north:.6f}" lon="{east:.6f}"><ele>80</ele><time>{at}Z</time></trkpt>\n'
        for north, east, at in zip(lat.tolist(), lon.tolist(), times.astype(str), strict=True)
    )
    path.write_text(f"<gpx><trk><trkseg>{points}</trkseg></trk></gpx>")


def survey(folder):
    cost = trodden("tracks", folder / "rides", "--json", "--cache", folder / "cache")
    return json.loads(cost.printed), cost.wall_s, cost.peak_gb


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "rides").mkdir()
        for day in range(FILES):
            write_ride(folder / "rides" / f"{day}.gpx", day)
        first, first_s, first_gb = survey(folder)
        write_ride(folder / "rides" / "new.gpx", FILES)
        second, second_s, second_gb = survey(folder)
    assert (first["fixes_read"], second["fixes_read"] - FIXES_PER_FILE) == (
        FILES * FIXES_PER_FILE,
    ) * 2
    record(
        "ten_years_of_logs",
        max(first_gb, second_gb),
        f"Peak GB of `trodden tracks --cache` on {first['fixes_read']:,} generated fixes in "
        f"{FILES} GPX files, which gave {first['trips']:,} trips. The first start took "
        f"{first_s:.0f} s, and a second with one new file {second_s:.0f} s.",
    )


if __name__ == "__main__":
    main()
