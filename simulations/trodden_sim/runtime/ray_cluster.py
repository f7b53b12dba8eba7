"""Join a Ray cluster or start a local one, without Ray contacting any host of its own accord.

Left alone, Ray reports its usage, asks the clouds' metadata services where it is running, and finds
its own address by connecting a socket to a public one. Under `uv run` it also uploads the working
folder, and has its workers install packages.
"""

import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import platformdirs

from trodden.errors import InputError
from trodden.routing.router import usable_cores

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # Some clusters would still report that reporting is off.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
_SWITCHES = "ENABLE_RAY_CLUSTER", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
_CONNECT_S = 10.0
# Ray's sockets lie deep in its folder, and a socket's path cannot be much over 100 bytes.
_LONGEST_TEMPORARY_PATH = 16


def read_address(address: str) -> tuple[str, int]:
    """The host and the port."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and parts.netloc == address and not parts.username:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(f"The Ray address {address!r} is not HOST:PORT, such as 10.0.0.5:6379.")


@contextmanager
def quiet_home() -> Iterator[dict[str, str]]:
    """The variables under which Ray's programs keep to this machine, with a private `HOME`.

    Ray asks the metadata services unless its home folder holds a cluster's settings.
    """
    is_short = len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_PATH or sys.platform == "win32"
    with tempfile.TemporaryDirectory(
        prefix="ray-", dir=None if is_short else "/tmp", ignore_cleanup_errors=True
    ) as home:
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        # Installed packages and compiled kernels are still to be found in the real home.
        kept = {
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": platformdirs.user_cache_dir(),
        }
        yield _QUIET | kept | {"HOME": home, "USERPROFILE": home, "RAY_TMPDIR": home}


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """The `ray` module, connected. A connection that was there before is used and left open."""
    with _environment(_QUIET):
        import ray
        from ray._private import ray_constants

    if ray.is_initialized():
        if address:
            raise InputError("This process has joined a Ray cluster already. Give no address.")
        yield ray
        return
    if address:
        _check_is_listening(address)
    with ExitStack() as stack:
        # Ray read its variables when it was first imported, which may have been before this.
        for switch in _SWITCHES:
            stack.callback(setattr, ray_constants, switch, getattr(ray_constants, switch))
            setattr(ray_constants, switch, False)
        if not address:
            stack.enter_context(_with_a_token(ray))
        variables = _QUIET if address else stack.enter_context(quiet_home())
        # Without "local", Ray would join whichever cluster its variables or its files name.
        place = (
            {"address": address}
            if address
            else {"address": "local", "num_cpus": usable_cores(), "include_dashboard": False}
        )
        stack.callback(ray.shutdown)
        try:
            with _environment(variables):
                ray.init(**place, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"The Ray cluster at {address} cannot be joined: {error}. Run this on one of its "
                "nodes, with the same versions of Python and Ray."
                if address
                else f"Ray cannot start: {error}"
            ) from error
        yield ray


@contextmanager
def _with_a_token(ray: Any) -> Iterator[None]:
    """Without one, any of the machine's users could join the cluster and run code as its owner."""

    def read_variables_again() -> None:
        ray._raylet.AuthenticationTokenLoader.instance().reset_cache()
        ray._raylet.Config.initialize("")

    try:
        with _environment({"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}):
            read_variables_again()
            yield
    finally:
        read_variables_again()


def _check_is_listening(address: str) -> None:
    """Ray itself would try for many minutes."""
    try:
        socket.create_connection(read_address(address), _CONNECT_S).close()
    except OSError as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). Give the address "
            "that `ray start --head` printed."
        ) from error


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
