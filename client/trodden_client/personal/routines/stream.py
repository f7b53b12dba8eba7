"""Follow fixes as they come, from lines of JSON."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import BinaryIO

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trodden.errors import InputError, describe_invalid

LONGEST_LINE = 65_536


class Line(BaseModel):
    """A time alone asks where the person is without a fix. Other keys are ignored."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    time: datetime
    lat: float | None = Field(None, ge=-90, le=90)
    lon: float | None = Field(None, ge=-180, le=180)
    accuracy: float | None = None

    @property
    def time_s(self) -> float:
        """A time without a zone is UTC, as in files."""
        return self.time.replace(tzinfo=self.time.tzinfo or UTC).timestamp()


def read_lines(stream: BinaryIO) -> Iterator[tuple[int, Line | InputError]]:
    """Each line that is not empty, by number. A bad one does not end the stream."""
    for number, text in enumerate(iter(lambda: stream.readline(LONGEST_LINE + 1), b""), 1):
        if len(text) > LONGEST_LINE:
            raise InputError(f"Line {number} is over {LONGEST_LINE:,} bytes. Give one fix a line.")
        if not text.strip():
            continue
        try:
            line = Line.model_validate_json(text)
        except ValidationError as error:
            yield number, InputError(f"{describe_invalid(error)}.")
        else:
            is_half = (line.lat is None) != (line.lon is None)
            yield number, InputError("Give both lat and lon, or neither.") if is_half else line
