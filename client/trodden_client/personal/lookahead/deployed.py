"""The look-ahead task in a deployed device's worker, on the tracks as they now are."""

import numpy as np

from trodden.lookahead import task
from trodden.lookahead.motion import make_motion
from trodden.lookahead.traffic import Traffic
from trodden.maps import Map
from trodden.roads.profile import Profile
from trodden_client.personal.lookahead.gradient import LookaheadGradient, SharedNetwork
from trodden_client.personal.lookahead.runs import travelling_runs
from trodden_client.tracks.fixes import Fixes

_WARM_UP_FIXES = 8


class OwnLookahead:
    """Makes the task anew whenever the owner's fixes change."""

    def __init__(self, public: Map, own_profile: Profile) -> None:
        """This sees no track. The installed profile says which fixes are of the owner's mode."""
        self._public, self._profile = SharedNetwork(Traffic(public)), own_profile
        self._made: tuple[Fixes, LookaheadGradient] | None = None
        self._warm_up()

    def keep_only(self, fixes: Fixes) -> None:
        """Let go of all that was made from any other fixes, which may now be excluded."""
        if self._made and self._made[0] is not fixes:
            self._made = None

    def task(self, fixes: Fixes, compiled: Map) -> LookaheadGradient:
        """`compiled` is the public map, or of a large one the corridor around these fixes."""
        self.keep_only(fixes)
        if self._made is None:
            is_public = compiled is self._public.traffic.map
            shared_network = self._public if is_public else SharedNetwork(Traffic(compiled))
            motion = travelling_runs(fixes, self._profile).motion
            self._made = fixes, LookaheadGradient(shared_network, motion)
        return self._made[1]

    def _warm_up(self) -> None:
        """Run the task once on made-up motion, so that no round waits for the kernels to load."""
        roads = self._public.traffic.map.roads
        points = np.resize(roads.segments.point[:_WARM_UP_FIXES], (_WARM_UP_FIXES, 3))
        header = task.Header(profile=roads.profile.fingerprint, forecasts=_WARM_UP_FIXES)
        zeros = np.zeros((task.WEIGHTS, task.DIRECTIONS))
        LookaheadGradient(self._public, make_motion(points, 30.0 * np.arange(len(points)))).update(
            task.Broadcast(header, zeros[:, 0], zeros).to_bytes()
        )
