"""A page of test trips, each with its fixes, alternatives and mirror scores. It is not private."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trodden.arrays import offsets
from trodden.irl.contexts import Calendar
from trodden.pages.document import asset, data, document, lead, note, table, tag
from trodden.pages.map import SCRIPT, map_figure
from trodden.planner import MOST_ALTERNATIVES
from trodden.roads.sphere import to_lon_lat
from trodden.routing.router import Router
from trodden.routing.routes import concatenate
from trodden.routing.shapes import trace
from trodden.run import Run
from trodden_client.irl.mirror_score import MirrorScorer
from trodden_client.tracks.trips import Trips
from trodden_sim.evaluation.estimates import (
    MEASURE_LABELS,
    ROUTER_LABELS,
    Evaluation,
    baseline_costs,
)

MOST_TRIPS, MOST_FIXES_EACH = 200, 500


def trips_page(run: Run, people: Sequence[Trips], calendar: Calendar, found: Evaluation) -> str:
    """Trips are spread evenly over all people, whatever their scores. It names nobody."""
    first = offsets(np.array([trips.size for trips in people]))
    chosen = np.unique(np.linspace(0, first[-1] - 1, MOST_TRIPS).astype(np.int64))
    owners = np.searchsorted(first, chosen, side="right") - 1
    trips = [people[who].take(chosen[at : at + 1] - first[who]) for at, who in enumerate(owners)]
    baselines = run.map.routers(baseline_costs(run.map.roads))
    drawn = [_trip(run, baselines, trip, calendar) for trip in trips]
    drawn.sort(key=lambda trip: -trip["gain"])
    panel = tag(
        "div",
        lead(
            "NOT PRIVATE. This page shows where people went, and exact scores. Do not publish it.",
            alarm=True,
        ),
        tag("label", f"{len(drawn):,} of {found.trips:,} trips, by gain", tag("select", id="trip")),
        table(["Route", "km", "Mirror score"], id="routes"),
        note("Dots are the trip's fixes. Click a row to see that route alone."),
    )
    around = np.concatenate([trip.point for trip in trips])
    scores = [
        (ROUTER_LABELS[router], *(each.in_words(signed=router == "gain") for each in row.values()))
        for router, row in found.groups["all"].scores.items()
    ]
    parts = [
        tag("div", panel, map_figure("The trip", run.map.roads, around=around), class_="beside"),
        data("trips", drawn),
        tag("h2", "All trips"),
        table(["", *MEASURE_LABELS], scores),
        note(f"± is half of a 95% interval, from resampling {found.resampled}."),
        note(f"The run itself: {run.privacy.headline}"),
    ]
    return document("Test trips", parts, script=SCRIPT + asset(__package__, "trips_page.js"))


def _trip(run: Run, baselines: list[Router], trip: Trips, calendar: Calendar) -> dict[str, Any]:
    roads = run.map.roads
    ends, learned = (
        trip.ends(roads),
        run.planner.router(int(calendar.context_at(trip.start_s)[0])),
    )
    own = learned.with_detours(*ends, MOST_ALTERNATIVES)[1]
    routes = concatenate([*(router.between(*ends) for router in baselines), own])
    kinds = [*ROUTER_LABELS][: len(baselines) + 1] + ["alternative"] * (len(own.found) - 1)
    scores = (
        MirrorScorer(roads, trip).scores(routes, np.zeros(len(kinds), np.int64)).round(3).tolist()
    )
    shapes, length_km = trace(roads, routes), routes.total(roads.edges.length_m) / 1000
    lines = np.split(shapes.lon_lat(), shapes.first[1:-1])
    rows = [
        {"kind": kind, "name": ROUTER_LABELS.get(kind, "Alternative"), "score": score}
        | {"km": round(km, 2), "line": line.tolist()}
        for kind, score, km, line in zip(kinds, scores, length_km.tolist(), lines, strict=True)
    ]
    shown = np.unique(np.linspace(0, len(trip.point) - 1, MOST_FIXES_EACH).astype(np.int64))
    return {
        "gain": scores[kinds.index("learned")] - scores[kinds.index("starting")],
        "fixes": to_lon_lat(trip.point[shown]).tolist(),
        "routes": rows[: len(baselines) + 1][::-1] + rows[len(baselines) + 1 :],
    }
