"""Turn-by-turn directions, as OSRM's steps."""

from collections.abc import Callable
from typing import Any

from trodden.arrays import Floats
from trodden.roads.network import Passage, Roads, place_on
from trodden.roads.osm.countries import country_at, drives_on_left
from trodden.roads.turns import FORK_DEGREES, SHARP_DEGREES, TURN_DEGREES
from trodden_server.service.course import Course, measures
from trodden_server.service.manoeuvres import POINT, Move, junctions_of, manoeuvres

_OWN_MODES = {"bike": "cycling", "foot": "walking", "transit": "walking"}
_ABOARD = {Passage.FERRY: "ferry", Passage.WAIT: "train", Passage.RIDE: "train"}
_TYPES = [move.name.lower().replace("_", " ") for move in Move]


class Directions:
    """The steps of any course on one map."""

    def __init__(self, roads: Roads) -> None:
        self._names, self._junctions = roads.names, junctions_of(roads)
        own = _OWN_MODES.get(roads.profile.mode, "driving")
        self._modes = [_ABOARD.get(passage, own) for passage in Passage]
        self.keeps_left = drives_on_left(country_at(*place_on(roads)))

    def steps(
        self, course: Course, begin: int, end: int, geometry: Callable[[Floats], Any]
    ) -> list[dict[str, Any]]:
        """From one point of a course to another, ending with the arrival."""
        rows = manoeuvres(self._junctions, course, begin, end)
        points = [*rows[:, POINT].tolist(), end]
        so_far, locations = course.so_far[points].tolist(), course.lon_lat[points].tolist()
        steps = []
        for at, row in enumerate(rows.tolist()):
            start, move, angle, before, after, name, passage, exit_number, *others = row
            kind, arms = _TYPES[move], {"in": (before + 180) % 360, "out": after}
            line = course.lon_lat[start : points[at + 1] + 1]
            said = {"type": kind, "bearing_before": before, "bearing_after": after}
            if kind == "depart":
                said["bearing_before"], arms = 0, {"out": after}
            elif kind == "arrive":
                said["bearing_after"], arms, line = 0, {"in": arms["in"]}, line.repeat(2, axis=0)
            else:
                said["modifier"] = _modifier(angle, is_fork=kind == "fork")
            if exit_number > 0:
                said["exit"] = exit_number
            said["location"] = locations[at]
            steps.append(
                {
                    **measures(so_far[at], so_far[at + 1]),
                    "geometry": geometry(line),
                    "name": self._names[name],
                    "mode": self._modes[passage],
                    "driving_side": "left" if self.keeps_left else "right",
                    "maneuver": said,
                    "intersections": [_intersection(locations[at], arms, others)],
                }
            )
        return steps


def summary_of(steps: list[dict[str, Any]]) -> str:
    """The two names that are followed furthest, in the order of travel."""
    length_m: dict[str, float] = {}
    for step in steps:
        if name := step["name"]:
            length_m[name] = length_m.get(name, 0) + step["distance"]
    longest = sorted(length_m, key=length_m.__getitem__)[-2:]
    return ", ".join(name for name in length_m if name in longest)


def _modifier(angle: int, *, is_fork: bool) -> str:
    side, size = "right" if angle > 0 else "left", abs(angle)
    if is_fork or FORK_DEGREES < size <= TURN_DEGREES:
        return f"slight {side}"
    if size > SHARP_DEGREES:
        return "uturn" if size == 180 else f"sharp {side}"
    return side if size > TURN_DEGREES else "straight"


def _intersection(location: list[float], arms: dict[str, int], others: list[int]) -> dict[str, Any]:
    """Only the way that the route came by is marked as closed."""
    headings = sorted({*arms.values(), *others} - {-1})
    closed = arms.get("in") if arms.get("in") != arms.get("out", arms.get("in")) else None
    found = {
        "location": location,
        "bearings": headings,
        "entry": [each != closed for each in headings],
    }
    for name, heading in arms.items():
        found[name] = headings.index(heading)
    return found
