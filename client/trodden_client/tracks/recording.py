"""What reading one file, or one member of an archive, gives."""

from enum import StrEnum
from typing import NamedTuple

from trodden_client.tracks.fixes import Fixes


class ReadOutcome(StrEnum):
    """The values are shown to people, after a count of files."""

    READ = "read"
    NO_TRACK = "with no recorded track"  # Planned routes, waypoints, an indoor session
    UNREADABLE = "that could not be read"
    OTHER = "of another kind"  # Photos, or the lists and profiles in a bulk export


class Recording(NamedTuple):
    """`users` holds each named user's fixes, and under None those that name no user."""

    member: tuple[str, ...]  # The path inside the archive; empty for a plain file
    outcome: ReadOutcome
    users: dict[str | None, Fixes]
    note: str = ""  # A sentence that names the file and says what was not read, and why
    is_shared: bool = False  # A table with a user column, so that its faults touch many people
