import asyncio
import socket
import threading
from contextlib import suppress

import pytest
from starlette.responses import Response

from trodden.io import serving
from trodden.io.serving import LARGEST_HEAD, listen, quiet_server


def test_headers_after_a_chunked_body_are_bounded_too():
    server, listener = quiet_server(Response(status_code=411)), listen("127.0.0.1", 0, "")
    address = listener.getsockname()
    (thread := threading.Thread(target=server.run, args=[[listener]])).start()
    try:
        with socket.create_connection(address, timeout=60) as client, suppress(ConnectionError):
            client.sendall(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n")
            assert b"411" in client.recv(1000)
            client.sendall(b"More: headers\r\n" * (LARGEST_HEAD // 10))
            assert b"TooBig" in client.makefile("rb").read()
    finally:
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET / HTTP/1.1\r\nHost: a",
        b"GET / HTTP/1.1\r\n\r\nGET / HT",
        b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf",
    ],
)
def test_a_half_sent_request_is_dropped_but_a_slow_answer_is_not(sent, monkeypatch):
    async def app(scope, receive, send):
        while (await receive()).get("more_body"):
            pass
        await asyncio.sleep(0.3 * (scope["path"] == "/slow"))
        await Response("done")(scope, receive, send)

    monkeypatch.setattr(serving, "HEAD_WITHIN_S", 0.1)
    monkeypatch.setattr(serving, "BODY_WITHIN_S", 0.1)
    listener = listen("127.0.0.1", 0, "")
    address, server = listener.getsockname(), quiet_server(app, timeout_keep_alive=600)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        for request in (sent, b"GET /slow HTTP/1.1\r\nConnection: close\r\n\r\n"):
            with socket.create_connection(address, timeout=30) as client:
                client.sendall(request)
                received = client.makefile("rb").read()  # It ends when the server hangs up.
        assert received.endswith(b"done")
    finally:
        server.should_exit = True
        thread.join()
