import json
import shlex
import time
from pathlib import Path

import osmium
import pytest
import typer
from typer.testing import CliRunner

from support.overpass_server import error_page, overpass_server
from trodden.errors import InputError
from trodden.maps import open_map
from trodden.roads.osm import overpass
from trodden_cli.main import app
from trodden_cli.routing.map_fetch import fetch

BOX = "-30.1,-51.3,-30,-51.2"
NODES = {1: (-30.05, -51.25), 2: (-30.05, -51.24), 3: (-30.04, -51.24), 4: (-29.9, -51.24)}
NODES |= {5: (-30.06, -51.26), 6: (-30.07, -51.26), 7: (-16.8, 179.97), 8: (-16.8, 179.98)}
NODES |= {9: (-16.8, -179.98), 10: (-16.8, -179.97)}
WAYS = {
    21: (1, 2, "highway", "primary"),
    22: (2, 3, "highway", "primary"),
    23: (3, 4, "route", "ferry"),
    24: (5, 6, "barrier", "wall"),
    25: (7, 8, "highway", "primary"),
    26: (9, 10, "highway", "primary"),
}
RELATIONS = {31: (21, "restriction"), 32: (21, "restriction:hgv"), 33: (21, "route")}
RELATIONS |= {34: (25, "restriction")}
SIGNAL = '<tag k="highway" v="traffic_signals"/>'
WORLD = "".join(
    [
        "<osm>",
        *(
            f'<node id="{node}" lat="{lat}" lon="{lon}">{SIGNAL * (node == 2)}</node>'
            for node, (lat, lon) in NODES.items()
        ),
        *(
            f'<way id="{way}"><nd ref="{one}"/><nd ref="{other}"/><tag k="{k}" v="{v}"/></way>'
            for way, (one, other, k, v) in WAYS.items()
        ),
        *(
            f'<relation id="{relation}"><member type="way" ref="{way}" role="from"/>'
            f'<tag k="type" v="{kind}"/></relation>'
            for relation, (way, kind) in RELATIONS.items()
        ),
        "</osm>",
    ]
)
REMARK = b'<remark> runtime error: Query timed out in "print" at line 1. </remark></osm>'


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    with overpass_server(WORLD) as running:
        yield running


@pytest.fixture
def run(server):
    """Always names a server, so that no test can reach the default one."""
    command = typer.Typer()
    command.command()(fetch)

    def run_fetch(*words, box=BOX, out="map.osm.pbf", url=server.url):
        given = ["--bbox", box, "--out", out, *words, "--server", url]
        return CliRunner().invoke(command, given, catch_exceptions=False)

    return run_fetch


def contents(path):
    return {element.id: dict(element.tags) for element in osmium.FileProcessor(path)}


@pytest.mark.parametrize(
    ("suffix", "magic"),
    [(".osm.pbf", b"\0\0\0"), (".osm", b"<?xml"), (".osm.gz", b"\x1f\x8b"), (".osm.bz2", b"BZh")],
)
def test_the_roads_in_a_box_become_a_map(run, suffix, magic):
    out = Path(f"new/map{suffix}")
    result = run("--json", out=str(out))
    assert "Asking 127.0.0.1" in result.stderr
    assert json.loads(result.stdout) == {
        "map": str(out),
        "host": "127.0.0.1",
        "bbox": {"south": -30.1, "west": -51.3, "north": -30, "east": -51.2},
        "nodes": 4,
        "ways": 3,
        "restrictions": 2,
    }
    assert list(out.parent.iterdir()) == [out]
    assert out.read_bytes().startswith(magic)
    assert list(contents(out)) == [1, 2, 3, 4, 21, 22, 23, 31, 32]
    assert contents(out)[2] == {"highway": "traffic_signals"}
    assert len(open_map(out).roads.segments.point) >= 3


def test_a_box_may_cross_the_180th_meridian(run):
    assert "OpenStreetMap contributors" in run(box="-16.9,179.9,-16.7,-179.9").stdout
    assert list(contents("map.osm.pbf")) == [7, 8, 9, 10, 25, 26, 34]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"box": "1,2,3"}, "is not a box"),
        ({"box": "nan,2,3,4"}, "not on the Earth"),
        ({"box": "139.6,35.6,139.8,35.7"}, "latitude first"),
        ({"box": "-30,-51.3,-30.1,-51.2"}, "south less than north"),
        ({"box": "1,2,1.1,2"}, "has no area"),
        ({"box": "-30.1,-51.2,-30,-51.3"}, "West and east look swapped"),
        ({"box": "0,0,1,1"}, "12,364 square km, and the limit is 2,500.*regional extract"),
        ({"out": "map.json"}, "names no map format"),
        ({"out": "/dev/null/map.osm"}, "cannot be written"),
        ({"url": "127.0.0.1/api"}, "not an http or https address"),
    ],
)
def test_wrong_options_are_refused_before_asking(run, server, given, message):
    with pytest.raises(InputError, match=message):
        run(**given)
    assert server.requests == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda to, _: to.send(error_page("&quot;x&quot;\x1b"), 400), 'query .HTTP 400: "x"\\)'),
        (lambda to, _: to.send(error_page("rate_limited"), 429), "too many requests.*Wait"),
        (lambda to, _: to.send(b"", 504), "too busy"),
        (lambda to, _: to.send(b"", 404), "HTTP 404.*/api/interpreter"),
        (lambda to, _: to.send(b"", 307, Location="/other"), "/other, which is not followed"),
        (lambda to, body: to.send(body, missing_bytes=40), "cut off"),
        (lambda to, body: to.send(body[:-7]), "cut off"),
        (lambda to, body: to.send(body.replace(b"</osm>", REMARK)), "finish .*Query timed out"),
        (lambda to, _: to.send(b"<html>Sign in</html>"), "did not reply with OpenStreetMap"),
        (lambda to, _: to.send(b'<!DOCTYPE osm [<!ENTITY e "e">]><osm/>'), "did not reply with"),
        (lambda to, body: to.send(body.replace(b"-30.05", b"south")), "cannot be saved as a map"),
        (lambda to, body: to.send(body + b" " * 20_000), "is over"),
        (lambda *_: time.sleep(1.5), "was silent"),
    ],
)
def test_a_failed_reply_is_explained_and_leaves_nothing(run, server, monkeypatch, answer, message):
    monkeypatch.setattr(overpass, "MOST_BYTES", 20_000)
    if message == "was silent":
        monkeypatch.setattr(overpass, "SILENCE_SECONDS", 0.5)
    server.answer = answer
    with pytest.raises(InputError, match=message):
        run()
    assert server.requests == ["/api/interpreter"]
    assert list(Path().iterdir()) == []


def test_an_empty_area_and_a_stopped_server_are_explained(run, server):
    with pytest.raises(InputError, match="has no road in the box"):
        run(box="-51.3,-30.1,-51.2,-30")
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="cannot be reached"):
        run()
    assert list(Path().iterdir()) == []


def test_no_file_is_overwritten_even_if_it_appears_meanwhile(run, server):
    server.answer = lambda to, body: (Path("map.osm.pbf").write_text("mine"), to.send(body))
    for _ in "meanwhile", "before":
        with pytest.raises(InputError, match="already exists"):
            run()
    assert [file.read_text() for file in Path().iterdir()] == ["mine"]
    assert len(server.requests) == 1


def test_tracks_gives_the_command_that_fetches_their_map(run, town_file):
    rows = [f"-30.05,{-51.25 + step / 4000},{1.7e9 + 2 * step:.0f}\n" for step in range(41)]
    Path("drive.csv").write_text("lat,lon,time\n" + "".join(rows))

    def tracks(*words):
        return CliRunner().invoke(app, ["tracks", "drive.csv", *words], catch_exceptions=False)

    command = json.loads(tracks("--json").stdout)["fetch_command"]
    assert command == "trodden map fetch --bbox -30.1,-51.3,-29.95,-51.15 --out map.osm.pbf"
    advice = f"tells overpass-api.de that area:\n  {command}"
    assert advice in tracks().stdout
    with pytest.raises(InputError, match=advice):
        tracks("--map", str(town_file))
    run(*shlex.split(command)[3:])
    found = json.loads(tracks("--map", "map.osm.pbf", "--out", "trips.html", "--json").stdout)
    assert (found["trips"], found["fetch_command"]) == (1, None)
