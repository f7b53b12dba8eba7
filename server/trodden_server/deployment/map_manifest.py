"""The map that a server gives to its devices."""

import re
import shutil
from pathlib import Path

from trodden.config import validated
from trodden.errors import InputError
from trodden.federated.fleet import MapFile, MapManifest
from trodden.io.files import file_digest
from trodden.maps import open_map
from trodden.roads.layers import Layers


def describe_map(
    map_file: Path, mode: str, layers: Layers = Layers()
) -> tuple[MapManifest, list[Path]]:
    """The offer for a map, which must compile, and the files that it lists."""
    profile = open_map(map_file, mode, layers).roads.profile
    for feed in layers.gtfs:
        if feed.is_dir():
            raise InputError(f"{feed} is a folder, and devices take a GTFS feed as a zip. Zip it.")
    by_layer = {"map": [map_file], **layers.files()}
    files = [
        validated(
            MapFile,
            str(path),
            layer=layer,
            name=re.sub(r"^\W|[^\w.-]", "_", path.name[-100:], flags=re.ASCII),
            sha256=file_digest(path),
            size=path.stat().st_size,
        )
        for layer, paths in by_layer.items()
        for path in paths
    ]
    offer = validated(MapManifest, "the map", profile=profile, files=files)
    return offer, [path for paths in by_layer.values() for path in paths]


def store_map(folder: Path, offer: MapManifest, paths: list[Path]) -> MapManifest:
    """Copy a map's files to a folder, so that later edits to them cannot upset a run."""
    for file, path in zip(offer.files, paths, strict=True):
        file.place(folder).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, file.place(folder))
    return offer
