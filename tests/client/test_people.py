import zipfile

import numpy as np
import pandas as pd
import pytest

from trodden.errors import InputError
from trodden_client.tracks import people
from trodden_client.tracks.people import collect, read_people
from trodden_client.tracks.recording import ReadOutcome

TABLE = "user,lat,lon\nana,41.15,-8.61\nana,41.16,-8.62\n"
POINTS = '<trkpt lat="41.15" lon="-8.61"/><trkpt lat="41.16" lon="-8.62"/>'
GPX = f"<gpx><trk><trkseg>{POINTS}</trkseg></trk></gpx>"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def counts(found):
    return [len(fixes.lat) for fixes in found.values()]


def test_one_person_in_two_files_is_one_person_with_two_tracks(tmp_path):
    frame = pd.DataFrame({"user": [7.0, 8.0], "trip": [0, 0], "lat": [1.0, 2.0], "lon": [3.0, 4.0]})
    frame.to_parquet(tmp_path / "a.parquet")
    found = read_people(write(tmp_path, {"b.csv": "user,trip,lat,lon,accuracy\n7,0,5,6,12\n"}))
    assert list(found) == list(read_people(frame)) == ["7", "8"]
    np.testing.assert_equal((found["7"].lat, found["7"].accuracy_m), ([1, 5], [np.nan, 12]))
    assert len(set(found["7"].track)) == 2


@pytest.mark.parametrize(
    ("person_per", "fixes"), [("file", [2, 2, 2]), ("folder", [4, 2]), ("all", [6])]
)
def test_person_per_says_who_is_who_in_a_folder_or_an_archive(tmp_path, person_per, fixes):
    names = "a/2023/ride.gpx", "a/2024/ride.GPX", "b/ride.gpx", "b/.hidden.gpx", "b/notes.md"
    assert (
        counts(read_people(write(tmp_path / "all", dict.fromkeys(names, GPX)), person_per)) == fixes
    )
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in names:
            archive.writestr(name, GPX)
    assert counts(read_people(tmp_path / "all.zip", person_per)) == fixes


@pytest.mark.parametrize("person_per", ["file", "folder"])
def test_each_export_in_a_folder_is_one_person(tmp_path, person_per):
    for owner in ("ana", "rui"):
        with zipfile.ZipFile(tmp_path / f"{owner}.zip", "w") as archive:
            archive.writestr("activities/1.gpx", GPX)
            archive.writestr("more/2.gpx", GPX)
    assert counts(read_people(tmp_path, person_per)) == [4, 4]


@pytest.mark.parametrize(
    ("files", "person_per", "message"),
    [
        ({"a.gpx": GPX}, None, "a.gpx does not say whose.*--person-per"),
        (
            {"a.csv": TABLE.replace("ana", "Ana", 1)},
            None,
            "'ana', who may or may not be user 'Ana'",
        ),
        ({"a.csv": TABLE.replace("ana", "ana.", 1)}, None, "may or may not be"),
        ({"a.json": "{}"}, "all", "a.json"),
        ({"a.csv": TABLE, "b.csv": TABLE}, "file", "'ana', whom --person-per would split"),
        ({"a.csv": TABLE, "b.csv": TABLE + "rui,north,1"}, None, "b.csv, row 4"),
        ({"a.csv": "user,lat,lon\n"}, None, "a.csv|no track files with fixes"),
        ({"a.gpx": "<gpx", "b.gpx": ""}, "all", "a.gpx.* 1 more files"),
    ],
)
def test_what_would_blur_the_unit_of_privacy_or_leaves_nothing_is_refused(
    tmp_path, files, person_per, message
):
    with pytest.raises(InputError, match=message):
        read_people(write(tmp_path, files), person_per)


def test_person_per_may_join_named_users(tmp_path):
    write(tmp_path, {"a.csv": TABLE, "b.csv": TABLE.replace("ana", "rui", 1)})
    assert [len(set(each.track)) for each in read_people(tmp_path, "all").values()] == [3]


def test_a_bad_file_is_noted_and_its_owner_is_still_a_person(tmp_path, caplog):
    write(tmp_path, {"a.gpx": GPX, "b.gpx": GPX[:40], "c.gpx": '<gpx><wpt lat="1" lon="1"/></gpx>'})
    assert counts(read_people(tmp_path, "file")) == [2, 0, 0]
    assert "b.gpx" in caplog.text
    assert collect(tmp_path, "file").files == {
        ReadOutcome.READ: 1,
        ReadOutcome.UNREADABLE: 1,
        ReadOutcome.NO_TRACK: 1,
    }


def test_a_second_start_reads_only_what_changed(tmp_path, monkeypatch):
    tracks, cache = (
        write(tmp_path / "tracks", {"a.gpx": GPX, "b.csv": TABLE + "rui,1,2", "c.gpx": "<"}),
        tmp_path,
    )
    parsed, read = [], people.read_recordings
    monkeypatch.setattr(
        people, "read_recordings", lambda file, **how: parsed.append(file.name) or read(file, **how)
    )

    def parses():
        parsed.clear()
        cached = collect(tracks, otherwise="file", cache=cache)
        names = list(parsed)
        np.testing.assert_equal(vars(cached), vars(collect(tracks, otherwise="file")))
        return names

    assert parses() == ["a.gpx", "b.csv", "c.gpx"]
    assert parses() == []
    write(tracks, {"a.gpx": GPX.replace("41.15", "41.17"), "d.gpx": GPX})
    (tracks / "c.gpx").unlink()
    assert parses() == ["a.gpx", "d.gpx"]
    entries = list(cache.glob("*.npz"))
    assert [entry.stat().st_mode & 0o777 for entry in entries] == [0o600] * 3
    entries[0].write_bytes(b"damaged")
    assert len(parses()) == 1


def test_a_file_that_exhausts_memory_costs_only_itself(tmp_path, monkeypatch):
    read = people.read_recordings

    def failing(file, **options):
        if file.name == "huge.gpx":
            raise MemoryError
        return read(file, **options)

    monkeypatch.setattr(people, "read_recordings", failing)
    found = collect(write(tmp_path, {"huge.gpx": GPX, "ride.gpx": GPX}), "all")
    assert counts(found.people) == [2]
    assert "huge.gpx cannot be read (MemoryError)" in found.notes[0]
