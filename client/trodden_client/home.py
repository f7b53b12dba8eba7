"""A device's folder: the owner's settings, the device's keys, and its ledger."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

import tomli_w
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel, Field

from trodden.errors import DiskError, InputError
from trodden.federated.enrolment import LINK_CURVE, DeviceKeys, Invitation
from trodden.federated.task import TASKS, Task
from trodden.io.files import only_process, read_stored, write_private
from trodden.io.keys import read_key, write_key
from trodden.privacy.cohort import SMALLEST_COHORT
from trodden.privacy.mechanism import Trust
from trodden.roads.profile import load_profile
from trodden.settings import Settings
from trodden_client.device import Identity, Limits
from trodden_client.ledger import Ledger, begin_ledger
from trodden_client.own_folder import OwnFolder

# Epsilon 4 at a delta of 1e-6, which is enough for 12 runs at epsilon 1.
DEFAULT_LIFETIME_RHO = 0.311
LIFETIME_DELTA = 1e-6
_CURE = "Run `trodden client init`, or name the device's folder with --home."


class DeviceSettings(Settings):
    """`device.toml`. docs/devices.md describes each setting."""

    format: Literal[1] = 1
    tracks: Path | None = None
    mode: str = "car"
    columns: tuple[str, ...] | None = None
    lookahead: bool = False
    lifetime_rho: float = Field(DEFAULT_LIFETIME_RHO, ge=0)
    trust: Trust = "distributed"
    smallest_cohort: int = Field(SMALLEST_COHORT, ge=SMALLEST_COHORT)
    collusion: float = Field(0.1, ge=0, lt=1)
    memory_mb: int = Field(4096, ge=256)
    longest_update_s: float = Field(300.0, gt=0)

    @property
    def tasks(self) -> list[Task]:
        """Those that the owner allows. A round of any other is refused before any charge."""
        return [task for task in TASKS.values() if not task.consent or getattr(self, task.consent)]

    @property
    def limits(self) -> Limits:
        return Limits(self.trust, self.smallest_cohort, self.collusion)


class Reading(BaseModel):
    """What the device found in the tracks, for its owner's eyes only."""

    files: int
    trips: int
    problems: list[str]


class DeviceHome(OwnFolder):
    """The folder of a device that has joined a server."""

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        self.settings = read_stored(self.folder / "device.toml", DeviceSettings, _CURE)
        self.invitation = read_stored(self.folder / "invitation.json", Invitation, _CURE)
        self.tracks = self.settings.tracks and self.folder / self.settings.tracks
        self.maps = self.folder / "maps"

    @classmethod
    def create(
        cls, folder: str | Path, invitation_file: str | Path, settings: DeviceSettings
    ) -> Self:
        """Make the keys and an empty ledger, in a new folder or one that has joined no server."""
        invitation = read_stored(Path(invitation_file), Invitation, "Ask the operator for it.")
        mode, tracks = load_profile(settings.mode).mode, settings.tracks
        if mode != invitation.mode:
            raise InputError(f"The invitation is for mode {invitation.mode!r}, not {mode!r}.")
        if tracks and not (tracks := tracks.resolve()).exists():
            raise InputError(f"There is no file or folder {tracks}. Check the path of the tracks.")
        stored = settings.model_copy(update={"mode": mode, "tracks": tracks})
        own = OwnFolder.open(folder, create=True)
        with only_process(own.folder):
            # Even without its settings, a ledger is never begun again.
            if own.has_joined or (own.folder / "ledger.sqlite").exists():
                raise InputError(
                    f"{folder} is not empty: it holds a device. Name a new folder; this one is "
                    "left as it is."
                )
            text = invitation.model_dump_json(indent=2)
            write_private(own.folder / "invitation.json", text.encode())
            write_key(own.folder / "signing.key", Ed25519PrivateKey.generate())
            write_key(own.folder / "link.key", ec.generate_private_key(LINK_CURVE))
            begin_ledger(own.folder / "ledger.sqlite")
            text = tomli_w.dumps(stored.model_dump(mode="json", exclude_none=True))
            write_private(own.folder / "device.toml", text.encode())
        return cls(folder)

    def link_key(self) -> ec.EllipticCurvePrivateKey:
        return read_key(self.folder / "link.key", ec.EllipticCurvePrivateKey)  # type: ignore[type-abstract]

    def public_keys(self) -> DeviceKeys:
        """`request()` of these is what the operator needs to enroll the device."""
        return DeviceKeys(self._signing_key().public_key(), self.link_key().public_key())

    def identity(self) -> Identity:
        return Identity(self.public_keys().device_id, self._signing_key(), self.invitation.operator)

    def ledger(self) -> Ledger:
        return Ledger.open(self.folder / "ledger.sqlite", self.settings.lifetime_rho)

    def reading(self) -> Reading | None:
        """None until the device has read its tracks."""
        file = self._derived / "reading.json"
        return read_stored(file, Reading, "") if file.exists() else None

    def note_reading(self, reading: Reading) -> None:
        """Kept for `status`, unless the owner has paused in the meantime."""
        if folder := self.cache():
            with suppress(DiskError):
                write_private(folder / "reading.json", reading.model_dump_json().encode())

    def _signing_key(self) -> Ed25519PrivateKey:
        return read_key(self.folder / "signing.key", Ed25519PrivateKey)  # type: ignore[type-abstract]
