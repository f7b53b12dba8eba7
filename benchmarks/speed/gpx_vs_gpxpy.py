"""Time reading a short and a very long GPX track, against gpxpy."""

import tempfile
import timeit
from datetime import UTC, datetime
from pathlib import Path

import gpxpy
import numpy as np

from benchmarks.figures import record
from trodden_client.tracks.sources import read_recordings

# Points in the file, and how often it is read.
SIZES = {300: 30, 100_000: 3}


def write_track(path, count):
    places = np.random.default_rng(0).normal(0, 5e-5, (count, 2)).cumsum(axis=0) + 41
    points = "".join(
        f'<trkpt lat="{lat:.7f}" lon="{lon:.7f}"><ele>80.0</ele><time>'
        f"{datetime.fromtimestamp(1_711_353_600 + second, UTC):%Y-%m-%dT%H:%M:%SZ}</time></trkpt>\n"
        for second, (lat, lon) in enumerate(places)
    )
    path.write_text(
        '<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">'
        f"<trk><trkseg>{points}</trkseg></trk></gpx>"
    )


def ours(path):
    (recording,) = read_recordings(path)
    return recording.users[None]


def theirs(path):
    return gpxpy.parse(path.read_text())


def speed_up(path, repeats):
    expected = [
        (point.latitude, point.longitude, point.time.timestamp())
        for point in theirs(path).walk(only_points=True)
    ]
    np.testing.assert_array_equal(np.transpose(ours(path)[:3]), expected)
    # In turns, so that a busy moment of the machine falls on both.
    seconds = [
        [timeit.timeit(lambda read=read: read(path), number=1) for read in (theirs, ours)]
        for _ in range(repeats)
    ]
    their_s, our_s = np.min(seconds, axis=0)
    print(f"{len(expected):,} points: gpxpy {their_s * 1e3:.1f} ms, Trodden {our_s * 1e3:.1f} ms")
    return their_s / our_s


def main():
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for count, repeats in SIZES.items():
            write_track(path := Path(folder, f"{count}.gpx"), count)
            ratios.append(speed_up(path, repeats))
    record(
        "gpx_vs_gpxpy",
        min(ratios),
        f"gpxpy {gpxpy.__version__}'s time over ours to read one GPX file, with equal places and "
        f"times; the worse of {' and '.join(f'{count:,}' for count in SIZES)} points",
    )


if __name__ == "__main__":
    main()
