"""Time a message to three stock SuperNodes and back, over TLS and with node authentication.

Everything listens on loopback and lives in a temporary folder. This needs Linux.
"""

import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

NODES = 3
MESSAGE_BYTES = 1000
_HOST = "127.0.0.1"
_PATIENCE_S = 120  # For each step, and for each exchange

_PROJECT = """
[project]
name = "echo"
version = "1.0.0"

[tool.flwr.app]
publisher = "trodden"
components = { serverapp = "echo:server", clientapp = "echo:client" }
config = { nodes = 0, size = 0, repeats = 0, out = "" }
"""
_APP = """
import json
import os
import time
from pathlib import Path

from flwr.app import ConfigRecord, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

client = ClientApp()
server = ServerApp()


@client.train()
def echo(message, context):
    return Message(message.content, reply_to=message)


@server.main()
def main(grid, context):
    settings = context.run_config
    while len(nodes := list(grid.get_node_ids())) < settings["nodes"]:
        time.sleep(0.2)
    seconds = []
    for _ in range(1 + settings["repeats"]):
        payload = os.urandom(settings["size"])
        messages = [
            Message(RecordDict({"echo": ConfigRecord({"bytes": payload})}), node, "train")
            for node in nodes
        ]
        start = time.perf_counter()
        replies = list(grid.send_and_receive(messages))
        seconds.append(time.perf_counter() - start)
        assert [reply.content["echo"]["bytes"] for reply in replies] == [payload] * len(nodes)
    Path(settings["out"]).write_text(json.dumps(seconds[1:]))
"""


def exchange_seconds(repeats: int = 3) -> list[float]:
    """The wall time of each `send_and_receive` in the ServerApp, after one that is not timed."""
    with tempfile.TemporaryDirectory() as name, closing(_Programs(Path(name))) as programs:
        folder = Path(name)
        link_port, *node_ports = _free_ports(1 + NODES)
        _write_files(folder, link_port)
        programs.start(
            f"flower-superlink --host {_HOST} --port {link_port} --enable-supernode-auth "
            "--ssl-ca-certfile ca.crt --ssl-certfile link.crt --ssl-keyfile link.key "
            "--disable-runtime-dependency-installation"
        )
        programs.wait_until(lambda: _is_listening(link_port), _PATIENCE_S)
        for node, port in enumerate(node_ports):
            programs.run(f"flwr supernode register node-{node}.pub", _PATIENCE_S)
            programs.start(
                f"flower-supernode --superlink {_HOST}:{link_port} --host {_HOST} --port {port} "
                f"--root-certificates ca.crt --auth-supernode-private-key node-{node}.key"
            )
        out = folder / "seconds.json"
        (folder / "settings.toml").write_text(
            f"nodes = {NODES}\nsize = {MESSAGE_BYTES}\nrepeats = {repeats}\nout = '{out}'\n"
        )
        programs.run(
            "flwr run echo --run-config settings.toml --stream", (2 + repeats) * _PATIENCE_S
        )
        # `flwr run` succeeds even where the app fails.
        if not out.exists():
            raise programs.failure("The echo app gave no times")
        seconds: list[float] = json.loads(out.read_text())
        return seconds


class _Process(NamedTuple):
    pid: int
    parent: int
    group: int


class _Programs:
    """Flower's programs, run in one folder with one log. Closing ends them and their children."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._log = folder, folder / "log"
        self._running: list[subprocess.Popen[bytes]] = []
        inherited = {name: text for name, text in os.environ.items() if "FLWR_" not in name}
        self._environment = inherited | {
            # Flower starts its other programs by name.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
            "FLWR_HOME": str(folder),
            "FLWR_TELEMETRY_ENABLED": "0",
            "FLWR_DISABLE_UPDATE_CHECK": "1",
            "no_proxy": "*",
        }

    def start(self, command: str) -> subprocess.Popen[bytes]:
        # Should this process be killed, the kernel ends the program, and Flower's children follow.
        words = ["setpriv", "--pdeathsig", "KILL", *command.split()]
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                words,
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._running.append(process)
        return process

    def run(self, command: str, patience_s: float) -> None:
        process = self.start(command)
        self.wait_until(lambda: process.poll() == 0, patience_s)
        self._running.remove(process)

    def wait_until(self, is_done: Callable[[], bool], patience_s: float) -> None:
        deadline = time.monotonic() + patience_s
        while not is_done():
            if any(process.poll() for process in self._running):
                raise self.failure("One of Flower's programs failed")
            if time.monotonic() > deadline:
                raise self.failure(f"Flower took over {patience_s} s")
            time.sleep(0.2)

    def failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"{what}. The log ends:\n{self._log.read_text()[-4000:]}")

    def close(self) -> None:
        # The SuperLink puts its SuperExec in a session of its own, so one group is not enough.
        ours = _groups_under({process.pid for process in self._running})
        for group in ours:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        for process in self._running:
            process.wait()
        while any(each.group in ours for each in _processes()):
            time.sleep(0.05)


def _processes() -> list[_Process]:
    """Those that have not ended. One that has may stay listed until it is reaped."""
    table = subprocess.check_output(["ps", "-A", "-o", "stat=,pid=,ppid=,pgid="], text=True)
    rows = (line.split() for line in table.splitlines())
    return [_Process(*map(int, numbers)) for state, *numbers in rows if not state.startswith("Z")]


def _groups_under(leaders: set[int]) -> set[int]:
    """The process groups of these session leaders and of all their descendants."""
    processes, family = _processes(), set(leaders)
    while children := {each.pid for each in processes if each.parent in family} - family:
        family |= children
    return leaders | {each.group for each in processes if each.pid in family}


def _free_ports(count: int) -> list[int]:
    """All are held at once, so that they differ."""
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((_HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _write_files(folder: Path, link_port: int) -> None:
    authority, link = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(_HOST))])
    files = {
        "config.toml": (
            f"[superlink]\ndefault = 'stock'\n[superlink.stock]\naddress = '{_HOST}:{link_port}'\n"
            f"root-certificates = '{folder / 'ca.crt'}'\n"
        ).encode(),
        "echo/pyproject.toml": _PROJECT.encode(),
        "echo/echo.py": _APP.encode(),
        "ca.crt": _certificate("ca", authority, authority, x509.BasicConstraints(True, 0)),
        "link.crt": _certificate("link", link, authority, loopback),
        "link.key": link.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }
    for node in range(NODES):
        key = ec.generate_private_key(ec.SECP384R1())
        private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
        public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
        files |= {f"node-{node}.key": private, f"node-{node}.pub": public}
    (folder / "echo").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _certificate(
    name: str,
    key: ec.EllipticCurvePrivateKey,
    authority: ec.EllipticCurvePrivateKey,
    extension: x509.ExtensionType,
) -> bytes:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=ca"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(minutes=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(extension, critical=True)
        .sign(authority, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )


if __name__ == "__main__":
    print(exchange_seconds())
