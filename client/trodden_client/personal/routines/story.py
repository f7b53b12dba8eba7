"""A day's beliefs in words, and as plain values for JSON."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from trodden_client.personal.routines.follower import Belief
from trodden_client.personal.routines.model import Routines

# A mode that is believed for a shorter time is not worth a line.
_SHORTEST_SPELL_S = 45.0
_SURE = 0.9
_ALARMS = {"wrong_turn": "Off the usual way: a wrong turn?", "missed_stop": "Past the usual stop."}
_MODES = {"foot": "On foot", "unknown": "Off the map"}


class Event(NamedTuple):
    """`belief` is a position among the day's beliefs."""

    belief: int
    text: str
    is_alarm: bool = False


def facts_of(belief: Belief, routines: Routines) -> dict[str, Any]:
    """docs/routines.md describes each."""
    chances = belief.goal_chances.round(3).tolist()
    return {
        "time_s": belief.time_s,
        "lat": belief.lat,
        "lon": belief.lon,
        "radius_m": round(belief.radius_m, 1),
        "has_fix": belief.has_fix,
        "mode": belief.mode,
        "goal": None if belief.goal is None else belief.goal + 1,
        "goal_name": None if belief.goal is None else routines.places[belief.goal].name,
        "goal_chances": chances,
        "next_goal": None if belief.next_goal is None else belief.next_goal + 1,
        "bayes_factor": round(belief.bayes_factor, 1),
        "alarm": belief.alarm,
    }


def mode_in_words(mode: str) -> str:
    """Of any mode but a stay."""
    return _MODES.get(mode, f"By {mode}")


def tell(beliefs: Sequence[Belief], routines: Routines) -> list[Event]:
    """Each stay, change of mode and alarm, and the moment that each goal became clear."""
    events, told, expected = [], "", None
    for (mode, stay), members in groupby(range(len(beliefs)), lambda row: _spell(beliefs[row])):
        first, *_, last = (rows := list(members)) * 2
        ends_s = beliefs[min(last + 1, len(beliefs) - 1)].time_s
        text = mode_in_words(mode) if stay is None else f"At {routines.places[stay].name}"
        is_brief = ends_s - beliefs[first].time_s < _SHORTEST_SPELL_S and last + 1 < len(beliefs)
        if text != told and not is_brief:
            events.append(Event(first, f"{text}."))
            told, expected = text, expected if stay is None else stay
        for row in rows:
            belief, goal = beliefs[row], beliefs[row].goal
            if stay is None and goal not in (None, expected) and belief.goal_chances[goal] >= _SURE:
                assert goal is not None
                events.append(Event(row, f"Heading for {routines.places[goal].name}."))
                expected = goal
            if belief.alarm and not (row and beliefs[row - 1].alarm):
                events.append(Event(row, _ALARMS[belief.alarm], is_alarm=True))
    return events


def _spell(belief: Belief) -> tuple[str, int | None]:
    return belief.mode, belief.goal if belief.mode == "stay" else None
