"""A stand-in Overpass API on loopback, which runs a small part of Overpass QL on an OSM document.

It knows settings, unions, named sets, tag and box filters, the `w` and `bw` recursions and `out`.
Anything else is a parse error with status 400, as it is on a real server.
"""

import gzip
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs
from xml.etree import ElementTree

import shapely

KINDS = {"node": "node", "way": "way", "rel": "relation", "relation": "relation"}
NUMBER = r"(-?\d+(?:\.\d+)?)"


def error_page(text):
    return f'<html><p><strong style="color:#FF0000">Error</strong>: {text} </p></html>'.encode()


class Query:
    def __init__(self, world, text):
        self.elements = {(each.tag, each.get("id")): each for each in ElementTree.fromstring(world)}
        self.text, self.sets, self.printed = text, {"_": set()}, []
        self.take(r"(\[(out:xml|timeout:\d+|maxsize:\d+)\])+;")
        while self.text.strip():
            self.statement()

    def take(self, pattern):
        if found := re.match(rf"\s*{pattern}", self.text):
            self.text = self.text[found.end() :]
        return found

    def statement(self):
        if self.take(r"out( body)?;"):
            order = sorted(self.sets["_"], key=lambda key: ("nwr".index(key[0][0]), int(key[1])))
            self.printed += [self.elements[key] for key in order]
            return set()
        if self.take(r"\("):
            result = set()
            while not self.take(r"\)"):
                result |= self.statement()
        elif found := self.take(r"\.(\w+)"):
            result = self.sets[found[1]]
        elif found := self.take(r"(node|way|relation|rel)\b"):
            result = {key for key in self.elements if key[0] == KINDS[found[1]]}
            while test := self.next_filter():
                result = set(filter(test, result))
        else:
            raise ValueError(f"parse error at {self.text[:20]}")
        if not (found := self.take(r"(?:->\.(\w+))?;")):
            raise ValueError(f"parse error at {self.text[:20]}")
        self.sets[found[1] or "_"] = result
        return result

    def next_filter(self):
        if found := self.take(r'\["([^"]+)"(?:([=~])"([^"]*)")?\]'):
            pattern = {None: "", "=": f"^{re.escape(found[3] or '')}$", "~": found[3]}[found[2]]
            return lambda key: any(
                tag.get("k") == found[1] and re.search(pattern, tag.get("v"))
                for tag in self.elements[key].iter("tag")
            )
        if found := self.take(rf"\({','.join([NUMBER] * 4)}\)"):
            south, west, north, east = map(float, found.groups())
            if not (-90 <= south <= north <= 90 and -180 <= west <= east <= 180):
                raise ValueError("static error: the bounding box is out of order")
            return lambda key: shapely.box(west, south, east, north).intersects(self.line(key))
        if found := self.take(r"\((w|bw)(?:\.(\w+))?\)"):
            ways = {key for key in self.sets[found[2] or "_"] if key[0] == "way"}
            if found[1] == "w":
                return lambda key: any(key in self.members(way) for way in ways)
            return lambda key: ways.intersection(self.members(key))
        return None

    def members(self, key):
        return [
            (each.get("type", "node"), each.get("ref"))
            for each in self.elements[key]
            if each.get("ref")
        ]

    def line(self, key):
        nodes = [self.elements[node] for node in self.members(key)]
        return shapely.LineString([(float(n.get("lon")), float(n.get("lat"))) for n in nodes])

    def reply(self):
        return (
            b'<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6" generator="stand-in">\n'
            b'<note>Made up for tests.</note>\n<meta osm_base="2020-01-01T00:00:00Z"/>\n'
            + b"".join(map(ElementTree.tostring, self.printed))
            + b"</osm>\n"
        )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.server.requests.append(self.path)
        try:
            body = Query(self.server.world, form["data"][0]).reply()
        except ValueError as error:
            self.send(error_page(error), 400)
            return
        with suppress(ConnectionError):
            self.server.answer(self, body)

    def send(self, body, status=200, *, missing_bytes=0, **headers):
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            body, headers = gzip.compress(body), headers | {"Content-Encoding": "gzip"}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) - missing_bytes])

    def log_message(self, *_):
        """Keeps the test's stderr for the command."""


@contextmanager
def overpass_server(world):
    """Set `answer(handler, body)` to make it misbehave."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.world, server.requests, server.answer = world, [], Handler.send
        server.url = f"http://127.0.0.1:{server.server_port}/api/interpreter"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
