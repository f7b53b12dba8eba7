"""The tutorial's commands, in order, on one simulated cyclist's GPX files."""

import json
import re
import shlex
import sys
from pathlib import Path

import gpxpy.gpx
import httpx
import pytest

from support.overpass_server import overpass_server
from support.route_service import route_path, serving
from trodden.maps import open_map
from trodden.run import Run
from trodden_cli.main import main
from trodden_sim import Travellers, simulate_tracks, write_town

TUTORIAL = Path(__file__).resolve().parents[2] / "docs" / "tutorial.md"


def write_rides(town):
    cyclist = Travellers(people=1, trips=60, preferences={"edge.cobbles": 1.0, "edge.lit": -0.5})
    for number, ride in simulate_tracks(open_map(town, "bike"), cyclist).groupby("trip"):
        points = [gpxpy.gpx.GPXTrackPoint(f.lat, f.lon, time=f.time) for f in ride.itertuples()]
        gpx = gpxpy.gpx.GPX()
        gpx.tracks.append(track := gpxpy.gpx.GPXTrack())
        track.segments.append(gpxpy.gpx.GPXTrackSegment(points))
        (folder := Path("rides" if number < 40 else "new-rides")).mkdir(exist_ok=True)
        (folder / f"{number}.gpx").write_text(gpx.to_xml())


def test_the_tutorial_leads_from_gpx_files_to_a_route(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    write_rides(town := write_town("world.osm", blocks=14))
    printed = ""
    with overpass_server(town.read_text()) as server:
        for command in re.findall("```sh\n(.*?)\n```", TUTORIAL.read_text()):
            if "SOUTH" in command:
                advised = re.search("trodden map fetch .*", printed)[0]
                assert re.sub(r"[-\d.,]{9,}", "SOUTH,WEST,NORTH,EAST", advised) == command
                command = f"{advised} --server {server.url}"
            for place in ("45.002,-29.998", "45.016,-29.978"):
                command = command.replace("LAT,LON", place, 1)
            words = shlex.split(command)
            if words[1] == "serve":
                with serving(*words[2:]) as service:
                    path = route_path([(-29.998, 45.002), (-29.978, 45.016)])
                    served = httpx.get(service.url + path, timeout=120).json()["routes"][0]
                continue
            monkeypatch.setattr(sys, "argv", words)
            with pytest.raises(SystemExit, match=r"^0$"):
                main()
            printed += capfd.readouterr().out

    route = gpxpy.parse(Path("route.gpx").read_text())
    assert route.tracks[0].length_2d() == pytest.approx(served["distance"], rel=0.005)
    assert "NOT PRIVATE" in route.description
    assert "the fastest route" in printed
    assert float(re.search(r"Gain on the[a-z ]+(\S+)", printed)[1]) > 0.05
    assert {road.name: road.factor for road in Run.open("run").preferences.roads}["cobbles"] > 1.2
    assert "NOT PRIVATE" in Path("run/report.html").read_text()
    for page in map(Path, ("trips.html", "new-rides.html")):
        assert page.stat().st_mode & 0o777 == 0o600
        assert len(json.loads(re.search('id="trips">(.*?)</script>', page.read_text())[1])) > 15
