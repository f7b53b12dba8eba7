"""The service's HTTP side. No coordinate is logged or kept."""

import ipaddress
import logging
import re
from collections.abc import Sequence
from functools import cached_property

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from trodden.errors import InputError
from trodden.io.serving import UNCACHED, Sites, listen, serve_privately
from trodden.run import Run
from trodden_server.service.page import service_page
from trodden_server.service.query import RefusalError
from trodden_server.service.requests import Requests

_log = logging.getLogger(__name__)
_JSON, _HTML = b"application/json; charset=utf-8", b"text/html; charset=utf-8"


class RouteService:
    """It listens once it is made, and answers while `run` lasts.

    A model that is not private shows where people went. So a page may read the answers only if it
    is on this machine or among `origins`, and on loopback a browser must use a local name.
    """

    def __init__(
        self, run: Run, host: str = "127.0.0.1", port: int = 5000, origins: Sequence[str] = ()
    ) -> None:
        for origin in origins:
            if not re.fullmatch(r"\*|https?://[^/\s]+/?", origin, re.IGNORECASE):
                raise InputError(f"{origin!r} is not a site. Write it like https://example.org.")
        self._run = run
        self._sites = Sites(frozenset(origin.lower().rstrip("/").encode() for origin in origins))
        self._listener = listen(host, port, "Give another --port or --host.")
        address, port = self._listener.getsockname()[:2]
        self.is_local = ipaddress.ip_address(address).is_loopback
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._requests = Requests(run)
        self._requests.warm_up()

    def run(self) -> None:
        """Until Ctrl-C."""
        serve_privately(self, self._listener)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(scope["headers"])
        status, kind, body = self._respond(scope, given)
        headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body)), *UNCACHED]
        if (origin := given.get(b"origin")) and self._sites.has_origin(origin):
            headers.append((b"access-control-allow-origin", origin))
            headers.append((b"access-control-allow-headers", b"X-Requested-With, Content-Type"))
        if status == 405 or _has_body(given):
            headers += [(b"allow", b"GET, HEAD, OPTIONS"), (b"connection", b"close")]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _respond(self, scope: Scope, given: dict[bytes, bytes]) -> tuple[int, bytes, bytes]:
        if self.is_local and not self._sites.has_host(given):
            return _refusal(403, "InvalidUrl", "Use the name localhost, or give --allow-origin.")
        if scope["method"] == "OPTIONS":
            return 200, _JSON, b""
        if scope["method"] not in ("GET", "HEAD"):
            return _refusal(405, "InvalidUrl", "Only GET is served.")
        try:
            if scope["path"] == "/":
                return 200, _HTML, self._page
            return 200, _JSON, to_json(self._requests.answer(scope["path"], scope["query_string"]))
        except RefusalError as refusal:
            return _refusal(400, refusal.code, str(refusal))
        except InputError as error:
            return _refusal(400, "InvalidValue", str(error))
        except Exception as error:
            _log.error("A request failed with %s.", type(error).__name__)
            return _refusal(500, "InternalError", "The request failed.")

    @cached_property
    def _page(self) -> bytes:
        return service_page(self._run).encode()


def _has_body(headers: dict[bytes, bytes]) -> bool:
    """No body is ever read: the connection is closed on it."""
    return b"transfer-encoding" in headers or headers.get(b"content-length", b"0") != b"0"


def _refusal(status: int, code: str, message: str) -> tuple[int, bytes, bytes]:
    return status, _JSON, to_json({"code": code, "message": message})
