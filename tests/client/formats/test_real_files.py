"""Files from real devices and apps, against each format's reference library."""

import json
from datetime import UTC

import gpxpy
import numpy as np
import pandas as pd
from fastkml import KML, gx
from fastkml.utils import find_all
from garmin_fit_sdk import Decoder, Stream
from tcxreader import TCXReader

from client.formats.track_samples import fixes_of
from trodden_client.tracks.recording import ReadOutcome
from trodden_client.tracks.sources import read_recordings, track_files

WITH_NO_TRACK = {
    "route.gpx": "a planned route",
    "unicode_with_bom.gpx": "waypoints",
    "sample-activity-indoor-trainer.fit": "no positions",
}


def by_gpxpy(file):
    points = gpxpy.parse(file.read_text("utf-8-sig")).walk(only_points=True)
    return [(point.latitude, point.longitude, point.time) for point in points]


def by_garmin(file):
    messages, errors = Decoder(Stream.from_byte_array(bytearray(file.read_bytes()))).read()
    assert not errors
    return [
        (each["position_lat"] * 180 / 2**31, each["position_long"] * 180 / 2**31, each["timestamp"])
        for each in messages["record_mesgs"]
        if "position_lat" in each
    ]


def by_tcxreader(file):
    points = TCXReader().read(str(file)).trackpoints
    return [(point.latitude, point.longitude, point.time) for point in points]


def by_fastkml(file):
    tracks = find_all(KML.parse(file, strict=False), of_type=gx.Track)
    items = [item for track in tracks for item in track.track_items]
    return [(item.coord.y, item.coord.x, item.when.dt) for item in items]


def by_the_fit_file_it_was_made_from(file):
    return by_garmin(file.with_name(file.name.replace("-records.csv", ".fit")))


REFERENCES = {
    ".gpx": by_gpxpy,
    ".fit": by_garmin,
    ".tcx": by_tcxreader,
    ".kml": by_fastkml,
    ".csv": by_the_fit_file_it_was_made_from,
}


def seconds(time):
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else np.nan


def test_real_files_give_the_fixes_that_the_reference_libraries_give(shared):
    files = track_files(shared / "data/track-files")
    assert len(files) >= 18
    for file in files:
        (recording,) = read_recordings(file)
        expected = [(lat, lon, seconds(time)) for lat, lon, time in REFERENCES[file.suffix](file)]
        if expected:
            found = np.transpose(fixes_of(recording)[:3])
            np.testing.assert_allclose(found, expected, rtol=1e-14, err_msg=file.name)
        else:
            assert recording.outcome == ReadOutcome.NO_TRACK
            assert WITH_NO_TRACK[file.name] in recording.note


def test_the_porto_taxis_as_published_need_no_option(shared):
    file = shared / "data/porto/as-published.csv"
    (recording,) = read_recordings(file, needs_users=True)
    taxis = pd.read_csv(file).groupby("TAXI_ID")
    assert len(recording.users) == len(taxis)
    for taxi, trips in taxis:
        expected = [
            (lat, lon, trip.TIMESTAMP + 15 * step)
            for trip in trips.itertuples()
            for step, (lon, lat) in enumerate(json.loads(trip.POLYLINE))
        ]
        assert list(zip(*recording.users[str(taxi)][:3], strict=True)) == expected


def test_a_san_francisco_log_as_published_needs_only_its_columns(shared):
    file = shared / "data/san-francisco/raw/1.txt.gz"
    (recording,) = read_recordings(file, columns=["lat", "lon", "occupied", "time"])
    np.testing.assert_equal(np.transpose(fixes_of(recording)[:3]), np.loadtxt(file)[:, [0, 1, 3]])
