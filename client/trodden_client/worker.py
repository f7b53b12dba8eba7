"""The process in which a deployed device reads its tracks and computes its updates.

It holds no key and opens no connection. It says that it is ready once the public map is loaded and
before it opens any track, so that when a device joins tells nothing about its data. Of a large
map it has then only an index, and compiles the corridor around its trips afterwards.
"""

import logging
import os
import resource
import sys
from dataclasses import replace
from multiprocessing.connection import Connection

import numpy as np

from trodden.config import Method
from trodden.costs.contexts import Calendar
from trodden.costs.streets import NO_STREETS
from trodden.fleet import Offer
from trodden.maps import MapInParts
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.pairs import random_pairs
from trodden.roads.profile import Profile, load_profile
from trodden.roads.sphere import to_degrees
from trodden.route_task import Broadcast, Header
from trodden_client.atlas import Atlas
from trodden_client.corridor import corridor, is_large, public_patch
from trodden_client.gradient import RouteGradient
from trodden_client.home import DeviceHome, Reading
from trodden_client.tracks.cache import file_version
from trodden_client.tracks.fixes import Fixes, concatenate, make_fixes
from trodden_client.tracks.people import collect
from trodden_client.tracks.placement import misplacement
from trodden_client.tracks.sources import track_files
from trodden_client.tracks.trips import cut_trips
from trodden_client.worker_task import end_with

RESCAN_EVERY_S = 30.0
_log = logging.getLogger(__name__)


class OwnTracks:
    """The road task on whatever the owner's folder and exclusions now hold."""

    def __init__(self, home: DeviceHome, offer: Offer) -> None:
        """This opens no track."""
        self._home = home
        self._parts: MapInParts | None = offer.open_in_parts(home.maps)
        if is_large(self._parts.index):
            # How much of a corridor a layer misses would hint at where it is, and logs are kept.
            logging.getLogger("trodden.roads").setLevel(logging.ERROR)
            self.public_atlas = Atlas(self._parts.compile(public_patch(self._parts.index)))
        else:
            self._parts, self.public_atlas = None, Atlas(offer.open(home.maps))
        self._latest: tuple[object, RouteGradient] | None = None

    def task(self) -> RouteGradient:
        home = self._home
        exclusions = home.exclusions()
        state = exclusions, [file_version(file) for file in track_files(home.tracks)]
        if self._latest is None or self._latest[0] != state:
            self._latest = None
            found = collect(home.tracks, "all", columns=home.settings.columns, cache=home.cache())
            fixes = next(iter(found.people.values()), concatenate([]))
            # The installed profile says which trips are of the owner's mode, not the server's.
            profile, kept = load_profile(home.settings.mode), exclusions.apply(fixes)
            atlas, roads = self._atlas_for(kept, profile)
            trips = cut_trips(kept, replace(atlas.map.roads, profile=profile))
            problems = found.notes + list(filter(None, [misplacement([fixes], roads)]))
            home.note_reading(
                Reading(files=found.files.total(), trips=trips.size, problems=problems)
            )
            self._latest = state, RouteGradient(atlas, trips)
        return self._latest[1]

    def _atlas_for(self, fixes: Fixes, profile: Profile) -> tuple[Atlas, Roads | None]:
        """Also gives roads that show whether the fixes miss the map, where there are any."""
        atlas = self.public_atlas
        if self._parts:
            if not (trips := cut_trips(fixes, profile)).size:
                return atlas, None
            if len(runs := corridor(self._parts.index, trips)):
                atlas = Atlas(self._parts.compile(runs))
        return atlas, atlas.map.roads


def serve(connection: Connection, home: DeviceHome) -> None:
    """Answer each broadcast with a vector, or with nothing if that fails."""
    tracks, parameters = OwnTracks(home, Offer.model_validate_json(connection.recv_bytes())), None
    _warm_up(tracks.public_atlas)
    connection.send_bytes(b"")
    while True:
        # Without its last task, which may hold a corridor and trips that are now excluded.
        vector, task = b"", None
        try:
            task = tracks.task()
            if parameters is not None:
                vector = task.update(parameters).astype("<f8").tobytes()
        except Exception as error:
            _log.warning("The tracks gave no update: %s", str(error) or repr(error))
        if parameters is not None:
            connection.send_bytes(vector)
        parameters = connection.recv_bytes() if connection.poll(RESCAN_EVERY_S) else None


def _warm_up(atlas: Atlas) -> None:
    """Run the task once on a made-up trip, so that no round waits for the kernels to load."""
    roads = atlas.map.roads
    origins, destinations = random_pairs(roads, 8, np.random.default_rng(0))
    routes = atlas.starting_router.between(origins, destinations)
    lat, lon = to_degrees(
        points_on_edges(roads.segments, roads.edges, routes.edge, routes.travelled())
    )
    track = np.repeat(np.arange(8), np.diff(routes.first))
    zeros = np.zeros(len(roads.profile.weight_names))
    header = Header(
        profile=roads.profile.fingerprint,
        method=Method(perturbations=0),
        calendar=Calendar(),
        outer_loop=0,
        learns_contexts=False,
    )
    broadcast = Broadcast(header, zeros, zeros, np.diag(zeros), zeros[:0], NO_STREETS, zeros[:0])
    trips = cut_trips(make_fixes(lat, lon, track=track), roads)
    RouteGradient(atlas, trips).update(broadcast.to_bytes())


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
    except (EOFError, ConnectionError):
        pass  # The device has stopped.
    except Exception as error:
        sys.exit(f"The map cannot be loaded: {error!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
