"""The report's tables: preferences in a person's units, with the margin that the noise adds."""

import math

import numpy as np

from trodden.arrays import Floats
from trodden.findings import UNCLEAR, Findings
from trodden.irl.preferences import LEAST_SHARE_OF_MAP, Gauge, Preferences, RoadPreference, feels
from trodden.pages.document import Html, columns, note, section, table, tag
from trodden.pages.plot import bar
from trodden.run import Run

DEVIATIONS = 2
_STREETS_SHOWN, _SHORTEST_STREET_M = 6, 500.0
_CHANGES_SHOWN, _LEAST_CHANGE, _LEAST_CHANGE_S = 4, 0.02, 0.5


def preference_tables(run: Run, found: Preferences) -> list[Html]:
    """Kinds of road beside kinds of turn."""
    findings = Findings(run)
    roads = sorted(found.roads, key=lambda road: road.factor)
    common = [road for road in roads if road.share_of_map >= LEAST_SHARE_OF_MAP]
    rare = [road for road in roads if road.share_of_map < LEAST_SHARE_OF_MAP]
    reach = max([abs(math.log(road.factor)) + _margin(run, road) for road in roads] + [0.1])

    def road_table(kinds: list[RoadPreference]) -> Html:
        rows = [
            (
                _sentence(road.label),
                findings.feels(road),
                f"±{road.factor * _margin(run, road):.0%}" if run.noise else "",
                bar(math.log(road.factor) * findings.has_road(road), _margin(run, road), reach),
            )
            for road in kinds
        ]
        return table(["Roads", "Feel", "Noise" * bool(run.noise), ""], rows)

    turns = [
        (
            _sentence(turn.label),
            _seconds(turn.cost_s) if findings.has_turn(turn) else UNCLEAR,
            f"±{_seconds(DEVIATIONS * run.noise.get(f'turn.{turn.name}', 0))}" if run.noise else "",
            _seconds(turn.starting_cost_s),
        )
        for turn in sorted(found.turns, key=lambda turn: -turn.cost_s)
    ]
    more = tag("details", tag("summary", "Rare kinds, which few trips meet"), road_table(rare))
    margins = (
        " The privacy noise is unlikely to have moved a figure by more than its ±. That leaves out "
        "how other people would differ."
    )
    return [
        tag("h2", "Preferences"),
        note(
            "Each figure is the mean over all roads or turns of its kind, whatever else they are, "
            "so figures do not add up." + margins * bool(run.noise)
        ),
        columns(
            tag("div", road_table(common), more if rare else ""),
            tag("div", table(["Turns", "Cost", "Noise" * bool(run.noise), "At the start"], turns)),
        ),
    ]


def street_tables(run: Run, term: Floats) -> list[Html]:
    """The named streets whose own terms are lowest and highest, over both their directions."""
    roads = run.map.roads
    name, length_m = roads.segments.name[roads.edges.segment], roads.edges.length_m
    street_m = np.bincount(name, length_m * (name > 0))
    mean = np.bincount(name, term * length_m) / np.maximum(street_m, 1)
    order = np.argsort(mean * (street_m >= _SHORTEST_STREET_M), kind="stable")
    sides = []
    for title, sign in (("Favoured", -1), ("Avoided", 1)):
        rows = [
            (tag("button", roads.names[street], class_="link"), feels(math.exp(mean[street])))
            for street in order[::-sign][:_STREETS_SHOWN].tolist()
            if sign * mean[street] >= _LEAST_CHANGE
            and street_m[street] >= _SHORTEST_STREET_M
            and Findings(run).has_street(mean[street])
        ]
        sides += [tag("div", table([title, "Feels"], rows))] if rows else []
    if not sides:
        return []
    margin = DEVIATIONS * run.noise.get("streets", 0)
    words = "Against other roads with the same tags. Click a name to see it on the map."
    words += f" Noise adds about ±{margin:.0%} to a stretch of street." * bool(margin)
    return [tag("h2", "Streets with a cost of their own"), note(words), columns(*sides)]


def context_tables(run: Run, gauge: Gauge) -> list[Html]:
    """For each period and each condition, the largest changes from the plain costs."""
    contexts = run.model.contexts
    if not contexts.terms:
        return []
    plain, facts = gauge.describe(run.costs), {}
    for term, number in contexts.alone.items():
        found, findings = gauge.describe(run.costs_by_context[number]), Findings(run, term)
        roads = [
            (abs(math.log(factor)), f"{road.label} feel {feels(factor)}")
            for road, usual in zip(found.roads, plain.roads, strict=True)
            if abs((factor := road.factor / usual.factor) - 1) >= _LEAST_CHANGE
            and road.share_of_map >= LEAST_SHARE_OF_MAP
            and findings.has_road(road._replace(factor=factor))
        ]
        turns = [
            (abs(extra_s) / usual.cost_s, f"{turn.label} costs {extra_s:+.1f} s")
            for turn, usual in zip(found.turns, plain.turns, strict=True)
            if abs(extra_s := turn.cost_s - usual.cost_s) >= _LEAST_CHANGE_S
            and findings.has_turn(turn._replace(starting_cost_s=usual.cost_s))
        ]
        changes = [words for _, words in sorted(roads + turns, reverse=True)[:_CHANGES_SHOWN]]
        facts[_sentence(term)] = _sentence("; ".join(changes) or UNCLEAR) + "."
    return [section("By time and condition, against the plain costs", facts)]


def _margin(run: Run, road: RoadPreference) -> float:
    return DEVIATIONS * run.noise.get(f"edge.{road.name}", 0)


def _seconds(value_s: float) -> str:
    return f"{value_s:.{int(value_s < 9.95)}f} s"


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
