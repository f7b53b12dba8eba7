"""The motion of many people, each cleaned on its own."""

from collections.abc import Mapping

from trodden.errors import InputError
from trodden.lookahead.motion import Motion
from trodden.lookahead.traffic import NEAR_ROAD_M
from trodden.roads.network import Roads
from trodden.roads.snapping import is_near_road
from trodden_client.personal.lookahead.runs import travelling_runs
from trodden_client.tracks.fixes import Fixes
from trodden_client.tracks.placement import misplacement
from trodden_sim.population import on_all_cores


def motion_of(tracks: Mapping[str, Fixes], roads: Roads, source: object) -> list[Motion]:
    """A person with no usable fix keeps their place. If nobody has one, the input is wrong."""
    people = on_all_cores(lambda own: travelling_runs(own, roads.profile).motion, tracks.values())
    if not any(is_near_road(roads, motion.point, NEAR_ROAD_M).any() for motion in people):
        reason = misplacement(tracks.values(), roads) or (
            f"look-ahead needs fixes of travel by {roads.profile.mode}, with times that are at "
            "most five minutes apart."
        )
        raise InputError(f"{source} has no usable track: {reason}")
    return people
