"""Look-ahead in a deployed device's worker."""

from collections.abc import Callable

import numpy as np

from trodden.lookahead import task
from trodden.lookahead.motion import make_motion
from trodden.lookahead.traffic import Traffic
from trodden.maps import Map
from trodden.roads.profile import load_profile
from trodden_client.home import DeviceHome
from trodden_client.personal.lookahead.gradient import LookaheadGradient, SharedNetwork
from trodden_client.personal.lookahead.runs import travelling_runs
from trodden_client.transport.own_tracks import OwnData

_WARM_UP_FIXES = 8


def on_device(home: DeviceHome, public: Map) -> Callable[[OwnData], LookaheadGradient]:
    """This sees no track. The installed profile says which fixes are of the owner's mode."""
    _warm_up(public_network := SharedNetwork(Traffic(public)))
    profile = load_profile(home.settings.mode)

    def made_from(own: OwnData) -> LookaheadGradient:
        network = public_network if own.map is public else SharedNetwork(Traffic(own.map))
        return LookaheadGradient(network, travelling_runs(own.fixes, profile).motion)

    return made_from


def _warm_up(network: SharedNetwork) -> None:
    """Run the task once on made-up motion, so that no round waits for the kernels to load."""
    roads = network.traffic.map.roads
    points = np.resize(roads.segments.point[:_WARM_UP_FIXES], (_WARM_UP_FIXES, 3))
    header = task.NetworkHeader(profile=roads.profile.fingerprint, forecasts=_WARM_UP_FIXES)
    zeros = np.zeros((task.WEIGHTS, task.DIRECTIONS))
    LookaheadGradient(network, make_motion(points, 30.0 * np.arange(len(points)))).update(
        task.NetworkBroadcast(header, zeros[:, 0], zeros).to_bytes()
    )
