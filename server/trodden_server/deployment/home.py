"""A server's folder: its settings, its keys and the devices that it has enrolled."""

import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple, Self

from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock
from pydantic import BaseModel

from trodden.errors import InputError, writing
from trodden.federated.enrolment import REQUEST_PREFIX, DeviceKeys, Invitation, split_address
from trodden.io.files import PUBLIC, new_folder, read_bytes, read_stored, replacing, write_private
from trodden.io.keys import read_key, write_key
from trodden.privacy.roster import sign_roster
from trodden.roads.profile import load_profile
from trodden_server.deployment import certificates
from trodden_server.deployment.settings import ServerSettings

_CURE = "Run `trodden server init`, or name the server's folder with --home."


class _Register(BaseModel):
    """`devices` maps each request to the operator's label for it. Each change raises `number`."""

    format: Literal[1] = 1
    number: int = 0
    devices: dict[str, str] = {}


class Enrolled(NamedTuple):
    """The devices by id, and the signed roster that lists them."""

    keys: dict[int, DeviceKeys]
    labels: dict[int, str]
    roster: bytes


class ServerHome:
    """Devices can be enrolled and revoked by one process while another runs from the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settings = read_stored(folder / "server.toml", ServerSettings, _CURE)
        self.training = self.settings.training.within(folder)
        self.operator_key = read_key(folder / "operator.key", Ed25519PrivateKey)  # type: ignore[type-abstract]
        self.invitation_file = folder / "invitation.json"
        self._register = folder / "devices.json"
        self._lock = threading.Lock()
        self._enrolled: tuple[object, Enrolled] | None = None

    @classmethod
    def create(cls, folder: Path, settings: ServerSettings) -> Self:
        """Make the folder and its keys."""
        with new_folder(folder, private=True) as draft:
            authority = certificates.new_key()
            write_key(draft / "authority.key", authority)
            write_private(draft / "authority.pem", certificates.authority_certificate(authority))
            write_key(draft / "operator.key", Ed25519PrivateKey.generate())
            write_private(draft / "devices.json", _Register().model_dump_json().encode())
            write_private(draft / "server.toml", settings.as_toml().encode())
            cls(draft).renew()
        return cls(folder)

    @property
    def mode(self) -> str:
        """That of the profile, which may be the operator's own."""
        return load_profile(self.training.mode).mode

    def renew(self) -> tuple[Path, Path]:
        """Write the invitation and a new TLS certificate. Gives the certificate and key."""
        key, host = certificates.new_key(), split_address(self.settings.address)[0]
        authority = read_key(self.folder / "authority.key", EllipticCurvePrivateKey)  # type: ignore[type-abstract]
        files = self.folder / "tls.pem", self.folder / "tls.key"
        write_private(files[0], certificates.server_certificate(host, key.public_key(), authority))
        write_key(files[1], key)
        invitation = Invitation(
            address=self.settings.address,
            mode=self.mode,
            authority=read_bytes(self.folder / "authority.pem", _CURE).decode("ascii"),
            operator_key=self.operator_key.public_key().public_bytes_raw().hex(),
        )
        with replacing(self.invitation_file, PUBLIC) as file:
            file.write(invitation.model_dump_json(indent=2).encode())
        return files

    def enrolled(self) -> Enrolled:
        """The same object until the register changes, so this is cheap to ask often."""
        with self._lock:
            status = self._register.stat() if self._register.exists() else None
            version = status and (status.st_ino, status.st_mtime_ns, status.st_size)
            if self._enrolled is None or self._enrolled[0] != version:
                self._enrolled = (
                    version,
                    self._opened(read_stored(self._register, _Register, _CURE)),
                )
            return self._enrolled[1]

    def enroll(self, devices: Iterable[tuple[DeviceKeys, str]]) -> None:
        """Add devices with their labels, all or none. One that is already there is relabelled."""
        added = {keys.request(): label for keys, label in devices}
        self._change(lambda register: register | added)

    def revoke(self, names: Iterable[str]) -> list[int]:
        """Remove devices by id or by label, all or none. Gives their ids."""
        enrolled, revoked = self.enrolled(), set()
        for name in names:
            found = {id_ for id_, label in enrolled.labels.items() if name in (str(id_), label)}
            if not name or not found:
                raise InputError(f"No device has the id or label {name!r}. See `server devices`.")
            revoked |= found
        gone = {enrolled.keys[device].request() for device in revoked}
        self._change(lambda register: {line: register[line] for line in register.keys() - gone})
        return sorted(revoked)

    def _change(self, change: Callable[[dict[str, str]], Mapping[str, str]]) -> None:
        with writing(self.folder), FileLock(self.folder / "devices.lock", mode=0o600):
            before = read_stored(self._register, _Register, _CURE)
            after = _Register(number=before.number + 1, devices=dict(change(before.devices)))
            self._opened(after)
            write_private(self._register, after.model_dump_json(indent=2).encode())

    def _opened(self, register: _Register) -> Enrolled:
        try:
            devices = [
                (DeviceKeys.from_request(line), label) for line, label in register.devices.items()
            ]
        except ValueError as error:
            raise InputError(f"{self._register} is damaged: {error}. Restore it.") from error
        keys = {each.device_id: each for each, _ in devices}
        if len({each.link.public_numbers() for each in keys.values()}) < len(devices):
            raise InputError("Two requests hold the same key. Each device must make its own.")
        signing = {device: each.signing for device, each in keys.items()}
        labels = {each.device_id: label for each, label in devices}
        return Enrolled(keys, labels, sign_roster(register.number, signing, self.operator_key))


def read_requests(source: str) -> list[tuple[DeviceKeys, str]]:
    """A request itself, or a file with one on each line. Words after a request are its label."""
    is_request = source.startswith(REQUEST_PREFIX)
    cure = "Give a request that `trodden client init` printed, or a file of them."
    text = source if is_request else read_bytes(Path(source), cure).decode("utf-8-sig", "replace")
    requests = []
    for number, line in enumerate(text.splitlines(), 1):
        words = line.replace(",", " ").replace(";", " ").split()
        if not words or words[0].startswith("#"):
            continue
        try:
            requests.append((DeviceKeys.from_request(words[0]), " ".join(words[1:])))
        except ValueError:
            place = "That" if is_request else f"{source}, line {number},"
            raise InputError(f"{place} is not a whole request. {cure}") from None
    if not requests:
        raise InputError(f"{source} is empty. {cure}")
    return requests
