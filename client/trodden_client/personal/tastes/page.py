"""The page that asks. It holds only the public map; its script fetches each question."""

from trodden.pages.document import Html, asset, document, note, table, tag
from trodden.pages.map import SCRIPT, map_figure
from trodden.routing.shapes import trace
from trodden_client.personal.tastes.candidates import Candidates

_SHARING = (
    "Let my answers help to train the shared model, if this device has joined a server. They are "
    "sent only within its noised vector, and spend no more of its privacy budget."
)


def question_page(candidates: Candidates) -> str:
    """The map has the roads around all the routes that can be asked about."""
    question = tag(
        "div",
        tag("h2", "Loading\N{HORIZONTAL ELLIPSIS}", id="prompt", tabindex="-1"),
        tag("div", id="options", role="group", aria_labelledby="prompt"),
        tag("p", id="problem", role="alert", hidden=""),
        table(["", "Route A", "Route B"], id="differences"),
        tag(
            "div",
            tag("button", "Skip", id="skip", aria_keyshortcuts="s"),
            tag("button", "Undo", id="undo", aria_keyshortcuts="u"),
            tag("span", id="count"),
            class_="controls",
        ),
        note("Keys: a number answers, S skips and U undoes. Times are without traffic or turns."),
    )
    about = tag(
        "div",
        tag("h3", "What has been learned"),
        tag("ul", id="learned"),
        tag("label", Html('<input id="share" type="checkbox">'), _SHARING, class_="share"),
        note("Answers are saved on this device as you give them, so stop whenever you like."),
    )
    roads = candidates.roads
    figure = map_figure("The two routes", roads, around=trace(roads, candidates.routes).point)
    style = tag("style", Html(asset(__package__, "page.css")))
    body = tag("div", tag("div", question, about), figure, class_="beside")
    script = SCRIPT + asset(__package__, "page.js")
    return document("Which way would you go?", [style, body], script=script, served=True)
