"""One person's fixes, from a path that they name or from their device's tracks."""

from collections.abc import Sequence
from pathlib import Path

from trodden.errors import InputError
from trodden_client.home import DeviceHome
from trodden_client.own_folder import OwnFolder
from trodden_client.tracks.fixes import Fixes
from trodden_client.tracks.people import read_people


def device_tracks(own: OwnFolder) -> Path | None:
    """Where a device's own tracks are, if it has any."""
    return DeviceHome(own.folder).tracks if own.has_joined else None


def own_fixes(own: OwnFolder, tracks: Path | None, columns: Sequence[str] | None = None) -> Fixes:
    """Exclusions are not yet applied. All of a device's tracks are its owner's."""
    if tracks is None:
        device = DeviceHome(own.folder) if own.has_joined else None
        if device is None or device.tracks is None:
            raise InputError("This device has no tracks of its own. Name them with --tracks.")
        people = read_people(device.tracks, "all", columns=columns or device.settings.columns)
    else:
        people = read_people(tracks, otherwise="all", columns=columns)
    if len(people) > 1:
        raise InputError(
            f"{tracks} names {len(people):,} people. Give the tracks of one, or remove the column "
            "of users if they are all you."
        )
    return next(iter(people.values()))
