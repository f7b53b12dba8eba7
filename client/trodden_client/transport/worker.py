"""The process in which a deployed device reads its tracks and computes its updates.

It holds no key and opens no connection. It says that it is ready once the public map is loaded and
before it opens any track, so that when a device joins tells nothing about its data. Of a large
map it has then only an index, and compiles the corridor around its trips afterwards.
"""

import logging
import os
import resource
import sys
from multiprocessing.connection import Connection

from trodden import route_task
from trodden.federated.fleet import MapManifest
from trodden.roads.profile import load_profile
from trodden_client.device import Task
from trodden_client.home import DeviceHome
from trodden_client.irl.own_tracks import OwnTracks, warm_up
from trodden_client.transport.worker_task import end_with

RESCAN_EVERY_S = 30.0
_log = logging.getLogger(__name__)


class _Tasks:
    """The tasks that the owner allows, on their tracks as they now are."""

    def __init__(self, home: DeviceHome, offer: MapManifest) -> None:
        """This opens no track."""
        self._tracks, self._lookahead = OwnTracks(home, offer), None
        warm_up(public := self._tracks.public_routers)
        if home.settings.lookahead:
            # Only here, so that a device which learns road costs alone never loads `personal`.
            from trodden_client.personal.lookahead.deployed import OwnLookahead

            self._lookahead = OwnLookahead(public.map, load_profile(home.settings.mode))

    def named(self, name: str) -> Task:
        """The task that a round asks for. Between rounds there is no name: all are made ready."""
        if self._lookahead is None:
            return self._tracks.task()
        self._lookahead.keep_only(fixes := self._tracks.fixes())
        road_task = self._tracks.task()
        if name == route_task.NAME:
            return road_task
        # On a large map, this is the corridor that the road task has already compiled.
        return self._lookahead.task(fixes, road_task.router_cache.map)


def serve(connection: Connection, home: DeviceHome) -> None:
    """Answer each task's name and broadcast with a vector, or with nothing if that fails."""
    tasks, request = _Tasks(home, MapManifest.model_validate_json(connection.recv_bytes())), b""
    connection.send_bytes(b"")
    while True:
        # Without its last task, which may hold a corridor and trips that are now excluded.
        vector, task = b"", None
        name, _, parameters = request.partition(b"\n")
        try:
            task = tasks.named(name.decode())
            if request:
                vector = task.update(parameters).astype("<f8").tobytes()
        except Exception as error:
            _log.warning("The tracks gave no update: %s", str(error) or repr(error))
        if request:
            connection.send_bytes(vector)
        request = connection.recv_bytes() if connection.poll(RESCAN_EVERY_S) else b""


def main(descriptor: str, parent: str, folder: str) -> None:
    end_with(int(parent))
    # Its load depends on the tracks, and must not slow the process that replies.
    os.nice(10)
    home = DeviceHome(folder)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (home.settings.memory_mb * 2**20,) * 2)
    connection = Connection(int(descriptor))
    try:
        serve(connection, home)
    except EOFError, ConnectionError:
        pass  # The device has stopped.
    except Exception as error:
        sys.exit(f"The map cannot be loaded: {error!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
