"""HTTP/1.1 on httptools' parser, with each request bounded in size and time.

An ASGI server takes longer over a request than a route does, and uvicorn cannot read the address of
a table of over 3,000 points.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from http import HTTPStatus
from typing import Any, NamedTuple, cast

import httptools

# With its headers and body. It is twice what a table of the most points with every option needs.
LARGEST_REQUEST = 2_000_000
# A connection is closed if a request takes longer to arrive, or a piece of a reply to be taken.
PATIENCE_S = 30.0
_STATUS = {each.value: f"HTTP/1.1 {each} {each.phrase}\r\n".encode() for each in HTTPStatus}


class Request(NamedTuple):
    method: bytes
    target: bytes
    headers: dict[bytes, bytes]  # Named in lower case
    body: bytes


class Reply(NamedTuple):
    status: int
    headers: bytes  # Whole lines
    body: bytes
    more: AsyncGenerator[bytes] | None = None  # The rest of a body of unknown length


type Later = Coroutine[Any, Any, Reply]


class Connection(asyncio.Protocol):
    """Requests are answered in order, at once if `respond` can and otherwise by a task."""

    def __init__(
        self,
        respond: Callable[[Request], Reply | Later],
        refuse: Callable[[bool], Reply],
        connections: set[Connection],
    ) -> None:
        """`refuse` is told whether the request was too large, or else malformed."""
        self._respond, self._refuse, self._connections = respond, refuse, connections
        self._parser = httptools.HttpRequestParser(self)
        self._target, self._headers, self._body = bytearray(), dict[bytes, bytes](), bytearray()
        self._waiting = deque[tuple[Request | Reply, bool]]()  # With whether it is the last
        self._task: asyncio.Task[None] | None = None
        self._can_write, self._size = asyncio.Event(), 0
        self._is_ending = self._is_refused = False
        self._can_write.set()
        self._is_stopping, self._patience_s, self._since_s = False, PATIENCE_S, time.monotonic()

    def stop(self, patience_s: float) -> None:
        """Close after the next reply, or if no request comes soon."""
        self._is_stopping, self._patience_s, self._since_s = True, patience_s, time.monotonic()

    def check_patience(self) -> None:
        """Call this now and then."""
        is_sending = self._transport.get_write_buffer_size() > 0
        waited_s = time.monotonic() - self._since_s
        if waited_s > (PATIENCE_S if is_sending else self._patience_s) and (
            is_sending or not self._task
        ):
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        self._waiting.clear()
        self._can_write.set()  # The task then sees that it is lost.
        del self._parser  # It refers back to this.

    def pause_writing(self) -> None:
        self._can_write.clear()

    def resume_writing(self) -> None:
        self._can_write.set()
        self._go_on()

    def eof_received(self) -> bool:
        """A client may stop writing and still wait for its replies."""
        self._is_ending, self._is_refused = True, False
        self._go_on()
        return True

    def data_received(self, data: bytes) -> None:
        if self._is_ending:
            return
        self._size += len(data)
        try:
            if self._size <= LARGEST_REQUEST:
                self._feed(data)
        except httptools.HttpParserError:
            self._end_with(self._refuse(self._size > LARGEST_REQUEST))
        if self._size > LARGEST_REQUEST:
            self._end_with(self._refuse(True))
        self._go_on()
        if self._waiting:
            self._transport.pause_reading()

    def _feed(self, data: bytes) -> None:
        """The parser stops at an offer to upgrade, so that request is read again without it."""
        while True:
            try:
                return self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                if self._headers.pop(b"upgrade", None) is None:
                    raise httptools.HttpParserError from None
                version = self._parser.get_http_version().encode()
                lines = [b" ".join([self._parser.get_method(), self._target, b"HTTP/" + version])]
                lines += map(b": ".join, self._headers.items())
                data = b"\r\n".join([*lines, b"", data[offer.args[0] :]])
                self._parser = httptools.HttpRequestParser(self)
                self._target.clear()

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        if (stated := int(self._headers.get(b"content-length", 0))) > LARGEST_REQUEST:
            self._size += stated
            raise OverflowError
        if b"expect" in self._headers and not (self._task or self._waiting):
            self._transport.write(_STATUS[100] + b"\r\n")

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        if (parser := self._parser).should_upgrade():
            return
        request = Request(
            parser.get_method(), bytes(self._target), self._headers, bytes(self._body)
        )
        is_kept = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        self._waiting.append((request, not is_kept))
        self._headers, self._size = {}, 0
        self._target.clear()
        self._body.clear()

    def _end_with(self, reply: Reply) -> None:
        if not self._is_ending:
            self._is_ending = self._is_refused = True
            self._waiting.append((reply, True))

    def _go_on(self) -> None:
        transport = self._transport
        while not (self._task or transport.is_closing()) and self._can_write.is_set():
            if not self._waiting:
                if self._is_ending and not self._is_refused:
                    transport.close()
                elif not transport.is_reading():
                    transport.resume_reading()
                return
            request, is_last = self._waiting.popleft()
            reply = request if isinstance(request, Reply) else self._respond(request)
            has_body = request[0] != b"HEAD"
            if isinstance(reply, Reply):
                self._send(reply, is_last or self._is_stopping, has_body)
            else:
                self._task = asyncio.create_task(self._send_later(reply, is_last, has_body))

    def _send(self, reply: Reply, is_last: bool, has_body: bool) -> None:
        framing = b"content-length: %d\r\n" % len(reply.body)
        self._write(_head(reply, framing, is_last) + reply.body * has_body)
        if self._is_refused and not self._waiting and not self._transport.is_closing():
            # Closing on a client that is still sending would lose it the refusal.
            self._transport.write_eof()
        elif is_last:
            self._transport.close()

    async def _send_later(self, later: Later, is_last: bool, has_body: bool) -> None:
        try:
            reply = await later
            if reply.more is None:
                self._send(reply, is_last or self._is_stopping, has_body)
            else:
                async with aclosing(reply.more) as more:
                    await self._stream(reply, more, is_last or self._is_stopping, has_body)
        except Exception:
            self._transport.abort()  # So that half an answer cannot pass for a whole one
        self._task = None
        self._go_on()

    async def _stream(
        self, reply: Reply, more: AsyncGenerator[bytes], is_last: bool, has_body: bool
    ) -> None:
        """A last reply needs no chunks, which VROOM's client could not read."""

        def framed(piece: bytes) -> bytes:
            return piece if is_last else b"%x\r\n%b\r\n" % (len(piece), piece)

        self._write(_head(reply, b"" if is_last else b"transfer-encoding: chunked\r\n", is_last))
        piece: bytes | None = reply.body
        while has_body and piece is not None and not self._transport.is_closing():
            if piece:
                self._write(framed(piece))
            await self._can_write.wait()
            piece = await anext(more, None)
        self._write(framed(b"") * has_body)
        if is_last:
            self._transport.close()

    def _write(self, data: bytes) -> None:
        self._since_s = time.monotonic()
        if not self._transport.is_closing():
            self._transport.write(data)


def _head(reply: Reply, framing: bytes, is_last: bool) -> bytes:
    closing = b"connection: close\r\n" if is_last else b""
    return b"%b%b%b%b\r\n" % (_STATUS[reply.status], reply.headers, framing, closing)
