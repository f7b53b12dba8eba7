"""A page that replays a day on the map. It shows where its owner lives and goes."""

from collections.abc import Sequence

import numpy as np

from trodden.pages.document import asset, data, document, lead, note, table, tag
from trodden.pages.map import SCRIPT, map_figure
from trodden.roads.sphere import to_space
from trodden_client.personal.routines.filter.ground import FOOTWAYS, Ground
from trodden_client.personal.routines.follower import Belief
from trodden_client.personal.routines.model import Routines
from trodden_client.personal.routines.story import facts_of, mode_in_words, tell
from trodden_client.tracks.fixes import Fixes


def day_page(ground: Ground, routines: Routines, beliefs: Sequence[Belief], fixes: Fixes) -> str:
    """`fixes` are those that the beliefs were formed from."""
    lines = {id(each.ahead.whole): each.ahead.whole for each in beliefs}
    number = {key: place for place, key in enumerate(lines)}
    day = {
        "places": [
            place.model_dump(include={"kind", "name", "lat", "lon"}) for place in routines.places
        ],
        "beliefs": [
            facts_of(each, routines)
            | {"line": number[id(each.ahead.whole)], "passed": each.ahead.passed}
            for each in beliefs
        ],
        "lines": [line.tolist() for line in lines.values()],
        "modes": {each.mode: mode_in_words(each.mode) for each in beliefs},
        "events": tell(beliefs, routines),
        "fixes": np.c_[fixes.lon, fixes.lat, fixes.time_s].round(6).tolist(),
    }
    panel = tag(
        "div",
        lead("This page shows where you go. Keep it to yourself.", alarm=True),
        tag("label", tag("span", id="clock"), tag("input", type="range", id="time", value="0")),
        tag("p", tag("button", "Play", id="play")),
        tag("p", id="now", role="status"),
        table(["Goal", "Chance"], id="goals"),
        note("Dots are fixes, and the dashed line is the route ahead. Times are this computer's."),
    )
    around = to_space(*np.array([(each.lat, each.lon) for each in beliefs]).T)
    figure = map_figure("The day", ground.layers[FOOTWAYS], around=around)
    parts = [
        tag("div", panel, figure, class_="beside"),
        tag("h2", "What happened"),
        tag("ul", id="events"),
        data("day", day),
    ]
    return document("A day", parts, script=SCRIPT + asset(__package__, "page.js"))
