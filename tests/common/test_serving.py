import socket
import threading
from contextlib import suppress

from starlette.responses import Response

from trodden.serving import LARGEST_HEAD, listen, quiet_server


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
