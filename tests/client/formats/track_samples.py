"""The same two fixes in every format, and ways to read them."""

import io
import json
import struct
import zipfile

import numpy as np
from fitdecode.utils import compute_crc

from trodden_client.tracks.recording import ReadOutcome
from trodden_client.tracks.sources import read_recordings

START_S = 1711353600
TIMES = "2024-03-25T08:00:00Z", "2024-03-25T08:00:15Z"
LINE = [[-8.61, 41.15], [-8.62, 41.16]]
CSV = f"user,time,lat,lon\nana,{TIMES[0]},41.15,-8.61\nana,{TIMES[1]},41.16,-8.62\n"


def each_fix(template, between=""):
    pairs = zip(TIMES, LINE, strict=True)
    return between.join(template.format(time=t, lat=lat, lon=lon) for t, (lon, lat) in pairs)


def gpx(kind=""):
    points = each_fix('<trkpt lat="{lat}" lon="{lon}"><time>{time}</time></trkpt>')
    return f"<gpx><trk><type>{kind}</type><trkseg>{points}</trkseg></trk></gpx>"


def tcx(outer="Activity", sport="Running"):
    points = each_fix(
        "<Trackpoint><Time>{time}</Time><Position><LatitudeDegrees>{lat}</LatitudeDegrees>"
        "<LongitudeDegrees>{lon}</LongitudeDegrees></Position></Trackpoint>"
    )
    return (
        f'<?xml version="1.0"?><TrainingCenterDatabase><{outer} Sport="{sport}"><Track>{points}'
        f"<Trackpoint><Time>{TIMES[1]}</Time></Trackpoint></Track></{outer}>"
        "</TrainingCenterDatabase>"
    )


def kml(*placemarks):
    inner = "".join(f"<Placemark>{placemark}</Placemark>" for placemark in placemarks)
    return f'<kml xmlns:gx="http://www.google.com/kml/ext/2.2">{inner}</kml>'


KML_TRACK = "<gx:Track>{}{}</gx:Track>".format(
    each_fix("<when>{time}</when>"), each_fix("<gx:coord>{lon} {lat} 0</gx:coord>")
)


def feature(kind="LineString", coordinates=LINE, **properties):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def fit(file_type=4, sessions=((2, 0),)):
    """Type 4 is an activity. Each session is a sport and a sub-sport, and starts at a fix."""

    def message(number, *fields):
        layout = b"".join(bytes([field, 4, 0x85]) for field, _ in fields)
        values = b"".join(struct.pack("<i", value) for _, value in fields)
        return struct.pack("<BBBHB", 0x40, 0, 0, number, len(fields)) + layout + b"\0" + values

    start_s, body = START_S - 631065600, message(0, (0, file_type))
    for step, (lon, lat) in enumerate(LINE):
        place = (0, round(lat * 2**31 / 180)), (1, round(lon * 2**31 / 180))
        body += message(20, (253, start_s + 15 * step), *place, (31, 7))
    for step, (sport, sub_sport) in enumerate(sessions):
        body += message(18, (2, start_s + 15 * step), (5, sport), (6, sub_sport))
    whole = struct.pack("<BBHI4s", 12, 16, 2100, len(body), b".FIT") + body
    return whole + struct.pack("<H", compute_crc(whole))


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return packed.getvalue()


def read_all(folder, name, content, **options):
    (folder / name).write_bytes(as_bytes(content))
    return list(read_recordings(folder / name, **options))


def read(folder, name, content, **options):
    (recording,) = read_all(folder, name, content, **options)
    return recording


def fixes_of(recording, user=None):
    assert (recording.outcome, recording.note) == (ReadOutcome.READ, "")
    return recording.users[user]


def assert_is_the_sample(fixes):
    np.testing.assert_allclose(np.transpose([fixes.lon, fixes.lat]), LINE, rtol=0, atol=1e-7)
    assert fixes.time_s.tolist() == [START_S, START_S + 15]
