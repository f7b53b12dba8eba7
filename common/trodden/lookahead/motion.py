"""Timed places as plain arrays, and how the last few minutes look from one of them.

In the plane an offset is a complex number, in metres: its real part is ahead of the traveller and
its imaginary part is to their left. So nothing that the network sees says where on Earth it is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden.arrays import Bools, Floats, Ints
from trodden.roads.sphere import EARTH_RADIUS_M, lengths

Offsets = NDArray[np.complex128]

MINUTE_S = 60.0
# Nothing is remembered, predicted or bridged across a longer silence.
LONGEST_GAP_S = 300.0
# The least time that each remembered step spans, newest first. However often a receiver reports,
# the network then sees about the same steps, and noise does not swamp their speeds.
STEPS_S = 10.0, 10.0, 25.0, 50.0, 50.0, 50.0
# A shorter offset may be all noise, and gives no heading.
LEAST_MOVE_M = 25.0


class Motion(NamedTuple):
    """Runs of places, one after another. Within a run, time rises and there is no long silence."""

    point: Floats  # (rows, 3), see `trodden.roads.sphere`
    clock_s: Floats  # Rises over all runs in turn, so that one search finds a time in any of them
    first: Ints  # For each row, the first row of its run
    last: Ints

    def before(self, rows: Ints, span_s: Floats | float) -> Ints:
        """The latest row that is at least so much earlier, or else the run's first."""
        found = np.searchsorted(self.clock_s, self.clock_s[rows] - span_s, side="right") - 1
        return np.maximum(found, self.first[rows])

    def after(self, rows: Ints, span_s: Floats | float) -> Ints:
        """The earliest row that is at least so much later, or else the run's last."""
        found = np.searchsorted(self.clock_s, self.clock_s[rows] + span_s)
        return np.minimum(found, self.last[rows])

    def nearest(self, rows: Ints, span_s: Floats | float) -> Ints:
        """The later row that is nearest to so much later. A run's last row gives itself."""
        late = self.after(rows, span_s)
        early = np.minimum(np.maximum(late - 1, rows + 1), late)
        early_s, late_s = (np.abs(self.between_s(rows, each) - span_s) for each in (early, late))
        return np.where(early_s < late_s, early, late)

    def between_s(self, earlier: Ints, later: Ints) -> Floats:
        return self.clock_s[later] - self.clock_s[earlier]


def make_motion(point: Floats, time_s: Floats, begins: Bools | bool = False) -> Motion:
    """A run also begins after a long silence, and wherever the clock does not go forward."""
    step_s = np.diff(time_s, prepend=np.inf)
    begins = begins | ~((step_s > 0) & (step_s <= LONGEST_GAP_S))
    starts, run = np.flatnonzero(begins), np.cumsum(begins) - 1
    ends = np.append(starts[1:], len(time_s)) - 1
    return Motion(point, np.cumsum(np.where(begins, 1.0, step_s)), starts[run], ends[run])


class Frames(NamedTuple):
    """For each of n places, a plane that touches the Earth there."""

    origin: Floats  # (n, 3)
    axes: Offsets  # (n, 3): the direction ahead, plus i times the direction to the left

    @classmethod
    def facing_east(cls, origin: Floats) -> Frames:
        x, y, z = origin.T / EARTH_RADIUS_M
        ring = np.hypot(x, y)
        axes = np.stack([-y - 1j * z * x, x - 1j * z * y, 1j * ring**2], axis=1)
        return cls(origin, axes / ring[:, None])

    def facing(self, offset: Offsets) -> Frames:
        """Turned so that an offset in each frame points ahead. An offset of 0 turns nothing."""
        return Frames(self.origin, self.axes * np.exp(-1j * np.angle(offset))[:, None])

    def offsets(self, points: Floats) -> Offsets:
        """Points, shape (n, m, 3), as offsets, shape (n, m)."""
        away = points - self.origin[:, None]
        return np.asarray(
            (away @ self.axes.view(np.float64).reshape(-1, 3, 2)).view(complex)[..., 0]
        )

    def offset(self, point: Floats) -> Offsets:
        """One point in each frame, shape (n, 3), as an offset."""
        return self.offsets(point[:, None])[:, 0]

    def vectors(self, offset: Offsets) -> Floats:
        """One offset in each frame as a vector in space, shape (n, 3)."""
        return np.asarray((offset[:, None] * self.axes.conj()).real)

    def bearing_deg(self) -> Floats:
        """Of the direction ahead, clockwise from north."""
        ahead = self.facing_east(self.origin).offset(self.origin + self.axes.real)
        return np.asarray((90 - np.angle(ahead, deg=True)) % 360)


class Past(NamedTuple):
    """Where n travellers have been. Column 0 is now, and a step that is not known lasts 0 s."""

    frames: Frames  # Facing the way that each last moved
    offset: Offsets  # (n, steps + 1)
    age_s: Floats

    def velocity(self, steps: Ints | int) -> Offsets:
        """The mean over each traveller's last few steps, in metres a second."""
        each = np.arange(len(self.offset))
        return np.asarray(-self.offset[each, steps] / np.maximum(self.age_s[each, steps], 1.0))


def remembered_rows(motion: Motion, rows: Ints) -> Ints:
    """Each row, and the earlier ones that its past is made of: shape (n, steps + 1)."""
    chain = [rows]
    for span_s in STEPS_S:
        chain.append(motion.before(chain[-1], span_s))
    return np.stack(chain, axis=1)


def recall(motion: Motion, rows: Ints, top_speed_m_s: float) -> Past:
    """The past of each row, which no later row affects. It ends at a step that is too fast."""
    chain = remembered_rows(motion, rows)
    step_m = lengths(np.diff(motion.point[chain], axis=1))
    reach_m = top_speed_m_s * motion.between_s(chain[:, 1:], chain[:, :-1]) + 4 * LEAST_MOVE_M
    known = np.cumprod(step_m <= reach_m, axis=1).sum(axis=1, keepdims=True)
    chain = np.take_along_axis(chain, np.minimum(np.arange(chain.shape[1]), known), axis=1)

    points, frames = motion.point[chain], Frames.facing_east(motion.point[rows])
    offset = frames.offsets(points)
    moved_from = np.minimum(np.abs(offset), LEAST_MOVE_M).argmax(axis=1)
    frames = frames.facing(0 - offset[np.arange(len(rows)), moved_from])
    return Past(frames, frames.offsets(points), motion.between_s(chain, rows[:, None]))
