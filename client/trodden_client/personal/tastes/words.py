"""Questions, and what has been learned, in a person's terms."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from trodden.arrays import Bools, Floats
from trodden.explanation import in_km, in_minutes
from trodden.irl.preferences import feels
from trodden.routing.shapes import trace
from trodden_client.personal.tastes.answers import OTHER, SITUATIONS, TIME, Situation
from trodden_client.personal.tastes.candidates import Candidates
from trodden_client.personal.tastes.extents import Unit, units
from trodden_client.personal.tastes.inference.posterior import MODES, Posterior
from trodden_client.personal.tastes.inference.traits import Traits, label_of
from trodden_client.personal.tastes.interview import Question

WHEN: dict[Situation, str] = {
    "usual": "on a usual day",
    "late": "when you are late",
    "rain": "in the rain",
    "dark": "after dark",
}
_CHOICES = {"a": "Route A", "b": "Route B", "same": "No difference"}
# How to say an amount, and that there is more or less.
_BY_UNIT: dict[Unit, tuple[Callable[[float], str], str, str]] = {
    "length_m": (in_km, "More on", "Less on"),
    "height_m": ("{:.0f} m".format, "Larger", "Smaller"),
    "time_s": (in_minutes, "Longer", "Shorter"),
    "turns": ("{:.0f}".format, "More often", "Less often"),
}
MOST_FINDINGS = 6
# In standard deviations: what is worth saying, and what is said without "probably".
_LIKELY, _SURE = 0.9, 2.0
_LEAST_CHANGE, _CLEAR_CHANCE = 0.08, 0.85


def screen(question: Question, candidates: Candidates) -> dict[str, Any]:
    """All that the page shows of a question."""
    roads, routes = candidates.roads, candidates.routes_of(question.pair)
    time_s = candidates.planner.durations_s(routes, np.ones(2))
    length_m = routes.total(roads.edges.length_m)
    rows = [["Time", *map(in_minutes, time_s)], ["Distance", *map(in_km, length_m)]]
    chosen, labels = question.topic.chosen or 0, _CHOICES | {OTHER: "Something else"}
    labels[TIME] = "It is quicker"
    unit = dict(zip(roads.profile.weight_names, units(roads.profile), strict=True))
    for name in question.topic.shown:
        both = candidates.extents(question.pair, name)
        label, (amount, more, less) = label_of(name, roads.profile), _BY_UNIT[unit[name]]
        rows.append([_capital(label), *map(amount, both)])
        labels[name] = f"{more if both[chosen] > both[1 - chosen] else less} {label}"
    options = question.options if question.ask.about == "reason" else _CHOICES
    shapes = trace(roads, routes)
    return {
        "prompt": _prompt(question),
        "is_follow_up": bool(question.topic.replies),
        "lines": [line.tolist() for line in np.split(shapes.lon_lat(), shapes.first[1:-1])],
        "rows": rows,
        "options": [{"answer": option, "label": labels[option]} for option in options],
    }


def _prompt(question: Question) -> str:
    topic, when = question.topic, WHEN[question.ask.situation]
    if not topic.replies:
        return f"Which route would you take {when}?"
    before = "You saw no difference" if topic.chosen is None else f"You chose {'AB'[topic.chosen]}"
    if question.ask.about == "reason":
        return f"{before}. What decided it?"
    return f"{before} {WHEN[topic.replies[0].situation]}. Which would you take {when}?"


class Finding(NamedTuple):
    """A trait in one mode. `change` is to the feature's weight, with its standard `deviation`."""

    mode: str
    trait: str
    change: float
    deviation: float
    words: str


class Portrait(NamedTuple):
    """What stands out from the population, and the chance of being hurried in each situation."""

    findings: list[Finding]
    hurried: dict[Situation, float]

    def sentences(self) -> list[str]:
        lines = [finding.words for finding in self.findings]
        for situation in SITUATIONS[1:]:
            if (chance := self.hurried[situation]) >= _CLEAR_CHANCE:
                lines.append(f"You choose differently {WHEN[situation]}, as if in a hurry.")
            elif chance <= 1 - _CLEAR_CHANCE:
                lines.append(f"You choose as usual {WHEN[situation]}.")
        return lines or ["Nothing yet sets you apart from most people."]


def portrait(posterior: Posterior, traits: Traits) -> Portrait:
    """The hurried mode is described only where it differs from what the relaxed one implies."""
    relaxed, hurried = posterior.moments(0), posterior.moments(1)
    findings = _findings(traits, 0, *relaxed, is_news=np.ones(len(traits.names), bool))
    if max(posterior.switches().values()) >= _CLEAR_CHANCE:
        is_news = np.abs(hurried[0] - relaxed[0]) > _LIKELY * hurried[1]
        findings += _findings(traits, 1, *hurried, is_news=is_news)
    return Portrait(findings, posterior.switches())


def _findings(
    traits: Traits, mode: int, mean: Floats, deviation: Floats, *, is_news: Bools
) -> list[Finding]:
    clarity = np.abs(mean) / deviation * (is_news & (np.abs(mean) >= _LEAST_CHANGE))
    found = []
    for at in np.argsort(-clarity)[: min(int((clarity >= _LIKELY).sum()), MOST_FINDINGS)]:
        words = _claim(traits, at, mean[at], "" if clarity[at] >= _SURE else " probably")
        words = f"When you hurry, {words}" if mode else _capital(words)
        found.append(Finding(MODES[mode], traits.names[at], mean[at], deviation[at], words))
    return found


def _claim(traits: Traits, trait: int, change: float, doubt: str) -> str:
    if not trait:
        more = "more" if change > 0 else "less"
        return f"time{doubt} matters {more} to you than to most people."
    label = label_of(traits.names[trait], traits.profile)
    if not traits.is_turn[trait]:
        how = feels(math.exp(change))
        return f"{label}{doubt} feel {how} to you than to most people, all else being equal."
    usual_s = math.exp(traits.exponents[traits.feature[trait - 1]])
    own_s = usual_s * math.exp(change)
    return f"{label}{doubt} costs you {own_s:.0f} s, and most people {usual_s:.0f} s."


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]
