"""What a person keeps on their device, and their controls over it. None of it needs a server."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

from trodden.errors import InputError
from trodden.files import check_outside_runs, new_private_folder, read_stored, write_private
from trodden_client.exclusions import Exclusions

_EXCLUSIONS, _MARK = "exclusions.json", "trodden-folder.txt"
_SIGNS = (_MARK,), ("device.toml", "invitation.json")


class OwnFolder:
    """The controls work from any process, and a running device follows them."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        # All that is derived from tracks and outlasts a process is in here.
        self._derived = self.folder / "derived"
        # What the owner asked to have learned from their tracks, and what they said themselves.
        self.personal, self.answers = self._derived / "personal", self.folder / "answers"
        self._consent = self.folder / "consent"
        self._paused, self._exclusions = self.folder / "paused", self.folder / _EXCLUSIONS

    @classmethod
    def open(cls, folder: str | Path, *, create: bool = False) -> Self:
        """A device's folder, or that of a person who has joined no server."""
        check_outside_runs(folder := Path(folder))
        # `forget` deletes in it, so no folder of the person's other files may pass for one.
        if not any(all((folder / name).exists() for name in names) for names in _SIGNS):
            if not create:
                raise InputError(
                    f"{folder} is not a device's folder. Name it with --home, or make one with "
                    "`trodden client init`, `trodden routines learn` or `trodden ask`."
                )
            with new_private_folder(folder) as draft:
                write_private(draft / _EXCLUSIONS, Exclusions().model_dump_json().encode())
                write_private(draft / _MARK, b"Trodden keeps what is personal in this folder.\n")
        return cls(folder)

    @property
    def has_joined(self) -> bool:
        """Whether `client init` has made it a device."""
        return (self.folder / "device.toml").exists()

    @property
    def is_paused(self) -> bool:
        return self._paused.exists()

    def pause(self) -> None:
        """Send nothing more until `resume`, and let go of the tracks in memory."""
        with self._controls():
            self._paused.touch(mode=0o600)
            self.renew_consent()

    def resume(self) -> None:
        self._paused.unlink(missing_ok=True)

    def forget(self) -> None:
        """Delete the answers and all that was derived. A device pauses, or it would derive more."""
        with self._controls():
            if self.has_joined:
                self._paused.touch(mode=0o600)
            self.renew_consent()
            self._delete(self._derived, self.answers)

    def exclusions(self) -> Exclusions:
        """A missing file is an error, so that losing it cannot bring excluded fixes back."""
        return read_stored(self._exclusions, Exclusions, "Set the exclusions again, from --clear.")

    def exclude(self, more: Exclusions, *, clear: bool = False) -> Exclusions:
        """Add to the rules, or with `clear` replace them. They hold from the next vector on.

        A new rule deletes `personal`, which may hold what is now excluded.
        """
        with self._controls():
            old = Exclusions() if clear else self.exclusions()
            rules = Exclusions(places=old.places + more.places, dates=old.dates + more.dates)
            write_private(self._exclusions, rules.model_dump_json(indent=2).encode())
            self.renew_consent()
            if more.places or more.dates:
                self._delete(self.personal)
        return rules

    def consent(self) -> bytes:
        """Changes whenever the owner pauses, forgets or changes what may be used."""
        return self._consent.read_bytes() if self._consent.exists() else b""

    def renew_consent(self) -> None:
        """Void whatever is being computed: it is neither sent nor kept."""
        write_private(self._consent, secrets.token_hex(16).encode())

    def keep(self, path: Path, data: bytes | memoryview, consent: bytes) -> None:
        """Write a file in `personal` or `answers`, given `consent()` from before it was made."""
        with self._controls():
            if consent != self.consent():
                raise InputError(
                    "The device was paused, or told to forget or exclude something, in the "
                    "meantime. Nothing was kept; run this again."
                )
            try:
                for folder in reversed(path.relative_to(self.folder).parents[:-1]):
                    (self.folder / folder).mkdir(mode=0o700, exist_ok=True)
                write_private(path, data)
            except OSError as error:
                raise InputError(f"{path} cannot be written: {error.strerror}.") from error

    def cache(self) -> Path | None:
        """The folder for what is derived from tracks. None while paused."""
        with self._controls():
            if self.is_paused:
                return None
            self._derived.mkdir(mode=0o700, exist_ok=True)
        return self._derived

    def _delete(self, *folders: Path) -> None:
        # Moved first, so that a worker which has not yet stopped cannot add to them.
        for folder in folders:
            with suppress(FileNotFoundError):
                folder.rename(self.folder / f"forgotten-{secrets.token_hex(4)}")
        for folder in self.folder.glob("forgotten-*"):
            shutil.rmtree(folder)

    def _controls(self) -> FileLock:
        return FileLock(self.folder / "controls.lock", mode=0o600)
