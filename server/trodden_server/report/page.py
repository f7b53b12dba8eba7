"""The report's layout: figures, the map, preferences, progress and privacy."""

import math

from trodden.findings import Findings
from trodden.irl.preferences import Gauge
from trodden.irl.street_terms import way_keys
from trodden.pages.document import Html, asset, columns, document, lead, note, tag
from trodden.pages.map import SCRIPT, STRONGEST_FACTOR, map_figure
from trodden.pages.plot import line_plot
from trodden.run import Run
from trodden_server.report.budget_page import budget_parts
from trodden_server.report.budget_statement import state_budget
from trodden_server.report.tables import (
    DEVIATIONS,
    context_tables,
    preference_tables,
    street_tables,
)

_MOST_TICKS = 8


def report_page(run: Run) -> str:
    """The whole page."""
    roads, privacy = run.map.roads, run.privacy
    gauge = Gauge(roads)
    change, terms = gauge.change(run.costs)[0], run.model.street_terms(way_keys(roads))
    has_findings = Findings(run).has_any
    scale = (
        f"Favoured: {1 - 1 / STRONGEST_FACTOR:.0%} shorter",
        f"Avoided: {STRONGEST_FACTOR - 1:.0%} longer",
    )
    parts = [
        lead(privacy.headline, alarm=not privacy.private),
        *([] if has_findings else [lead(Findings(run).nothing_learned)]),
        _tiles(run),
        tag("h2", "Roads that people favour and avoid"),
        note(
            "How long each road feels, against the starting profile and the map's average road. "
            "Click a road for its figure. Close up, each direction has its own colour."
        ),
        map_figure(
            "Favoured and avoided roads", roads, focus=terms != 0, change=change * has_findings
        ),
        tag("div", *(tag("span", end) for end in scale), class_="legend"),
        *preference_tables(run, gauge.describe(run.costs)),
        *street_tables(run, terms),
        *context_tables(run, gauge),
        tag("h2", "Progress by round"),
        *_progress(run),
        tag("h2", "Privacy"),
        *budget_parts(state_budget(privacy), level=3),
    ]
    title = f"What roads cost by {roads.profile.mode}"
    return document(title, parts, script=SCRIPT + asset(__package__, "report.js"))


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
