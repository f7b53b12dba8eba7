"""A real `trodden ask` process, and requests as its page makes them."""

import json
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx


class Page(NamedTuple):
    url: str
    client: httpx.Client

    @property
    def origin(self):
        return f"http://{urlsplit(self.url).netloc}"

    def post(self, action, headers=None, **fields):
        headers = {"origin": self.origin} if headers is None else headers
        return self.client.post(self.url + action, json={"version": ""} | fields, headers=headers)

    def send(self, action, **fields):
        return self.post(action, **fields).raise_for_status().json()


@contextmanager
def asking(run_folder, home, *options):
    """It is killed with the block, so that nothing can be saved on the way out."""
    words = ["ask", run_folder, "--home", home, "--json", *options]
    command = [sys.executable, "-m", "trodden_cli", *words]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as process,
        httpx.Client(trust_env=False, timeout=120) as client,
    ):
        try:
            printed = b"".join(process.stdout.readline() for _ in range(3))
            yield Page(json.loads(printed)["url"], client)
        finally:
            process.kill()
