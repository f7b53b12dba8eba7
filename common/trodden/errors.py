"""The errors that a user can cause. Each message names the place, the cause and the cure."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class TroddenError(Exception):
    """Base of the errors that the command line shows without a traceback."""


class InputError(TroddenError):
    """A file or an option cannot be used."""


class ProtocolError(TroddenError):
    """A message is malformed, out of turn, or asks for something that its receiver refuses."""


def describe_invalid(error: ValidationError) -> str:
    """Put pydantic's findings on one line, as `field: problem`."""
    findings = (
        (".".join(map(str, found["loc"])), found["msg"].removeprefix("Value error, "))
        for found in error.errors()
    )
    return "; ".join(f"{field}: {problem}" if field else problem for field, problem in findings)
