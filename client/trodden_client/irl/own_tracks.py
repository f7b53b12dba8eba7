"""The owner's fixes as they now are, and the road task on them."""

import logging
from collections import Counter
from dataclasses import replace
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from trodden.arrays import Floats
from trodden.config import Method
from trodden.errors import InputError
from trodden.federated.fleet import MapManifest
from trodden.irl.contexts import Calendar
from trodden.irl.street_terms import NO_STREETS
from trodden.maps import MapInParts
from trodden.roads.network import Roads, points_on_edges
from trodden.roads.pairs import random_pairs
from trodden.roads.profile import Profile, load_profile
from trodden.roads.sphere import to_degrees
from trodden.route_task import Broadcast, Header
from trodden_client.home import DeviceHome, Reading
from trodden_client.irl.corridor import corridor, is_large, public_patch
from trodden_client.irl.gradient import RouteGradient, Vote
from trodden_client.irl.router_cache import RouterCache
from trodden_client.tracks.cache import file_version
from trodden_client.tracks.fixes import Fixes, concatenate, make_fixes
from trodden_client.tracks.people import Collection, collect
from trodden_client.tracks.placement import misplacement
from trodden_client.tracks.sources import track_files
from trodden_client.tracks.trips import cut_trips

_log = logging.getLogger(__name__)


class _Read(NamedTuple):
    state: object
    found: Collection
    fixes: Fixes
    kept: Fixes


class _OwnAnswers(NamedTuple):
    """The answers as they are in each round, if there are any and the owner shares them."""

    home: DeviceHome
    profile: Profile

    def vote(self, weights: Floats) -> Vote | None:
        if not self.home.answers.exists():
            return None
        from trodden_client.personal.tastes.sharing import shared_answers

        try:
            return shared_answers(self.home, self.profile).vote(weights)
        except InputError as error:
            _log.warning("The answers are left out: %s", error)
            return None


class OwnTracks:
    """The road task on whatever the owner's folder and exclusions now hold."""

    def __init__(self, home: DeviceHome, offer: MapManifest) -> None:
        """This opens no track."""
        self._home, self._zone = home, ZoneInfo(offer.timezone or "UTC")
        self._parts: MapInParts | None = offer.open_in_parts(home.maps)
        if is_large(self._parts.index):
            # How much of a corridor a layer misses would hint at where it is, and logs are kept.
            logging.getLogger("trodden.roads").setLevel(logging.ERROR)
            self.public_routers = RouterCache(self._parts.compile(public_patch(self._parts.index)))
        else:
            self._parts, self.public_routers = None, RouterCache(offer.open(home.maps))
        self._read: _Read | None = None
        self._task: RouteGradient | None = None

    def fixes(self) -> Fixes:
        """Those that are not excluded. It is the same object until a file or a rule changes."""
        home = self._home
        exclusions = home.exclusions()
        files = track_files(home.tracks) if home.tracks else []
        state = exclusions, [file_version(file) for file in files]
        if self._read is None or self._read.state != state:
            self._read = self._task = None
            found = Collection({}, Counter(), [], names_everyone=True)
            if home.tracks:
                columns = home.settings.columns
                found = collect(home.tracks, "all", columns=columns, cache=home.cache())
            fixes = next(iter(found.people.values()), concatenate([]))
            # The server names the zone, so it must have no bearing on which days are excluded.
            self._read = _Read(state, found, fixes, exclusions.apply(fixes).in_zone(self._zone))
        return self._read.kept

    def task(self) -> RouteGradient:
        """The road task on `fixes`."""
        home, kept = self._home, self.fixes()
        if self._task is None:
            assert self._read
            found, fixes = self._read.found, self._read.fixes
            # The installed profile says which trips are of the owner's mode, not the server's.
            profile = load_profile(home.settings.mode)
            router_cache, roads = self._routers_for(kept, profile)
            trips = cut_trips(kept, replace(router_cache.map.roads, profile=profile))
            problems = found.notes + list(filter(None, [misplacement([fixes], roads)]))
            home.note_reading(
                Reading(files=found.files.total(), trips=trips.size, problems=problems)
            )
            self._task = RouteGradient(
                router_cache, trips, _OwnAnswers(home, router_cache.map.roads.profile)
            )
        return self._task

    def _routers_for(self, fixes: Fixes, profile: Profile) -> tuple[RouterCache, Roads | None]:
        """Also gives roads that show whether the fixes miss the map, where there are any."""
        router_cache = self.public_routers
        if self._parts:
            if not (trips := cut_trips(fixes, profile)).size:
                return router_cache, None
            if len(runs := corridor(self._parts.index, trips)):
                router_cache = RouterCache(self._parts.compile(runs))
        return router_cache, router_cache.map.roads


def warm_up(router_cache: RouterCache) -> None:
    """Run the task once on a made-up trip, so that no round waits for the kernels to load."""
    roads = router_cache.map.roads
    origins, destinations = random_pairs(roads, 8, np.random.default_rng(0))
    routes = router_cache.starting_router.between(origins, destinations)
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
    RouteGradient(router_cache, trips).update(broadcast.to_bytes())
