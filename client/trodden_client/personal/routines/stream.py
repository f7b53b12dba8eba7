"""Follow fixes as they come, from lines of JSON."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any, BinaryIO

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trodden.errors import InputError, describe_invalid
from trodden_client.personal.routines.follower import Follower
from trodden_client.personal.routines.model import Routines
from trodden_client.personal.routines.story import facts_of

if TYPE_CHECKING:  # It loads torch.
    from trodden_client.personal.lookahead.stream import LookaheadStream

LONGEST_LINE = 65_536


class StreamedFix(BaseModel):
    """A time alone asks where the person is without a fix. Other keys are ignored."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    time: datetime
    lat: float | None = Field(None, ge=-90, le=90)
    lon: float | None = Field(None, ge=-180, le=180)
    accuracy: float | None = None

    @property
    def time_s(self) -> float:
        """A time without a zone is this device's own, as in files."""
        try:
            return self.time.timestamp()
        except (ValueError, OverflowError) as error:
            raise InputError(f"The time {self.time} cannot be right.") from error


def answer_lines(
    lines: BinaryIO, follower: Follower, routines: Routines, lookahead: LookaheadStream | None
) -> Iterator[dict[str, Any]]:
    """For each line that is not empty, a belief or an `error`. A bad line changes nothing."""
    for number, text in enumerate(iter(lambda: lines.readline(LONGEST_LINE + 1), b""), 1):
        if len(text) > LONGEST_LINE:
            raise InputError(f"Line {number} is over {LONGEST_LINE:,} bytes. Give one fix a line.")
        if not text.strip():
            continue
        try:
            yield _answer(StreamedFix.model_validate_json(text), follower, routines, lookahead)
        except ValidationError as error:
            yield {"error": f"Line {number}: {describe_invalid(error)}."}
        except InputError as error:
            yield {"error": f"Line {number}: {error}"}


def _answer(
    line: StreamedFix, follower: Follower, routines: Routines, lookahead: LookaheadStream | None
) -> dict[str, Any]:
    more: dict[str, Any] = {}
    if line.lat is not None and line.lon is not None:
        belief = follower.update(line.time_s, line.lat, line.lon, line.accuracy)
        if lookahead and belief.has_fix:
            more["lookahead"] = lookahead.step(line.lat, line.lon, line.time_s)._asdict()
    elif line.lat is None and line.lon is None:
        belief = follower.predict(line.time_s)
    else:
        raise InputError("Give both lat and lon, or neither.")
    return facts_of(belief, routines) | {"ahead": belief.ahead.lon_lat.tolist()} | more
