"""The report's layout: an analyst's questions in turn, and then how the run went."""

import math

import numpy as np

from trodden.findings import Findings
from trodden.irl.flows import TRIPS
from trodden.irl.street_terms import way_keys
from trodden.pages.document import Html, asset, columns, data, document, lead, note, tag
from trodden.pages.map import SCRIPT, map_figure
from trodden.pages.plot import line_plot
from trodden.run import Run
from trodden_server.report import tables
from trodden_server.report.budget_page import budget_parts
from trodden_server.report.budget_statement import state_budget
from trodden_server.report.choices import chosen_kinds, chosen_streets
from trodden_server.report.speeds import Day, Speeds
from trodden_server.report.tables import DEVIATIONS, MAIN_TURNS

NO_TIMES = "No travel times were learned, so speeds are the profile's guesses at free flow."
_MOST_TICKS, _ROWS_SHOWN = 8, 8


def report_page(run: Run) -> str:
    """The whole page."""
    privacy, times = run.privacy, run.model.times
    speeds = Speeds(run, times) if times else None
    parts = [
        lead(privacy.headline, alarm=not privacy.private),
        *_map(run, speeds),
        tag("h2", "How fast are roads really?"),
        *(_speeds(speeds) if speeds else [tag("p", NO_TIMES)]),
        *(_hours(run, speeds) if speeds else []),
        tag("h2", "What do people prefer beyond time?"),
        *_choices(run),
        *tables.context_tables(run),
        tag("h2", "How training went"),
        _tiles(run),
        *_progress(run),
        tag("h2", "Privacy"),
        *budget_parts(state_budget(privacy), level=3),
    ]
    title = f"What roads cost by {run.planner.mode}"
    return document(title, parts, script=SCRIPT + asset(__package__, "report.js"))


def _map(run: Run, speeds: Speeds | None) -> list[Html]:
    """A named street has the one figure that the tables give it."""
    gauge, roads, has_findings = run.planner.gauge, run.map.roads, Findings(run).has_any
    streets, change = gauge.streets, gauge.change(run.costs)[0]
    is_named = streets.members.sum(axis=1) > 0
    factor = np.exp(np.where(is_named, streets.members @ gauge.mean(streets, change), change))
    values = {"learned": 1.0 * gauge.flows.learned, "fastest": 1.0 * gauge.flows.fastest}
    layers = {"traffic": "Traffic against the fastest routes"}
    if has_findings:
        layers, values["feels"] = {"feels": "Preference"} | layers, 100 * (factor - 1)
    if speeds:
        pace = speeds.paces[0]
        of_street = np.where(is_named, streets.members @ gauge.mean(streets, pace), pace)
        layers, values["speed"] = {"speed": "Speed"} | layers, 10 / pace
        values["streetSpeed"] = 10 / of_street
    buttons = (
        tag("label", Html(f'<input type="radio" name="layer" value="{name}">'), f" {words}")
        for name, words in layers.items()
    )
    focus = run.model.street_terms(way_keys(roads)) != 0
    return [
        tag("div", *buttons, class_="layers"),
        map_figure("What was learned", roads, focus=focus, values=values),
        tag("div", tag("span"), tag("span"), class_="legend"),
        data("usual", {"kmh": speeds and speeds.kmh, "trips": TRIPS}),
        note(
            f"Click a road for its figures. Traffic is modelled, from {TRIPS:,} routes between "
            "random places, and is no count. All figures below are weighed by it."
        ),
    ]


def _speeds(speeds: Speeds) -> list[Html]:
    lists = {"Busiest streets": speeds.by_street(), "Unusually slow streets": speeds.slow_streets()}
    found = [tables.speed_table("Class of road", speeds, speeds.by_class(), are_streets=False)]
    found += [
        tables.speed_table(title, speeds, rows[:_ROWS_SHOWN], are_streets=True)
        for title, rows in lists.items()
        if rows
    ]
    return [
        tag("p", speeds.in_words()),
        columns(*found),
        note("Speeds are for the hours when people travel. A ± is the doubt that is left."),
    ]


def _hours(run: Run, speeds: Speeds) -> list[Html]:
    title, days = tag("h2", "When is it slow?"), speeds.days()
    if not days:
        return [title, tag("p", "The noise hides when people travel, so this is not known.")]
    return [
        title,
        tag("p", " ".join(day.in_words() for day in days)),
        columns(*map(_day_plot, days)),
        note(
            f"Against the usual trip, by the clock in {run.timezone}. The band is the margin. "
            "Hours that are not known to have had trips are left out."
        ),
    ]


def _day_plot(day: Day) -> Html:
    hours = np.flatnonzero(day.is_travelled)
    points = [(hour + 0.5, 100 * math.expm1(day.change[hour])) for hour in hours.tolist()]
    ticks = {float(at): f"{at:02}:00" for at in range(0, 24, 3) if hours[0] < at <= hours[-1]}
    slowest, margins = max(points, key=lambda point: point[1]), 100 * day.margin[hours]
    title = f"{day.kind.capitalize()}s: % longer"
    return line_plot(title, points, "Time of departure", ticks, slowest, margins.tolist())


def _choices(run: Run) -> list[Html]:
    findings, kinds, streets = Findings(run), chosen_kinds(run), chosen_streets(run)
    turns = [turn for turn in run.preferences.turns if turn.name in MAIN_TURNS]
    lists = [
        ("Kinds of road", kinds, "edge"),
        ("Favoured streets", [each for each in streets if each.road.factor < 1], "street"),
        ("Avoided streets", [each for each in streets if each.road.factor > 1], "street"),
    ]
    lists = [(title, rows[:_ROWS_SHOWN], kind) for title, rows, kind in lists if rows]
    found = [tables.choice_table(title, run, rows, kind) for title, rows, kind in lists]
    every = tables.every_figure(run)
    return [
        tag("p", findings.nothing_learned)
        if not findings.has_any
        else tag(
            "p",
            "A road that feels 20% longer is chosen as if it took 20% more time than it does. "
            "Traffic is its share of the distance on the fastest routes, and then on the learned "
            "ones. What moves most traffic comes first.",
        ),
        columns(*found[:1], tables.turn_table(run, turns), *found[1:]),
        note(
            "* This may be speed after all, since its travel time is not known well enough. "
            * any(" *</td>" in each for each in (*found, every))
            + "A ± on how something feels is what the privacy noise may have added."
            * bool(run.noise)
        ),
        every,
    ]


def _tiles(run: Run) -> Html:
    privacy, gain = run.privacy, run.gain()
    margin = f" ±{DEVIATIONS * gain.noise:.3f}" if gain and gain.noise else ""
    tiles = [
        (f"{privacy.devices:,}", "people" if privacy.devices > 1 else "person"),
        (
            f"{sum(each.devices > 0 for each in run.rounds)} of {len(run.rounds)}",
            "rounds gave a sum",
        ),
        (f"{gain.value:+.3f}" if gain and gain.is_clear else "No clear", f"gain in score{margin}"),
        (f"{privacy.epsilon:.3g}", "epsilon") if privacy.private else ("None", "privacy"),
    ]
    cells = (tag("div", tag("b", figure), label) for figure, label in tiles)
    return tag("div", *cells, class_="tiles")


def _progress(run: Run) -> list[Html]:
    gains = [
        (each.round + 1.0, each.score - each.starting_score, each.gain_noise or 0.0)
        for each in run.rounds
        if each.score is not None and each.starting_score is not None
    ]
    if not gains:
        return [note("No round had enough answers, so nothing was learned.")]
    every = math.ceil(len(run.rounds) / _MOST_TICKS)
    ticks = {float(number): str(number) for number in range(1, len(run.rounds) + 1, every)}
    points = [(number, gain) for number, gain, _ in gains]
    summed = [(each.round + 1.0, float(each.devices)) for each in run.rounds]
    margins = [DEVIATIONS * noise for _, _, noise in gains]
    shown = {at: text for at, text in ticks.items() if points[0][0] <= at <= points[-1][0]}
    return [
        note(
            "The mirror score says how well a route reflects a person's own track, from 0 to 1. "
            "The gain is over the starting profile, on the trips that were trained on."
            + " The band is what the noise may add."
            * any(margins)
        ),
        columns(
            line_plot("Gain in mirror score", points, "Round", shown, points[-1], margins),
            line_plot("Devices in the sum", summed, "Round", ticks, summed[-1]),
        ),
    ]


def progress_plots(run: Run, caption: str) -> str:
    """The plots of progress as a frame, so that their styles stay out of the page that holds it."""
    page = document(caption, _progress(run))
    return tag("iframe", srcdoc=page, width="100%", height="480", style="border: 0")
