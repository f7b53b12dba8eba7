"""The service's HTTP side. No coordinate is logged or kept."""

import ipaddress
import logging
import re
from collections.abc import Sequence
from functools import cached_property

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from trodden.errors import InputError
from trodden.run import Run
from trodden.serving import listen, quiet_server
from trodden_server.service.page import service_page
from trodden_server.service.query import RefusalError
from trodden_server.service.requests import Requests

_log = logging.getLogger(__name__)
_THIS_MACHINE = r"(?:(?:[\w-]+\.)*localhost|127(?:\.[0-9]{1,3}){3}|\[::1\])(?::[0-9]+)?"
_LOCAL_HOST = re.compile(_THIS_MACHINE.encode())
_LOCAL_ORIGIN = re.compile(f"https?://{_THIS_MACHINE}".encode())
_JSON, _HTML = b"application/json; charset=utf-8", b"text/html; charset=utf-8"
_ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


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
        self._run, self._origins = run, {origin.lower().rstrip("/").encode() for origin in origins}
        self._listener = listen(host, port, "Give another --port or --host.")
        address, port = self._listener.getsockname()[:2]
        self.is_local = ipaddress.ip_address(address).is_loopback
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._requests = Requests(run)
        self._requests.warm_up()

    def run(self) -> None:
        """Until Ctrl-C."""
        # uvicorn would log the traceback of a failure, which can hold a request.
        quiet_server(self, log_level=logging.CRITICAL, interface="asgi3").run([self._listener])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(scope["headers"])
        status, kind, body = self._respond(scope, given)
        headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body)), *_ALWAYS]
        if (origin := given.get(b"origin")) and self._allows(origin):
            headers.append((b"access-control-allow-origin", origin))
            headers.append((b"access-control-allow-headers", b"X-Requested-With, Content-Type"))
        if status == 405 or _has_body(given):
            headers += [(b"allow", b"GET, HEAD, OPTIONS"), (b"connection", b"close")]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _allows(self, origin: bytes) -> bool:
        return bool({origin, b"*"} & self._origins or _LOCAL_ORIGIN.fullmatch(origin))

    def _respond(self, scope: Scope, given: dict[bytes, bytes]) -> tuple[int, bytes, bytes]:
        # Another site can point its own name at this machine, and so pass for a local page.
        host = given.get(b"host", b"localhost").lower()
        is_named = any(self._allows(scheme + host) for scheme in (b"http://", b"https://"))
        if self.is_local and not is_named:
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
