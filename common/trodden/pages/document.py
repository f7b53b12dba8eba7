"""The frame and the parts of every page. All text passes through `escape` on its way in."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files

from pydantic_core import to_json


class Html(str):
    """Text that is already markup."""


def asset(package: str | None, name: str) -> str:
    """A script or a style sheet that lies beside a module."""
    return files(package or "").joinpath(name).read_text("utf-8")


_STYLE = asset(__package__, "style.css")


def document(title: str, parts: Iterable[Html], *, script: str = "", served: bool = False) -> str:
    """A whole page. No script but this one can run, and only a `served` page can ask its server."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    policy += "; connect-src 'self'" * served
    if script:
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        policy += f"; script-src 'sha256-{digest}'"
        parts = [*parts, Html(f"<script>{script}</script>")]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{_STYLE}</style>'
        f"</head>\n<body><h1>{escape(title)}</h1>\n" + "\n".join(parts) + "\n</body></html>\n"
    )


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """An element. A trailing underscore is dropped from an attribute, and others become dashes."""
    given = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
    )
    inside = "".join(child if isinstance(child, Html) else escape(child) for child in children)
    return Html(f"<{name}{given}>{inside}</{name}>")


def data(name: str, value: object) -> Html:
    """JSON for the page's script, in which no text can end the element."""
    text = to_json(value).decode().replace("<", r"\u003c")
    return tag("script", Html(text), type="application/json", id=name)


def lead(text: str, *, alarm: bool = False) -> Html:
    """The opening paragraph."""
    return tag("p", text, class_="lead alarm" if alarm else "lead")


def note(text: str) -> Html:
    """Small print."""
    return tag("p", text, class_="note")


def columns(*parts: Html) -> Html:
    """Side by side where there is room."""
    return tag("div", *parts, class_="columns")


def section(title: str, facts: Mapping[str, str], level: int = 2) -> Html:
    """A heading over labelled sentences."""
    rows = (each for label, text in facts.items() for each in (tag("dt", label), tag("dd", text)))
    return tag("section", tag(f"h{level}", title), tag("dl", *rows))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]] = (), **body: str) -> Html:
    """The first column is a label, and the rest are figures."""
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings)))
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", head, tag("tbody", *lines, **body))
