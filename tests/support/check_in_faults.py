"""A run of check-in rounds in real processes, each of which is killed at each of its steps."""

import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from itertools import cycle
from pathlib import Path
from socket import create_connection
from unittest.mock import patch

import numpy as np

from support.check_in import Deployment, Visitor
from support.processes import wait_for
from support.small_install import small_install
from trodden.errors import ProtocolError
from trodden.federated.enrolment import split_address
from trodden.privacy.mechanism import CLIP
from trodden.run import Run
from trodden_client.home import DeviceHome, DeviceSettings
from trodden_server.deployment.status import status_of
from trodden_server.federated.accounts import Accounts

_ACCOUNTS = "trodden_server.federated.accounts.Accounts"
_INBOX = "trodden_server.deployment.inbox.Inbox"
SERVER_STEPS = [
    (f"{_ACCOUNTS}.charge", "before"),
    (f"{_ACCOUNTS}.charge", "after"),
    (f"{_ACCOUNTS}.join", "after"),
    (f"{_INBOX}.add", "before"),
    (f"{_INBOX}.add", "after"),
    (f"{_INBOX}.seal", "after"),
    (f"{_ACCOUNTS}.note_sum", "before"),
    (f"{_ACCOUNTS}.note_sum", "after"),
    ("trodden_server.deployment.training.put_away", "before"),
]
AGGREGATOR_STEPS = [
    ("trodden_server.aggregator.masks.Aggregator._sum", "after"),
    ("trodden_server.aggregator.masks.Aggregator.unmask", "after"),
]
DEVICE_STEPS = [
    ("trodden_client.transport.connection.ServerConnection.enroll", "after"),
    ("trodden_client.ledger.Ledger.charge", "after"),
    ("trodden_client.transport.outbox.Outbox.keep", "after"),
    ("trodden_client.transport.connection.ServerConnection.upload", "after"),
]


class Supervised:
    """A command that is killed at each of some steps in turn, and is started again after each."""

    def __init__(self, words, steps, log, environment=None):
        self.words, self.steps, self.log = [*map(str, words)], list(steps), log
        self.process, self.environment = None, environment

    def start(self):
        killed = [str(Path(__file__).with_name("killed.py")), *self.steps[0]] if self.steps else []
        command = [sys.executable, "-P", *(killed or ["-m", "trodden_cli"]), *self.words]
        with self.log.open("ab") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, env=self.environment)

    def has_ended(self):
        """True only for an end of its own."""
        if self.process.poll() != -signal.SIGKILL:
            return self.process.returncode is not None
        self.steps.pop(0)
        self.start()
        return False

    def close(self):
        self.process.kill()
        self.process.wait()


def is_listening(address):
    with suppress(OSError), create_connection(split_address(address)):
        return True
    return False


def train_through_kills(folder, map_file, tracks, config, reply_after_s, stand_ins=0, every=1):
    """One device at a time, with a process for each of the tracks. Checks the run, and gives it."""
    setup = Deployment(folder, map_file, config, reply_after_s=reply_after_s, deadline_s=1)
    server, homes = setup.server, []
    for code, own in zip(server.register.invite([""] * len(tracks), 3600), tracks, strict=True):
        settings = DeviceSettings(tracks=own, lifetime_rho=1e3)
        place = folder / f"device-{len(homes)}"
        homes.append(DeviceHome.create(place, server.invitation_file, settings, code))
    others = [Visitor(setup.device(f"other-{n}", lifetime_rho=1e3)) for n in range(stand_ins)]
    serve = "server", "run", "--home", server.folder, "--out", folder / "run"
    serving = Supervised(serve, SERVER_STEPS[::every], folder / "server.log")
    aggregate = "aggregator", "run", "--home", setup.aggregator.folder
    aggregating = Supervised(aggregate, AGGREGATOR_STEPS[::-every][::-1], folder / "aggregator.log")
    small = small_install(folder)
    visits = [
        Supervised(
            ("client", "run", "--once", "--home", home.folder), (), home.folder / "log", small
        )
        for home in homes
    ]
    visits[0].steps = DEVICE_STEPS[::-every][::-1]

    def is_done():
        assert not aggregating.has_ended(), aggregating.log.read_text()
        return serving.has_ended()

    def is_wanted():
        """Keeps the devices from waiting for rounds while a party is down."""
        if not is_listening(server.settings.address) or not (run := status_of(server).run):
            return False
        return run.awaits_aggregator is False and run.reports < run.batch

    with ExitStack() as stack:
        for each in (serving, aggregating):
            each.start()
            stack.callback(each.close)
        for device in cycle([*others[:1], *visits, *others[1:]]):
            wait_for(lambda: is_done() or is_wanted(), every_s=0.2)
            if is_done():
                break
            if isinstance(device, Visitor):
                with suppress(ProtocolError), patch("trodden_client.node.LONGEST_STAY_S", 0):
                    device.visit()
                continue
            device.start()
            stack.callback(device.close)
            while not device.has_ended():
                is_done()  # Which starts again whatever was killed.
                time.sleep(0.02)
    assert serving.process.returncode == 0, serving.log.read_text()
    assert (serving.steps, aggregating.steps, visits[0].steps) == ([], [], [])
    assert "Refused" not in aggregating.log.read_text()
    assert not any("Traceback" in each.log.read_text() for each in (serving, aggregating, *visits))
    run = Run.open(folder / "run")
    _check_accounts(setup, [*homes, *(each.home for each in others)], run)
    return run


def _check_accounts(setup, homes, run):
    (past,) = (setup.server.folder / "past").iterdir()
    assert not (past / "inbox.sqlite").exists()
    with closing(Accounts(past / "accounts.sqlite", new=False)) as accounts:
        entries = accounts.entries()
    with closing(sqlite3.connect(setup.aggregator.folder / "unmasked.sqlite")) as record:
        unmasked = record.execute("SELECT round, devices FROM rounds ORDER BY round").fetchall()
    assert [number for number, _ in unmasked] == list(range(run.config.rounds))
    charges = {home.identity().device_id: home.ledger().charges() for home in homes}
    for entry, (_, devices) in zip(entries, unmasked, strict=True):
        paid = {
            device
            for device, own in charges.items()
            if any((c.round, c.rho, c.sent) == (entry.round, entry.rho, True) for c in own)
        }
        summed = set(np.frombuffer(devices, "<u8").tolist())
        assert summed <= paid <= set(entry.asked)
        assert entry.summed == len(summed) >= entry.batch
        # A mask that was left in would be of the order of 2^63.
        assert np.abs(entry.total.view(np.int64)).max() < 10 * len(summed) * (
            entry.noise_scale + CLIP
        )
    assert max(sum(c.rho for c in own) for own in charges.values()) <= run.privacy.rho * (1 + 1e-12)
    assert run.privacy.epsilon <= run.config.epsilon
    assert (run.privacy.private, run.privacy.trust) == (True, "aggregator")
    assert run.privacy.mechanism.aggregator == setup.aggregator.public_key.hex()
