"""Options that several commands share. Defaults come from the config, so here they are None."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import platformdirs
import typer

from trodden.errors import InputError, writing
from trodden_cli.terminal import notify

if TYPE_CHECKING:
    from trodden.planner import Planner
    from trodden.roads.layers import Layers
    from trodden.run import Run
    from trodden_client.exclusions import Dates as Days


class PersonChoice(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    ALL = "all"


class TrustChoice(StrEnum):
    DISTRIBUTED = "distributed"
    LOCAL = "local"


Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout.")]
Force = Annotated[
    bool,
    typer.Option("--force", help="Let --out replace a file that is not an earlier such output."),
]
Epsilon = Annotated[float | None, typer.Option(help="The privacy budget. Default: 1.")]
Delta = Annotated[float | None, typer.Option(help="Default: 1e-6, or 0.1 / people if smaller.")]
Trust = Annotated[
    TrustChoice | None,
    typer.Option(
        case_sensitive=False,
        help="distributed (default): each device adds a share of the noise. local: all of it.",
    ),
]
Mode = Annotated[
    str | None,
    typer.Option(help="car (default), bike, foot, truck, motorcycle, transit, or a .toml profile."),
]
MAP_HELP = "An OpenStreetMap extract, or a GraphML file."
Elevation = Annotated[
    list[Path] | None, typer.Option(help="An HGT or GeoTIFF file, or a folder. Can be repeated.")
]
Gtfs = Annotated[
    list[Path] | None, typer.Option(help="A feed for --mode transit. Can be repeated.")
]
WayColumns = Annotated[
    Path | None, typer.Option(help="A table of way_id and your own features, such as traffic.")
]
Timezone = Annotated[
    str | None, typer.Option(help="Learn costs by time of day and week, as in Europe/Lisbon.")
]
Conditions = Annotated[
    Path | None, typer.Option(help="A table of from, to, condition: when it rained, for example.")
]
StartFrom = Annotated[
    list[Path] | None, typer.Option(metavar="RUN", help="Begin from this city. Can be repeated.")
]
Availability = Annotated[
    float | None,
    typer.Option(
        metavar="SHARE", help="Devices check in, each at its own hour, on this share of nights."
    ),
]
MetricsPort = Annotated[
    int | None, typer.Option(min=1, max=65535, help="Serve /health and /metrics on 127.0.0.1 here.")
]
Seed = Annotated[int | None, typer.Option(help="Repeat a run exactly. It is then not private.")]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="A TOML file of settings. Options override it.")
]
TRACKS_HELP = "A file, folder or archive of tracks."
Tracks = Annotated[Path, typer.Option(help=TRACKS_HELP)]
OwnTracks = Annotated[
    Path | None, typer.Option("--tracks", help=f"{TRACKS_HELP} Default: the device's.")
]
PersonPer = Annotated[
    PersonChoice | None,
    typer.Option(case_sensitive=False, help="Who is one person, in place of a user column."),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES", help="Like user=Van,time=When. With no header, like lat,lon,-,time."
    ),
]
Dates = Annotated[str | None, typer.Option(metavar="FIRST[..LAST]", help="Days, like 2026-03-01.")]
Cache = Annotated[
    Path | None,
    typer.Option(help="Keep parsed fixes in this folder, to read only changes next time."),
]
DEFAULT_HOME = platformdirs.user_data_path("trodden") / "device"
Home = Annotated[
    Path, typer.Option(help="The device's folder.", show_default="in the user's data folder")
]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a trained run.")]
OtherMap = Annotated[Path | None, typer.Option("--map", help="Use this map instead of the run's.")]
Time = Annotated[
    str | None, typer.Option(help="When to leave, as 2027-01-04T08:30. Local unless it says.")
]
Condition = Annotated[str | None, typer.Option(help="One that the run learned.")]
TrafficFile = Annotated[
    Path | None, typer.Option(help="A table or GeoJSON file of closures and live speeds.")
]
Exclude = Annotated[
    str | None, typer.Option(metavar="CLASSES", help="Avoid some of ferry,motorway,toll.")
]
People = Annotated[int | None, typer.Option(help="Simulated people. Default: 500.")]
TripsEach = Annotated[int | None, typer.Option(help="Trips per simulated person. Default: 8.")]
Blocks = Annotated[int, typer.Option(help="City blocks along each side of the generated town.")]


def parse_place(option: str, text: str) -> tuple[float, float]:
    """The latitude and longitude in an option's text."""
    try:
        lat, lon = map(float, text.strip("() ").split(","))
    except ValueError:
        raise InputError(f"{option} {text!r} is not a place. Write it like 41.15,-8.61.") from None
    return lat, lon


def parse_time(text: str | None, *, matters: bool) -> datetime | None:
    """ISO 8601, with or without a zone."""
    if text and not matters:
        notify("These routes do not depend on the time, since no travel times were learned.")
    try:
        return datetime.fromisoformat(text.strip()) if text else None
    except ValueError:
        raise InputError(
            f"--time {text!r} is not a time. Write it like 2027-01-04T08:30."
        ) from None


def parse_dates(text: str) -> Days:
    """One day, or the first and the last."""
    from trodden.config import validated
    from trodden_client.exclusions import Dates as Days

    first, _, last = text.partition("..")
    return validated(Days, "--dates", first=first.strip(), last=(last or first).strip())


def layers(
    elevation: list[Path] | None, gtfs: list[Path] | None, way_columns: Path | None
) -> Layers:
    """The options that add to a map, as one value."""
    from trodden.roads.layers import Layers

    return Layers(elevation=tuple(elevation or ()), gtfs=tuple(gtfs or ()), way_columns=way_columns)


def privacy(no_privacy: bool, epsilon: float | None) -> bool | None:
    """None where the options leave it to the config."""
    if no_privacy and epsilon is not None:
        raise InputError("Give either --epsilon or --no-privacy, not both.")
    return not no_privacy if no_privacy or epsilon is not None else None


def check_layers_have_map(map_file: Path | None, added: Layers) -> None:
    if not map_file and (added.elevation or added.gtfs or added.way_columns):
        raise InputError("--elevation, --gtfs and --way-columns go with --map. A run has its own.")


def open_run(folder: Path, map_file: Path | None, added: Layers) -> Run:
    """A run on its own map, or on another with its layers."""
    from trodden.run import Run

    check_layers_have_map(map_file, added)
    return Run.open(folder).on(map_file, added) if map_file else Run.open(folder)


def restricted(
    planner: Planner, traffic: Path | None, exclude: str | None, when: datetime | None
) -> Planner:
    """Under --traffic and --exclude."""
    if traffic:
        planner = planner.under(planner.read_traffic(traffic), when)
    return planner.excluding(exclude.lower().replace(",", " ").split()) if exclude else planner


def parse_columns(text: str | None) -> tuple[str, ...] | None:
    """Pairs of NAME=TITLE between commas, or names between commas or spaces."""
    if text and "=" in text:
        return tuple(text.split(","))
    return tuple(text.replace(",", " ").split()) if text else None


def cache_folder(folder: Path | None, run: Path | None = None) -> Path | None:
    """Make the folder, for its owner alone. It must be in no run, nor where `run` will be."""
    from trodden.io.outputs import check_outside_runs

    if folder:
        check_outside_runs(folder)
        if run and folder.resolve().is_relative_to(run.resolve()):
            raise InputError(
                f"{folder} would hold raw fixes, so it cannot be in a run. Name another."
            )
        with writing(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
