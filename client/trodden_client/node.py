"""A deployed device: stay connected, and hand the server's messages to the `ClientApp`."""

import logging
import random
import shutil
import threading
from contextlib import closing
from pathlib import Path

from flwr.app import Error, Message
from flwr.clientapp import ClientApp

from trodden.errors import ProtocolError
from trodden.federated.fleet import MapManifest
from trodden.federated.grid import app_context
from trodden.federated.messages import REFUSED, Stage
from trodden.io.files import only_process
from trodden_client.app import client_app
from trodden_client.device import Device
from trodden_client.home import DeviceHome
from trodden_client.transport.connection import ServerConnection
from trodden_client.transport.worker_task import TaskInWorker, Worker

SHORTEST_BACK_OFF_S, LONGEST_BACK_OFF_S = 0.5, 30.0
_LOOK_EVERY_S = 0.2
_STAGES = {stage.message_type: stage for stage in Stage}
_log = logging.getLogger(__name__)


def answer(app: ClientApp, message: Message) -> Message:
    """The app's reply. A kind of message that it has no handler for is refused."""
    about = message.metadata
    if about.message_type not in _STAGES:
        return Message(Error(REFUSED, "this device takes only training rounds"), reply_to=message)
    return app(message, app_context(about.run_id, about.dst_node_id))


class Node:
    """One device, for as long as `run` lasts."""

    def __init__(self, home: DeviceHome) -> None:
        self._home, self._stop = home, threading.Event()
        self._worker, identity = Worker(home), home.identity()
        self._credentials = home.invitation, identity.device_id, home.link_key()
        self._ledger = home.ledger()
        tasks = [TaskInWorker(task, self._worker) for task in home.settings.tasks]
        device = Device(
            tasks, self._ledger, identity, limits=home.settings.limits, consent=home.consent
        )
        self._app = client_app(lambda context: device)
        self._back_off_s = SHORTEST_BACK_OFF_S
        self._last_problem = ""
        self._connection: ServerConnection | None = None

    def run(self) -> None:
        """Take part in every run that the owner's limits allow, until `stop` or an interrupt."""
        with only_process(self._home.folder):
            threading.Thread(target=self._follow_controls, daemon=True).start()
            try:
                while not self._stop.wait(_LOOK_EVERY_S):
                    if self._is_active():
                        self._connect()
            finally:
                self.stop()

    def stop(self) -> None:
        """From any thread. Nothing more is sent, and `run` returns."""
        self._stop.set()
        self._let_go()

    def _let_go(self) -> None:
        if connection := self._connection:
            connection.hang_up()
        self._worker.stop()

    def _is_active(self) -> bool:
        return not (self._stop.is_set() or self._home.is_paused)

    def _follow_controls(self) -> None:
        while not self._stop.wait(_LOOK_EVERY_S):
            if self._home.is_paused:
                self._let_go()

    def _connect(self) -> None:
        try:
            with closing(ServerConnection(*self._credentials)) as connection:
                self._connection = connection
                self._worker.start(self._fetch_map(connection), self._is_active)
                self._serve(connection)
        except ProtocolError as problem:
            if not self._is_active():
                return
            if str(problem) != self._last_problem:
                _log.warning("Not connected, and will keep trying: %s", problem)
            self._last_problem = str(problem)
            # At random, so that a restarted server is not met by all its devices at once.
            self._stop.wait(random.uniform(0.5, 1.0) * self._back_off_s)
            self._back_off_s = min(2 * self._back_off_s, LONGEST_BACK_OFF_S)

    def _fetch_map(self, connection: ServerConnection) -> MapManifest:
        offer, folder = connection.offer(), self._home.maps
        if (mode := offer.profile.mode) != self._home.settings.mode:
            raise ProtocolError(f"the server trains mode {mode}, which is not this device's")
        try:
            for number, file in enumerate(offer.files):
                if not (path := file.place(folder)).exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    connection.download_map_file(number, file, path)
            kept = {offer.cache(folder), *(file.place(folder).parent for file in offer.files)}
            for earlier in set(folder.iterdir()) - kept:
                (shutil.rmtree if earlier.is_dir() else Path.unlink)(earlier)
        except OSError as error:
            raise ProtocolError(f"the map cannot be stored: {error.strerror}") from error
        return offer

    def _serve(self, connection: ServerConnection) -> None:
        if self._is_active():
            _log.info("Connected to %s.", self._home.invitation.address)
        self._last_problem = ""
        while self._is_active():
            message = connection.pull()
            if message and self._is_active():
                reply = answer(self._app, message)
                # The owner may have paused while the device waited for its time to reply.
                if self._is_active():
                    connection.push(reply)
                    if (
                        reply.has_content()
                        and _STAGES[message.metadata.message_type].carries_vector
                    ):
                        _log.info("Sent a noised vector.")
                if reply.has_error():
                    self._ledger.charges()  # Raises, and so ends the run, if the ledger is damaged.
            self._back_off_s = SHORTEST_BACK_OFF_S
            if not self._worker.is_started:
                return
