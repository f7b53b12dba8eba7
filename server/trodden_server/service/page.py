"""The service's map page: the learned route beside the fastest, between two points."""

from trodden.irl.street_terms import way_keys
from trodden.pages.document import Html, asset, document, lead, note, table, tag
from trodden.pages.map import SCRIPT, map_figure
from trodden.run import Run

_LEARNED = (
    "Times were learned from people's trips. With no time to leave at, they are the usual ones."
)
_FREE_FLOW = "Times are at free-flow speeds, with no delay at turns."


def service_page(run: Run) -> str:
    """It asks its own server for routes, and nothing else of anyone."""
    contexts, choices = run.model.contexts, []
    if timezone := run.planner.timezone:
        field = Html('<input name="depart_at" type="datetime-local">')
        choices.append(tag("label", f"Leave at ({timezone})", field))
    if contexts.conditions:
        names = (tag("option", name, value=name) for name in contexts.conditions)
        field = tag("select", tag("option", "none", value=""), *names, name="condition")
        choices.append(tag("label", "Condition", field))
    result = tag(
        "div",
        table(["Route", "Time", "Distance"], id="routes"),
        tag("p", id="range"),
        tag("p", id="moved"),
        tag("h3", "What made the difference", id="why"),
        tag("ul", id="reasons"),
        note(_LEARNED if run.model.times else _FREE_FLOW),
        id="result",
        hidden="",
    )
    panel = tag(
        "div",
        lead(run.privacy.headline, alarm=not run.privacy.private),
        tag("form", *choices),
        tag("p", "Click the map where the trip starts.", id="status", role="status"),
        result,
        note("By keyboard: arrows move the map or a marker, and Enter picks the map's middle."),
    )
    focus = run.model.street_terms(way_keys(run.map.roads)) != 0
    figure = map_figure("Pick two points", run.map.roads, focus=focus)
    body = tag("div", panel, figure, class_="beside")
    title = f"Routes by {run.planner.mode}, as people take them"
    return document(title, [body], script=SCRIPT + asset(__package__, "page.js"), served=True)
