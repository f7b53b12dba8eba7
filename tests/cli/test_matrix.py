"""`trodden matrix`"""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from trodden.run import Run

PLACES = [(45.002, -29.998), (45.012, -29.985), (45.007, -29.99), (10.0, 10.0)]


@pytest.fixture
def stops(trodden):
    names = "Depot", "=1+1", "Café, north", "Far"
    rows = [f"{name};{lat};{lon}\n" for name, (lat, lon) in zip(names, PLACES, strict=True)]
    Path("stops.csv").write_text("Monday\nName;Latitude;Longitude\n" + "".join(rows))


@pytest.mark.usefixtures("stops")
def test_csv_and_json_hold_the_planners_matrix(trodden):
    expected = Run.open("run").planner.matrix(PLACES)
    printed = trodden("matrix run --points stops.csv --json")
    found = json.loads(printed.out)
    assert found["sources"] == ["Depot", "=1+1", "Café, north", "Far"]
    cells = np.array([found["durations"], found["distances"]], float)
    np.testing.assert_allclose(cells, expected, atol=0.0501)
    assert "1 points have no route, such as Far" in printed.err
    for _ in range(2):
        assert "9 of 16 pairs" in trodden("matrix run --points stops.csv --out matrix.csv").out
    rows = [*csv.DictReader(Path("matrix.csv").read_text().splitlines())]
    assert [row["to"] for row in rows[:4]] == ["Depot", "'=1+1", "Café, north", "Far"]
    np.testing.assert_equal([float(row["distance_m"] or "nan") for row in rows], cells[1].ravel())
    assert "overwrite an input" in trodden("matrix run --points stops.csv --out stops.csv", 2).err


@pytest.mark.usefixtures("stops")
def test_a_matrix_and_a_route_agree_under_a_closure(trodden):
    def figures(options):
        table = json.loads(trodden(f"matrix run --points stops.csv --json {options}").out)
        ends = "--from {},{} --to {},{}".format(*PLACES[0], *PLACES[1])
        route = json.loads(trodden(f"route run {ends} --json {options}").out)["features"][0]
        assert table["durations"][0][1] == route["properties"]["duration_s"]
        return table["durations"][0][1], route["geometry"]["coordinates"]

    usual_s, line = figures("")
    lon, lat = line[len(line) // 2]
    Path("traffic.csv").write_text(f"lat,lon,radius_m,until\n{lat},{lon},20,2090-01-01\n")
    diverted_s, line = figures("--traffic traffic.csv --exclude toll,ferry")
    assert [lon, lat] not in line
    assert diverted_s != usual_s
