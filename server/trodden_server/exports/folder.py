"""Write an engine's files into a folder, with a README of how to load them and what they lack."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from trodden.errors import InputError
from trodden.io.files import as_path, drafting
from trodden.io.outputs import Output
from trodden.irl.contexts import PERIODS, Contexts
from trodden.irl.costs import Costs
from trodden.roads.network import ATTRIBUTION
from trodden.run import Run, as_run
from trodden_server.exports import brouter, geojson, graphhopper, osmnx, osrm
from trodden_server.exports.directed_roads import cheapest_way_on_s
from trodden_server.exports.draft import Draft, FitQuality, Subject, one_line
from trodden_server.exports.overlap import route_overlap

ENGINES: dict[str, Callable[[Subject], Draft]] = {
    "osrm": osrm.draft,
    "graphhopper": graphhopper.draft,
    "brouter": brouter.draft,
    "osmnx": osmnx.draft,
    "geojson": geojson.draft,
}
COPY_THE_MAP = "graphhopper", "brouter"
README = "README.txt"
_OVERLAP = (
    "Between random places on this map, the exported costs follow {:.0%} of the length of "
    "Trodden's routes. Expect less where the engine reads the map differently."
)


@dataclass(frozen=True)
class Export:
    """What was written. `commands` are to be run in the folder `out`."""

    engine: str
    title: str
    out: Path
    files: list[str]
    private: bool
    privacy: str
    usage: str
    commands: list[str]
    not_carried: list[str]
    agreement: FitQuality | None  # For the engines that take rules on tags
    overlap: float | None  # The share of the length of Trodden's routes that its costs follow

    def readme(self) -> str:
        """All of it as plain text."""
        paragraphs = [
            [self.title, self.privacy],
            [f"Files for {self.engine}: {', '.join(self.files)}"],
            [self.usage],
            [f"    {command}" for command in self.commands],
            [_in_words(self.agreement)] if self.agreement else [],
            [] if self.overlap is None else [_OVERLAP.format(self.overlap)],
            ["What this export cannot carry:", *(f"- {each}" for each in self.not_carried)],
            [f"Map data {ATTRIBUTION}."],
        ]
        return "\n\n".join("\n".join(map(one_line, lines)) for lines in paragraphs if lines) + "\n"


def export(
    run: Run | str | Path,
    engine: str,
    out: str | Path,
    *,
    time: datetime | None = None,
    condition: str | None = None,
    osm: str | Path | None = None,
    force: bool = False,
) -> Export:
    """Write a run's costs for one of `ENGINES`. Only `force` replaces a file that is in `out`.

    Without a time or a condition these are the plain costs. For another map, pass `run.on(map)`.
    GraphHopper and BRouter get a map in which they see every closure. With `osm`, the file that the
    run's map was made from, it keeps OSM's ids and other tags.
    """
    if (engine := str(engine).lower()) not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. Choose from {', '.join(ENGINES)}.")
    run, source = as_run(run), None if osm is None else as_path(osm, "osm")
    if source and engine not in COPY_THE_MAP:
        raise InputError(f"Only {' and '.join(COPY_THE_MAP)} need `osm`. Leave it out.")
    mode, contexts = run.model.profile.mode, run.model.contexts
    if mode == "transit" and engine != "geojson":
        raise InputError(f"A transit run has waits and rides, which {engine} lacks. Use geojson.")
    context = contexts.of(time, condition)
    title = f"Costs learned by Trodden for mode {mode}{_when(contexts, context)}."
    if time and run.model.times:
        local = datetime.fromtimestamp(run.planner.time_s(time), ZoneInfo(run.timezone))
        title += f" Travel times are for {local:%A %H:%M}."
    planner = run.planner
    factor = planner.factor(time)
    costs, times = (
        Costs(factor * each.edge_s, factor * each.turn_s)
        for each in (planner.costs[context], planner.times)
    )
    subject = Subject(run, costs, times, title, planner.regimes.at(planner.time_s(time)), source)
    draft = ENGINES[engine](subject)
    of_times = []
    if planner.durations:
        of_times = [
            "Travel times at other hours. Export each with --time.",
            f"Up to {planner.durations.set_off_s:.0f} s a trip for setting off and arriving.",
        ]
    others = f"Costs at other times or conditions ({', '.join(contexts.terms)}). Export each apart."
    result = Export(
        engine=engine,
        title=title,
        out=as_path(out, "out"),
        files=[*draft.files, *draft.writers, README],
        private=run.privacy.private,
        privacy=run.privacy.headline,
        usage=draft.usage,
        commands=list(draft.commands),
        not_carried=[*draft.not_carried, *of_times, *([others] if contexts.terms else [])],
        agreement=draft.agreement,
        overlap=route_overlap(subject, draft.costs or _routed_by(engine, subject)),
    )
    is_secret = not run.privacy.private
    for name in result.files:
        Output(result.out / name, None, force, is_secret, [source], own_run=run.folder)
    with drafting(result.out, private=is_secret) as folder:
        for name, pieces in (draft.files | {README: [result.readme()]}).items():
            with (folder / name).open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(pieces)
        for name, write in draft.writers.items():
            write(folder / name)
    return result


def _routed_by(engine: str, subject: Subject) -> Costs:
    """Of the exports that have each road's own cost. Only OSRM has each turn's too."""
    costs = subject.costs
    if engine == "osrm":
        return costs
    way_on_s = cheapest_way_on_s(subject.roads, costs) if engine == "osmnx" else 0.0
    return Costs(costs.edge_s + way_on_s, np.zeros_like(costs.turn_s))


def _when(contexts: Contexts, context: int) -> str:
    period, condition = divmod(context, len(contexts.conditions) + 1)
    period_part = f", period {PERIODS[period - 1]}" if period else ""
    return period_part + (f", condition {contexts.conditions[condition - 1]}" if condition else "")


def _in_words(agreement: FitQuality) -> str:
    return (
        f"The rules were fitted to the learned costs. They explain {agreement.explained:.0%} of "
        f"the variance in log cost per metre, and are off by {agreement.typical_error:.0%} on the "
        "average road."
    )
