"""Real `trodden` processes, and a deployment that is put through faults."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trodden.config import Config
from trodden.run import Run
from trodden_client.home import DeviceHome, DeviceSettings
from trodden_server.deployment.home import ServerHome
from trodden_server.deployment.settings import ServerSettings
from trodden_server.federated.accounts import Accounts
from trodden_sim.runtime.loopback import free_address


def wait_for(condition, seconds=400, every_s=0.02):
    """The limit only ends a test that hangs; nothing here measures speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every_s)
    return result


def children_of(pid):
    children = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):  # The thread has just ended.
            children += map(int, task.read_text().split())
    return children


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@contextmanager
def started(*words, log, **options):
    """A `trodden` command in the background, which is ended with the block."""
    with log.open("ab") as file:
        command = [sys.executable, "-m", "trodden_cli", *map(str, words)]
        process = subprocess.Popen(command, stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def new_server(folder, map_file, **settings):
    settings = ServerSettings(address=free_address(), listen="127.0.0.1", map=map_file, **settings)
    return ServerHome.create(folder / "server", settings)


def new_device(server, name, tracks=None, *, enroll=True, **settings):
    folder = server.folder.parent
    if tracks is None:
        (tracks := folder / f"{name}-tracks").mkdir()
    home = DeviceHome.create(
        folder / name, server.invitation_file, DeviceSettings(tracks=tracks, **settings)
    )
    if enroll:
        server.register.enroll([(home.public_keys(), name)])
    return home


def train_through_faults(folder, map_file, tracks, config: Config, reply_after_s):
    """In round 2 two devices are killed and one stalls. In round 4 the server is killed.

    Checks the accounts and the ledgers against each other, and gives the run.
    """
    pace = {"reply_after_s": reply_after_s, "deadline_s": 10, "gather_s": 600}
    server = new_server(folder, map_file, training=config, **pace)
    homes = [
        new_device(server, f"device-{n}", each, lifetime_rho=100) for n, each in enumerate(tracks)
    ]
    ledgers, log = [home.ledger() for home in homes], folder / "server.log"
    serve = "server", "run", "--home", server.folder, "--out", folder / "run"
    with ExitStack() as stack:
        devices = [
            stack.enter_context(
                started("client", "run", "--home", home.folder, log=home.folder / "log")
            )
            for home in homes
        ]
        with started(*serve, log=log):
            wait_for(lambda: all(len(ledger.charges()) >= 2 for ledger in ledgers))
            workers = [child for device in devices[:2] for child in children_of(device.pid)]
            for device, fault in zip(
                devices, (signal.SIGKILL, signal.SIGKILL, signal.SIGSTOP), strict=False
            ):
                os.kill(device.pid, fault)
            wait_for(lambda: len(ledgers[-1].charges()) >= 4)
        assert len(workers) == 2
        wait_for(lambda: not any(map(is_running, workers)))
        # The stalled device comes back, and the two that were killed are not waited for.
        os.kill(devices[2].pid, signal.SIGCONT)
        server.register.revoke(["device-0", "device-1"])
        with started(*serve, log=log) as restarted:
            assert restarted.wait(600) == 0, log.read_text()

    run, count = Run.open(folder / "run"), len(homes)
    assert "Resuming after round 4" in log.read_text()
    rest = [count - 2] * (config.rounds - 4)
    assert [spend.asked for spend in run.privacy.rounds] == [
        count,
        count,
        count - 3,
        count - 3,
        *rest,
    ]
    assert [spend.summed for spend in run.privacy.rounds] == [count, count - 3, count - 3, 0, *rest]
    (past,) = (server.folder / "past").iterdir()
    entries = Accounts(past / "accounts.sqlite", new=False).entries()
    for home, ledger in zip(homes, ledgers, strict=True):
        charges, device = ledger.charges(), home.public_keys().device_id
        logged = (home.folder / "log").read_text().count("Sent a noised vector")
        assert len(charges) >= sum(charge.sent for charge in charges) >= logged > 0
        assert all(
            device in entries[c.round].asked and c.rho == entries[c.round].rho for c in charges
        )
        assert ledger.spent_rho() <= run.privacy.rho * (1 + 1e-12)
        assert str(device) not in json.dumps(
            [file.read_text() for file in (folder / "run").glob("*.json")]
        )
    for entry in entries:
        assert entry.summed <= sum(
            c.sent for each in ledgers for c in each.charges() if c.round == entry.round
        )
    assert 0.99 * config.epsilon < run.privacy.epsilon <= config.epsilon
    assert (run.privacy.private, run.privacy.simulated) == (True, False)
    return run


def process(command, folder):
    """Run a command to its end, and give what it printed."""
    words = [sys.executable, "-m", "trodden_cli", *shlex.split(command)]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "leaked" not in done.stderr
    return done.stdout
