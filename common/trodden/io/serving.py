"""An HTTP server that logs no request and bounds the size and time of each, and who may ask it."""

import asyncio
import logging
import re
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from trodden.errors import InputError

# Of a request's address and headers together, in bytes.
LARGEST_HEAD = 60_000
# A connection is closed if a request takes longer to arrive: first its head, and then its body.
HEAD_WITHIN_S, BODY_WITHIN_S = 10.0, 60.0
_REFUSAL = f'{{"code":"TooBig","message":"A request may have {LARGEST_HEAD} bytes at most."}}'
_TOO_LARGE = (
    "HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\n"
    f"content-length: {len(_REFUSAL)}\r\n\r\n{_REFUSAL}"
).encode()

_THIS_MACHINE = r"(?:(?:[\w-]+\.)*localhost|127(?:\.[0-9]{1,3}){3}|\[::1\])(?::[0-9]+)?"
_LOCAL_ORIGIN = re.compile(f"https?://{_THIS_MACHINE}".encode())
UNCACHED = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


@dataclass(frozen=True)
class Sites:
    """The sites that a server on loopback trusts: those on this machine, and some `others`."""

    others: frozenset[bytes] = frozenset()  # Origins in lower case, or * for all

    def has_origin(self, origin: bytes) -> bool:
        return bool({origin, b"*"} & self.others or _LOCAL_ORIGIN.fullmatch(origin))

    def has_host(self, headers: Mapping[bytes, bytes]) -> bool:
        """Another site can point its own name at this machine, and so pass for a local page."""
        host = headers.get(b"host", b"localhost").lower()
        return any(self.has_origin(scheme + host) for scheme in (b"http://", b"https://"))


class _BoundedProtocol(HttpToolsProtocol):
    """uvicorn's own would keep a request line or a header of any length, for ever."""

    _head_size: int | None = 0  # None while a body comes
    _deadline: asyncio.TimerHandle | None = None
    _is_between_requests = True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_in(HEAD_WITHIN_S)

    def connection_lost(self, exc: Exception | None) -> None:
        self._close_in(None)
        super().connection_lost(exc)

    def _close_in(self, seconds: float | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(seconds, self.transport.close) if seconds else None

    def data_received(self, data: bytes) -> None:
        while self._head_size is not None and self._head_size + len(data) > LARGEST_HEAD:
            room = LARGEST_HEAD - self._head_size
            if self.transport.is_closing():
                return
            if not room:
                self.transport.write(_TOO_LARGE)
                self.transport.close()
                return
            self._feed(data[:room])
            data = data[room:]
        self._feed(data)

    def _feed(self, data: bytes) -> None:
        if self._head_size is not None:
            self._head_size += len(data)
        self._is_between_requests = False
        super().data_received(data)
        # Nearly every request comes in one piece, and needs no timer.
        if not (self._is_between_requests or self._deadline):
            self._close_in(BODY_WITHIN_S if self._head_size is None else HEAD_WITHIN_S)

    def on_message_begin(self) -> None:
        self._is_between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        # A body in chunks goes on being counted, since uvicorn keeps the headers that follow it.
        if all(name != b"transfer-encoding" for name, _ in self.headers):
            self._head_size = None
        self._close_in(None)
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_size, self._is_between_requests = 0, True
        self._close_in(None)
        super().on_message_complete()


def quiet_server(app: ASGIApp, **settings: Any) -> uvicorn.Server:
    """`settings` are further ones of `uvicorn.Config`."""
    config = uvicorn.Config(
        app,
        http=_BoundedProtocol,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=1,
        **settings,
    )
    return uvicorn.Server(config)


def serve_privately(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl-C. uvicorn would log the traceback of a failure, which can hold a request."""
    quiet_server(app, log_level=logging.CRITICAL, interface="asgi3").run([listener])


@contextmanager
def on_a_thread(
    server: uvicorn.Server, listener: socket.socket
) -> Iterator[asyncio.AbstractEventLoop]:
    """Serve for as long as the block lasts."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_until_complete, args=[server.serve([listener])])
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        yield loop
    finally:
        server.should_exit = True
        thread.join()
        loop.close()


def listen(host: str, port: int, cure: str) -> socket.socket:
    """`cure` says what to do if the address cannot be used."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise InputError(
            f"The server cannot listen on {host} port {port} ({error.strerror}). {cure}"
        ) from error
    # Accepted sockets inherit this. Without it each small reply waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
