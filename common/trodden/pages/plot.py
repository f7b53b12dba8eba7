"""Plots as inline SVG."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from trodden.pages.document import Html, tag

_WIDTH, _HEIGHT = 440, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 420, 14, 206


def line_plot(
    title: str,
    points: Sequence[tuple[float, float]],
    x_label: str,
    x_ticks: Mapping[float, str],
    marked: tuple[float, float],
    margins: Sequence[float] | float = 0.0,
) -> Html:
    """A figure whose y axis takes in zero, with one point picked out and a band of margins."""
    xs, ys = np.array(points).T
    lows, highs = ys - margins, ys + margins
    least, most = min(lows.min(), 0), max(highs.max(), 1e-9)
    step = _round_step((most - least) / 5)
    y_ticks = step * np.arange(math.floor(least / step), math.ceil(most / step) + 1)

    def place(x: float, y: float) -> tuple[float, float]:
        return (
            round(float(np.interp(x, [xs.min(), xs.max()], [_LEFT, _RIGHT])), 1),
            round(float(np.interp(y, y_ticks[[0, -1]], [_BOTTOM, _TOP])), 1),
        )

    def corners(places: Sequence[tuple[float, float]]) -> str:
        return " ".join("{},{}".format(*place(x, y)) for x, y in places)

    def text(x: float, y: float, anchor: str, words: str) -> Html:
        return tag("text", words, x=str(x), y=str(y), text_anchor=anchor)

    marks = [text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, "middle", x_label)]
    marks += [text(place(x, 0)[0], _BOTTOM + 18, "middle", words) for x, words in x_ticks.items()]
    for tick in y_ticks:
        y = place(0, tick)[1]
        marks += [_line(_LEFT, y, _RIGHT, y), text(_LEFT - 8, y + 4, "end", f"{tick:g}")]
    band = [*zip(xs, lows, strict=True), *zip(xs[::-1], highs[::-1], strict=True)]
    x, y = place(*marked)
    marks += [tag("polygon", points=corners(band)), tag("polyline", points=corners(points))]
    marks.append(tag("circle", cx=str(x), cy=str(y), r="4"))
    picture = tag("svg", *marks, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("figure", tag("figcaption", title), picture)


def _line(x1: float, y1: float, x2: float, y2: float) -> Html:
    return tag("line", x1=str(x1), y1=str(y1), x2=str(x2), y2=str(y2))


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= least)
