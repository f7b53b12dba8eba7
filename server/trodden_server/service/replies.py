"""What the service says to each HTTP request. No coordinate is logged or kept."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from urllib.parse import unquote

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic_core import to_json

from trodden.errors import InputError
from trodden.io.serving import UNCACHED, Sites
from trodden_server.service.metrics import SERVICES, Metrics
from trodden_server.service.options import RefusalError
from trodden_server.service.protocol import LARGEST_REQUEST, Later, Reply, Request
from trodden_server.service.query import Query, read_query
from trodden_server.service.requests import Customised, Requests, Situation
from trodden_server.service.watching import Current

# Others wait their turn, since the largest table takes some hundreds of MB.
LARGE_TABLES_AT_ONCE = 2
# A request for more is answered on a thread, so that it holds up no other.
MOST_POINTS_AT_ONCE = 25
# A table of more cells is sent as it is worked out, in pieces of about so many bytes.
_LARGE_TABLE_CELLS, PIECE_BYTES = 100_000, 1_000_000
_METHODS = b"GET, HEAD, POST, OPTIONS"
_log = logging.getLogger(__name__)


def _headers(kind: str) -> bytes:
    return b"".join(b"%b: %b\r\n" % each for each in [(b"content-type", kind.encode()), *UNCACHED])


_JSON, _HTML = (_headers(f"{kind}; charset=utf-8") for kind in ("application/json", "text/html"))


class Replies:
    """A model that is not private shows where people went. So a page may read the answers only if
    it is among the `sites`, and on loopback a browser must use a local name.
    """

    def __init__(self, current: Current, metrics: Metrics, sites: Sites, is_local: bool) -> None:
        self._current, self._metrics, self._sites = current, metrics, sites
        self._may_ask = lru_cache(1)(lambda host: not is_local or sites.has_host({b"host": host}))
        # Apart, so that no route waits behind tables, nor behind costs that it does not need.
        self._tables, self._others = ThreadPoolExecutor(4), ThreadPoolExecutor(4)
        self._customising = ThreadPoolExecutor(1)
        self._large_tables = asyncio.Semaphore(LARGE_TABLES_AT_ONCE)

    def respond(self, request: Request) -> Reply | Later:
        began_s = time.perf_counter()
        try:
            reply = self._reply(request)
        except Exception as error:
            return self._sent(request, began_s, error)
        if isinstance(reply, Reply):
            return self._sent(request, began_s, reply)
        return self._sent_later(request, began_s, reply)

    def refuse(self, is_too_large: bool) -> Reply:
        """What could not be read as a request."""
        code, message = "InvalidUrl", "This is not an HTTP request."
        if is_too_large:
            code, message = "TooBig", f"A request may have {LARGEST_REQUEST:,} bytes at most."
        self._metrics.count("other", code, 0.0)
        return _refusal(400, code, message)

    def _reply(self, request: Request) -> Reply | Later:
        if not self._may_ask(request.headers.get(b"host", b"localhost")):
            return _refusal(403, "InvalidUrl", "Use the name localhost, or give --allow-origin.")
        if request.method not in (b"GET", b"POST", b"HEAD"):
            allowed = _JSON + b"allow: %b\r\n" % _METHODS
            if request.method == b"OPTIONS":
                return Reply(200, allowed, b"")
            return _refusal(405, "InvalidUrl", "Use GET or POST.")._replace(headers=allowed)
        path, _, query_string = request.target.partition(b"?")
        requests, body = self._current.requests, request.body if request.method == b"POST" else None
        if path == b"/":
            return _on(self._others, lambda: Reply(200, _HTML, requests.page))
        if path == b"/health":
            return self._health(requests)
        if path == b"/metrics":
            return _on(self._others, lambda: self._measured(requests))
        query = read_query(unquote(path.decode("latin-1")), query_string, body)
        situation = requests.situation(query.options)
        if _is_quick(query) and (own := requests.at_hand(situation)):
            return _answer(requests, query, own)
        return self._on_threads(requests, query, situation)

    async def _on_threads(self, requests: Requests, query: Query, situation: Situation) -> Reply:
        own = requests.at_hand(situation) or await _on(
            self._customising, lambda: requests.customised(situation)
        )
        if query.service != "table":
            return await _on(self._others, lambda: _answer(requests, query, own))
        if len(query.options.sources) * len(query.options.destinations) <= _LARGE_TABLE_CELLS:
            body = await _on(self._tables, lambda: b"".join(requests.table(query, own)))
            return Reply(200, _JSON, body)

        async def stream() -> AsyncGenerator[bytes]:
            async with self._large_tables:
                pieces = await _on(self._tables, lambda: requests.table(query, own))
                while (piece := await _on(self._tables, lambda: _next(pieces))) is not None:
                    yield piece

        more = stream()
        return Reply(200, _JSON, await anext(more), more)

    async def _sent_later(self, request: Request, began_s: float, reply: Later) -> Reply:
        try:
            return self._sent(request, began_s, await reply)
        except Exception as error:
            return self._sent(request, began_s, error)

    def _sent(self, request: Request, began_s: float, reply: Reply | Exception) -> Reply:
        """Count a reply or a failure, and say who may read it."""
        code = "Ok" if isinstance(reply, Reply) and reply.status == 200 else "InvalidUrl"
        if isinstance(reply, RefusalError | InputError):
            code = reply.code if isinstance(reply, RefusalError) else "InvalidValue"
            reply = _refusal(400, code, str(reply))
        elif isinstance(reply, Exception):
            _log.error("A request failed with %s.", type(reply).__name__)
            reply = _refusal(500, code := "InternalError", "The request failed.")
        service = request.target[1:9].partition(b"/")[0].decode("latin-1")
        service = service if service in SERVICES else "other"
        self._metrics.count(service, code, time.perf_counter() - began_s)
        if (origin := request.headers.get(b"origin")) and self._sites.has_origin(origin):
            allowed = (
                b"access-control-allow-origin: %b\r\n"
                b"access-control-allow-headers: X-Requested-With, Content-Type\r\n"
            )
            return reply._replace(headers=reply.headers + allowed % origin)
        return reply

    def _health(self, requests: Requests) -> Reply:
        stale = [watch.name for watch in self._current.watches if watch.is_stale]
        facts = {"run": requests.digest, "private": requests.run.privacy.private, "stale": stale}
        return Reply(200, _JSON, to_json({"code": "Ok", **facts}))

    def _measured(self, requests: Requests) -> Reply:
        gauges: list[tuple[str, str, float]] = []
        for watch in self._current.watches:
            gauges += [
                (f"{watch.name}_loaded_timestamp_seconds", "Of the last load", watch.loaded_at_s),
                (f"{watch.name}_stale", "1 if its latest change was refused", watch.is_stale),
            ]
        if traffic := requests.traffic:
            gauges += [
                ("closed_edges", "By the traffic file", len(traffic.closed(traffic.period()))),
                ("unmatched_incidents", "Those that touch no road", traffic.unmatched),
            ]
        return Reply(200, _headers(CONTENT_TYPE_PLAIN_0_0_4), self._metrics.text(gauges))


async def _on[Result](pool: ThreadPoolExecutor, work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(pool, work)


def _next(pieces: Iterator[bytes]) -> bytes | None:
    """About `PIECE_BYTES` of them, or None at the end. An empty one ends a turn early."""
    taken, size = [], 0
    for piece in pieces:
        taken.append(piece)
        if not piece or (size := size + len(piece)) >= PIECE_BYTES:
            break
    return b"".join(taken) if taken else None


def _is_quick(query: Query) -> bool:
    if query.service == "nearest":
        is_light = query.options.number == 1 and not query.options.restricts_places
    else:
        is_light = query.service == "route"
    return is_light and len(query.lon_lat) <= MOST_POINTS_AT_ONCE


def _answer(requests: Requests, query: Query, own: Customised) -> Reply:
    return Reply(200, _JSON, to_json(requests.answer(query, own)))


def _refusal(status: int, code: str, message: str) -> Reply:
    return Reply(status, _JSON, to_json({"code": code, "message": message}))
