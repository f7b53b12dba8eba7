"""Turn-by-turn directions, as OSRM's steps."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from trodden.arrays import Bools, Floats, Ints, ranges
from trodden.roads.network import Passage, Roads, points_on_edges
from trodden.roads.sphere import bearings
from trodden.roads.turns import FORK_DEGREES, HEADING_OVER_M, SHARP_DEGREES, TURN_DEGREES
from trodden_server.service.course import Course

_MODES = {"bike": "cycling", "foot": "walking", "transit": "walking"}
_ABOARD = {Passage.FERRY: "ferry"} | dict.fromkeys(
    (Passage.WAIT, Passage.RIDE, Passage.GET_OFF), "train"
)


def steps_of(
    roads: Roads, course: Course, begin: int, end: int, geometry: Callable[[Floats], Any]
) -> list[dict[str, Any]]:
    """The steps from one point of a course to another, ending with the arrival."""
    turned = begin + np.flatnonzero(course.turn[begin + 1 : end + 1] >= 0)
    turned = turned[turned > begin]
    at = np.r_[begin, turned, end]
    edge, turn = course.edge[np.minimum(at + 1, end)], course.turn[turned + 1]
    before, after = _headings(roads, course, at, edge)
    segment, usual = roads.edges.segment[edge], _MODES.get(roads.profile.mode, "driving")
    passage = roads.segments.passage[segment]
    # A wait is named for its stop, and the ride after it for its line.
    named = np.where(passage == Passage.WAIT, np.roll(segment, -1), segment)
    names = [roads.names[name] for name in roads.segments.name[named].tolist()]
    modes = [_ABOARD.get(each, usual) for each in passage.tolist()]
    is_round = _is_on_roundabout(roads, edge).tolist()
    others = [[], *_other_ways_on(roads, turn, edge[1:-1], segment[:-2]), []]
    is_back = (segment == np.roll(segment, 1)).tolist()

    moves: dict[int, dict[str, Any]] = {0: {"type": "depart"}}
    for row in range(1, len(at) - 1):
        angle = _angle(before[row], after[row])
        move: dict[str, Any] = {"modifier": "uturn" if is_back[row] else _modifier(angle)}
        rivals = [_angle(before[row], heading) for heading in others[row]]
        latest = max(moves)
        if is_round[row - 1] and "exit" in moves[latest]:
            moves[latest]["exit"] += bool(rivals) or not is_round[row]
            if not is_round[row]:
                names[latest], moves[row] = names[row], move | {"type": "exit roundabout"}
        elif modes[row] != modes[row - 1]:
            moves[row] = move | {"type": "notification"}
        elif is_round[row] and not is_round[row - 1]:
            moves[row] = move | {"type": "roundabout", "exit": 0}
        elif modes[row] == usual:
            is_renamed = names[row] not in ("", names[latest])
            if found := _move(angle, rivals, is_renamed=is_renamed, is_back=is_back[row]):
                moves[row] = move | found
    moves[len(at) - 1] = {"type": "arrive"}

    steps, points = [], at[[*moves, -1]].tolist()
    for (row, move), start, stop in zip(moves.items(), points, points[1:], strict=False):
        location = course.lon_lat[start].tolist()
        if move.get("exit") == 0:  # The leg ends on the roundabout.
            del move["exit"]
        is_first, is_last = row == 0, row == len(at) - 1
        headings = {
            "bearing_before": before[row] * (not is_first),
            "bearing_after": after[row] * (not is_last),
        }
        arms = {"in": (before[row] + 180) % 360} if not is_first else {}
        arms |= {"out": after[row]} if not is_last else {}
        steps.append(
            {
                **course.measures(start, stop),
                "geometry": geometry(
                    course.lon_lat[[start, stop] if is_last else slice(start, stop + 1)]
                ),
                "name": names[row],
                "mode": modes[row],
                "maneuver": {**move, **headings, "location": location},
                "intersections": [_intersection(location, arms, others[row])],
            }
        )
    return steps


def summary_of(steps: list[dict[str, Any]]) -> str:
    """The two names that are followed furthest, in the order of travel."""
    length_m: Counter[str] = Counter()
    for step in steps:
        length_m[step["name"]] += step["distance"]
    del length_m[""]
    longest = dict(length_m.most_common(2))
    return ", ".join(name for name in length_m if name in longest)


def _move(angle: int, rivals: list[int], *, is_renamed: bool, is_back: bool) -> dict[str, str]:
    """What to say at a junction, given the angles of the other ways on. Often it is nothing."""
    if is_back or (rivals and abs(angle) > TURN_DEGREES):
        return {"type": "turn" if is_renamed else "continue"}
    if close := [rival for rival in rivals if abs(rival - angle) < TURN_DEGREES]:
        nearest = min(close, key=abs)
        if is_renamed or abs(angle) >= abs(nearest):
            return {
                "type": "fork",
                "modifier": "slight right" if angle > nearest else "slight left",
            }
    return {"type": "new name"} if is_renamed else {}


def _angle(before: int, after: int) -> int:
    """Right is positive."""
    return (after - before + 180) % 360 - 180


def _modifier(angle: int) -> str:
    side = "right" if angle > 0 else "left"
    if abs(angle) <= TURN_DEGREES:
        return f"slight {side}" if abs(angle) > FORK_DEGREES else "straight"
    return f"sharp {side}" if abs(angle) > SHARP_DEGREES else side


def _headings(roads: Roads, course: Course, at: Ints, edge: Ints) -> tuple[list[int], list[int]]:
    """Into and out of each of the points. The first and the last go by their piece of road."""
    corners, pieces = roads.segments.point, np.array([at[0] + 1, at[-1]])
    first, last = _whole(
        bearings(corners[course.corner_behind[pieces]], corners[course.corner[pieces]])
    )
    into, out_of = (
        _heading(roads, edge[:-2], at_end=True),
        _heading(roads, edge[1:-1], at_end=False),
    )
    return [first, *into, last], [first, *out_of, last]


def _heading(roads: Roads, edge: Ints, *, at_end: bool) -> list[int]:
    near = np.minimum(HEADING_OVER_M / roads.edges.length_m[edge], 0.5)
    shares = np.r_[1 - near, 1 + 0 * near] if at_end else np.r_[0 * near, near]
    points = points_on_edges(roads.segments, roads.edges, np.r_[edge, edge], shares)
    return _whole(bearings(points[: len(edge)], points[len(edge) :]))


def _whole(degrees: Floats) -> list[int]:
    return [round(each) % 360 for each in degrees.tolist()]


def _other_ways_on(roads: Roads, turn: Ints, taken: Ints, came_by: Ints) -> list[list[int]]:
    """At each turn, the headings of the other streets that could be entered."""
    turns, segments = roads.turns, roads.segments
    begin, end = (turns.first_out[turns.from_edge[turn] + shift] for shift in (0, 1))
    row, edge = (
        np.repeat(np.arange(len(turn)), end - begin),
        turns.to_edge[ranges(begin, end - begin)],
    )
    segment = roads.edges.segment[edge]
    is_other = (edge != taken[row]) & (segment != came_by[row])
    is_other &= segments.passage[segment] == Passage.STREET
    others: list[list[int]] = [[] for _ in turn]
    headings = _heading(roads, edge[is_other], at_end=False)
    for at, heading in zip(row[is_other].tolist(), headings, strict=True):
        others[at].append(heading)
    return others


def _is_on_roundabout(roads: Roads, edge: Ints) -> Bools:
    names = list(roads.profile.edge_features)
    if "roundabout" not in names:
        return np.zeros(len(edge), bool)
    return np.asarray(roads.edges.features[edge, names.index("roundabout")] > 0)


def _intersection(location: list[float], arms: dict[str, int], others: list[int]) -> dict[str, Any]:
    headings = sorted({*arms.values(), *others})
    return {
        "location": location,
        "bearings": headings,
        "entry": [each != arms.get("in") or each == arms.get("out", each) for each in headings],
        **{name: headings.index(heading) for name, heading in arms.items()},
    }
