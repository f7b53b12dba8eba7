"""The report's tables, in a person's units and with their margins."""

import math

from trodden.explanation import as_stated
from trodden.findings import UNCLEAR, Findings
from trodden.irl.preferences import RoadPreference, TurnPreference, feels
from trodden.pages.document import Html, note, section, table, tag
from trodden.run import Run
from trodden_server.report.choices import LEAST_CHANGE, LEAST_SHARE_OF_TRAFFIC, Choice
from trodden_server.report.speeds import Speed, Speeds, kmh

DEVIATIONS = 2
MAIN_TURNS = "left", "right", "signal", "stop", "crossing", "signalled_crossing", "board"
_CHANGES_SHOWN, _LEAST_CHANGE, _LEAST_CHANGE_S = 4, 0.02, 0.5


def speed_table(title: str, speeds: Speeds, rows: list[Speed], *, are_streets: bool) -> Html:
    """Of classes of road, or of streets."""
    cells = (
        (
            _link(each.name) if are_streets else sentence(each.name.replace("_", " ")),
            _share(each.share_of_traffic),
            kmh(each.kmh) + _plus_minus(speeds.whole_margin(each)),
            kmh(each.free_flow_kmh),
        )
        for each in rows
    )
    return tag("div", table([title, "Traffic", "Speed", "Profile's guess"], cells))


def choice_table(title: str, run: Run, choices: list[Choice], kind: str) -> Html:
    """`kind` is "edge" or "street"."""

    def name(choice: Choice) -> str:
        if kind == "street":
            return _link(choice.road.label)
        return sentence(choice.road.label) + f" (mostly also {', '.join(choice.same)})" * bool(
            choice.same
        )

    rows = [
        (
            name(each),
            _felt(run, kind, each.road),
            f"{_share(each.road.share_of_fastest)} to {_share(each.road.share_of_traffic)}",
        )
        for each in choices
    ]
    return tag("div", table([title, "Feels", "Traffic"], rows))


def turn_table(run: Run, turns: list[TurnPreference]) -> Html:
    """What each takes, if that was learned, and what it feels like."""
    findings, has_times = Findings(run), bool(run.model.times)

    def felt(turn: TurnPreference) -> str:
        if not findings.has_turn(turn):
            return f"{_seconds(turn.starting_cost_s)}, assumed"
        return _seconds(turn.cost_s) + _plus_minus(
            DEVIATIONS * run.noise.get(f"turn.{turn.name}", 0)
        )

    def delay(turn: TurnPreference) -> str:
        spread = math.exp(min(findings.time_margin(f"turn.{turn.name}") / (turn.delay_s or 1), 3))
        return f"{turn.delay_s / spread:.0f} to {turn.delay_s * spread:.0f} s"

    rows = ((sentence(each.label), *[delay(each)] * has_times, felt(each)) for each in turns)
    return tag("div", table(["Junctions", *["Delay"] * has_times, "Feels like"], rows))


def every_figure(run: Run) -> Html:
    """Those that explanations of routes quote, folded away."""
    findings, features = Findings(run), run.model.profile.edge_features
    roads = as_stated(run.preferences, unclear := findings.unclear).roads
    rows, neutral = [], []
    for road in sorted(roads, key=lambda road: -road.share_of_traffic):
        if features[road.name].is_bookkeeping:
            continue
        is_assumed = (key := f"edge.{road.name}") in unclear
        margin = 0 if is_assumed else DEVIATIONS * run.noise.get(key, 0)
        if abs(math.log(road.factor)) < max(margin, LEAST_CHANGE):
            neutral.append(road.label)
        else:
            figure = f"{feels(road.factor)}, assumed" if is_assumed else _felt(run, "edge", road)
            rows.append((sentence(road.label), figure, _share(road.share_of_traffic)))
    others = [turn for turn in run.preferences.turns if turn.name not in MAIN_TURNS]
    return tag(
        "details",
        tag("summary", "Every kind of road and of junction"),
        note("An assumed figure is the profile's, where nothing clear was learned."),
        table(["Roads", "Feel", "Traffic"], rows),
        note(f"No clear preference: {', '.join(neutral)}." * bool(neutral)),
        turn_table(run, others),
    )


def context_tables(run: Run) -> list[Html]:
    """For each period and each condition, the largest changes from the plain costs."""
    contexts = run.model.contexts
    if not contexts.terms:
        return []
    gauge, plain, facts = run.planner.gauge, run.preferences, {}
    for term, number in contexts.alone.items():
        found, findings = gauge.describe(run.costs_by_context[number]), Findings(run, term)
        roads = [
            (abs(math.log(factor)), f"{road.label} feel {feels(factor)}")
            for road, usual in zip(found.roads, plain.roads, strict=True)
            if abs((factor := road.factor / usual.factor) - 1) >= _LEAST_CHANGE
            and road.share_of_traffic >= LEAST_SHARE_OF_TRAFFIC
            and not run.model.profile.edge_features[road.name].is_bookkeeping
            and findings.has_road(road._replace(starting_factor=usual.factor))
        ]
        turns = [
            (abs(extra_s) / usual.cost_s, f"{turn.label} costs {extra_s:+.1f} s")
            for turn, usual in zip(found.turns, plain.turns, strict=True)
            if abs(extra_s := turn.cost_s - usual.cost_s) >= _LEAST_CHANGE_S
            and findings.has_turn(turn._replace(starting_cost_s=usual.cost_s))
        ]
        changes = [words for _, words in sorted(roads + turns, reverse=True)[:_CHANGES_SHOWN]]
        facts[sentence(term)] = sentence("; ".join(changes) or UNCLEAR) + "."
    return [section("How preferences change with time and condition", facts, level=3)]


def _link(street: str) -> Html:
    return tag("button", street, class_="link")


def _felt(run: Run, kind: str, road: RoadPreference) -> str:
    margin = 100 * road.factor * DEVIATIONS * run.noise.get(f"{kind}.{road.name}", 0)
    star = "" if Findings(run).is_beyond_time(road, kind) else " *"
    return feels(road.factor) + _plus_minus(margin) + star


def _plus_minus(margin: float) -> str:
    return f" ±{margin:.{int(margin < 1.95)}f}" if 0.05 <= margin < math.inf else ""


def _share(share: float) -> str:
    return f"{share:.{int(share < 0.0995)}%}" if share >= 0.0005 else "under 0.1%"


def _seconds(value_s: float) -> str:
    return f"{value_s:.{int(value_s < 9.95)}f} s"


def sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
