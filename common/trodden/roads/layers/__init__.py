"""The files that add to a map: elevation, transit feeds and a user's own columns."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from trodden.errors import InputError
from trodden.io.files import Paths
from trodden.roads.profile import MOST_EDGE_FEATURES, Profile
from trodden.settings import Settings

if TYPE_CHECKING:
    from trodden.roads.layers.way_columns import WayColumns

_RASTERS = ".hgt", ".hgt.zip", ".tif", ".tiff"


class LayerMissesMapError(InputError):
    """A layer says nothing of any road."""


class Layers(Settings):
    """`elevation` and `gtfs` each take one path or several. All of it is public, like the map."""

    elevation: Paths = ()
    gtfs: Paths = ()
    way_columns: Path | None = None

    def within(self, folder: Path) -> Self:
        """With relative paths taken from a folder."""
        return type(self)(
            elevation=tuple(folder / path for path in self.elevation),
            gtfs=tuple(folder / path for path in self.gtfs),
            way_columns=self.way_columns and folder / self.way_columns,
        )

    def files(self) -> dict[str, list[Path]]:
        """The files of each layer, with folders opened."""
        columns = [self.way_columns] if self.way_columns else []
        return {
            "elevation": [file for path in self.elevation for file in _listed(path, _RASTERS)],
            "gtfs": [file for path in self.gtfs for file in _listed(path, (".txt",))],
            "way_columns": [file for path in columns for file in _listed(path, ())],
        }


def fit_profile(profile: Profile, layers: Layers, columns: WayColumns | None) -> Profile:
    """Without the slopes if there is no elevation, and with a feature for each new column."""
    if profile.mode == "transit" and not layers.gtfs:
        raise InputError("Mode transit needs its lines. Give a GTFS feed with --gtfs.")
    if profile.mode != "transit" and layers.gtfs:
        raise InputError(f"Mode {profile.mode} has no use for --gtfs. Give --mode transit.")
    features = {
        name: feature
        for name, feature in profile.edge_features.items()
        if layers.elevation or not feature.slope
    }
    used = {feature.column for feature in features.values() if feature.column}
    if missing := used - set(columns.names if columns else ()):
        raise InputError(
            f"The profile uses the column {min(missing)!r}. Give a table that has it with "
            "--way-columns."
        )
    if columns:
        for name in columns.names:
            features |= {} if name in used else columns.features(name)
    if len(features) > MOST_EDGE_FEATURES:
        raise InputError(f"There are over {MOST_EDGE_FEATURES} edge features. Remove some columns.")
    return profile.model_copy(update={"edge_features": features})


def _listed(path: Path, endings: tuple[str, ...]) -> list[Path]:
    if path.is_file():
        return [path]
    if found := sorted(file for file in path.rglob("*") if file.name.lower().endswith(endings)):
        return found
    kinds = f", nor a folder of {', '.join(endings)} files" if endings else ""
    raise InputError(f"{path} is not a file{kinds}. Check its path.")
