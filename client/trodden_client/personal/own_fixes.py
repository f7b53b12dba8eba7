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
    if tracks:
        return one_persons_fixes(tracks, columns)
    if (tracks := device_tracks(own)) is None:
        raise InputError("This device has no tracks of its own. Name them with --tracks.")
    columns = columns or DeviceHome(own.folder).settings.columns
    return next(iter(read_people(tracks, "all", columns=columns).values()))


def one_persons_fixes(tracks: Path, columns: Sequence[str] | None) -> Fixes:
    """Tracks that name several people are refused, and not taken for one person's."""
    people = read_people(tracks, otherwise="all", columns=columns)
    if len(people) > 1:
        raise InputError(
            f"{tracks} names {len(people):,} people. Give the tracks of one, or remove the column "
            "of users if they are all you."
        )
    return next(iter(people.values()))
