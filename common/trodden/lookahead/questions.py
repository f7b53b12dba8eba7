"""The two questions that the network answers, as tensors.

A *forecast* asks where a traveller will be some time after a fix, and uses no later fix. A *bridge*
asks where they were at some time between two fixes. Each question offers *guides*: offsets, such as
that of keeping the last velocity, which the network weighs and adds up. Lengths are in a unit that
grows with the time in question, so that one network serves every span. The *facts* that come with
them are compressed and shifted by fixed amounts to lie around 0; no statistic of tracks is used.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trodden.arrays import Floats, Ints
from trodden.lookahead.motion import (
    LEAST_MOVE_M,
    MINUTE_S,
    STEPS_S,
    Frames,
    Motion,
    Offsets,
    Past,
    recall,
)
from trodden.lookahead.traffic import GPS_ERROR_M, Traffic

# A way ahead is marked where it would be at these multiples of the free-flow speed.
PACES = np.array([0.35, 0.7, 1.1, 1.6])
STEP_FACTS, WAY_FACTS, FORECAST_FACTS, BRIDGE_FACTS = 6, 10, 5, 12
FORECAST_GUIDES, BRIDGE_GUIDES = 2, 6
# Over a short span the error is mostly the receiver's, so the unit has a floor.
_LEAST_UNIT_M = 30.0
# How far before and after its usual share of a route a traveller may be.
_EARLY_LATE = 0.6


class Forecasts(NamedTuple):
    """n questions. Offsets have a last axis of 2: ahead, and to the left."""

    steps: Tensor  # (n, steps, STEP_FACTS), oldest first
    facts: Tensor  # (n, FORECAST_FACTS)
    guides: Tensor  # (n, FORECAST_GUIDES, 2)
    way_facts: Tensor  # (n, ways, WAY_FACTS)
    way_marks: Tensor  # (n, ways, paces, 2)


class Bridges(NamedTuple):
    """n questions, whose offsets are from the place that a straight line would give."""

    steps: Tensor
    facts: Tensor  # (n, BRIDGE_FACTS)
    guides: Tensor  # (n, BRIDGE_GUIDES, 2)


class Scale(NamedTuple):
    """What turns places into the offsets of some questions, and back."""

    frames: Frames
    unit_m: Floats

    def to_offsets(self, point: Floats) -> Tensor:
        """(n, 3) to (n, 2)."""
        return _pairs(self.frames.offset(point) / self.unit_m)

    def to_points(self, offsets: Tensor) -> Floats:
        """(n, 2) to (n, 3)."""
        ahead, left = offsets.numpy().T * self.unit_m
        return self.frames.origin + self.frames.vectors(ahead + 1j * left)


def ask_forecasts(
    traffic: Traffic, motion: Motion, rows: Ints, ahead_s: Floats
) -> tuple[Forecasts, Scale]:
    """Where each row's traveller will be `ahead_s` later."""
    past, speed_m_s = recall(motion, rows, traffic.top_speed_m_s), traffic.speed_m_s
    frames, unit_m = past.frames, speed_m_s * ahead_s + _LEAST_UNIT_M
    latest = past.velocity(1)
    usual = past.velocity(np.minimum(past.age_s, MINUTE_S - 10).argmax(axis=1))
    # Standing at a light, a traveller still faces the way that they came.
    heading = _direction(np.abs(past.offset).max(axis=1) + 0j, LEAST_MOVE_M)
    course = _direction(-past.offset[:, -1], 6 * LEAST_MOVE_M)
    ways = traffic.ways_ahead(frames.origin, frames.vectors(heading), ahead_s[:, None] * PACES)
    on_ways = frames.offsets(ways.point.reshape(len(rows), -1, 3)).reshape(ways.point.shape[:-1])
    # Off the roads, every way is the straight line ahead.
    is_found = ways.is_found[:, None]
    straight = (usual * ahead_s)[:, None, None] * np.append(0, PACES)
    on_ways = np.where(is_found[..., None], on_ways, straight)
    start, marks = on_ways[..., 0], on_ways[..., 1:] / unit_m[:, None, None]
    along = frames.offsets(frames.origin[:, None] + ways.heading) * is_found
    near, far = (on_ways[..., mark] - start for mark in (1, 3))
    to_far = _direction(far, LEAST_MOVE_M)
    way_facts = (
        np.log1p(np.abs(start) / GPS_ERROR_M),
        np.log(ways.flow) / 3 * is_found,
        _agreement(along, heading[:, None]),
        _agreement(along, course[:, None]),
        _agreement(_direction(near, LEAST_MOVE_M), heading[:, None]),
        _agreement(to_far, heading[:, None]),
        _agreement(to_far, course[:, None]),
        _agreement(to_far, along),
        np.arcsinh(np.abs(near) / unit_m[:, None] / PACES[0]) - 1,
        np.arcsinh(np.abs(far) / unit_m[:, None]) - 1,
    )
    facts = (
        np.log(ahead_s / MINUTE_S),
        ways.is_found - 1,
        np.arcsinh(np.abs(latest) / speed_m_s) - 0.7,
        np.arcsinh(np.abs(usual) / speed_m_s) - 0.7,
        np.log1p(past.age_s[:, 1] / STEPS_S[0]) - 1.3,
    )
    guides = np.stack([latest, usual], axis=1) * (ahead_s / unit_m)[:, None]
    asked = _steps(past, speed_m_s), _stack(facts), _pairs(guides), _stack(way_facts), _pairs(marks)
    return Forecasts(*asked), Scale(frames, unit_m)


def ask_bridges(
    traffic: Traffic, motion: Motion, opening: Ints, closing: Ints, after_s: Floats
) -> tuple[Bridges, Scale]:
    """Where each traveller was `after_s` into a gap. The rows inside the gap are not read."""
    past, speed_m_s = recall(motion, opening, traffic.top_speed_m_s), traffic.speed_m_s
    gap_s = motion.between_s(opening, closing)
    share = after_s / gap_s
    slack_s = gap_s * share * (1 - share)
    unit_m = 2 * speed_m_s * slack_s + _LEAST_UNIT_M
    begin, end = motion.point[opening], motion.point[closing]
    frames = past.frames.facing(past.frames.offset(end))
    chord_m = np.abs(frames.offset(end))
    onward = motion.after(closing, STEPS_S[0])
    onward_s = motion.between_s(closing, onward)
    leaving = frames.offset(begin + past.frames.vectors(past.velocity(1)))
    arriving = frames.offset(begin + motion.point[onward] - end) / np.maximum(onward_s, 1.0)
    is_seen = past.age_s[:, 1] > 0, (onward_s > 0) & (np.abs(arriving) <= traffic.top_speed_m_s)
    # How each end's velocity differs from the chord's: the terms of a cubic Hermite curve.
    leaving, arriving = (
        (velocity - chord_m / gap_s) * seen
        for velocity, seen in zip((leaving, arriving), is_seen, strict=True)
    )
    frames = frames._replace(origin=begin + share[:, None] * (end - begin))

    routes = traffic.routes_between(begin, end)
    is_found = routes.routes.found
    found, spread = np.flatnonzero(is_found), _EARLY_LATE * share * (1 - share)
    on_route = np.repeat(frames.origin[:, None], 3, axis=1)
    for column, when in enumerate((share - spread, share, share + spread)):
        on_route[found, column] = routes.places(found, (when * routes.duration_s)[found])
    early, on_time, late = frames.offsets(on_route).T
    guides = (
        on_time,
        (late - early) / 2,
        (late + early) / 2 - on_time,
        slack_s * (1 - share) * leaving,
        -slack_s * share * arriving,
        chord_m * share * (1 - share) + 0j,
    )
    facts = (
        np.log(gap_s / MINUTE_S),
        2 * share - 1,
        np.log(unit_m / _LEAST_UNIT_M) - 2,
        np.arcsinh(chord_m / gap_s / speed_m_s) - 0.7,
        is_found - 1.0,
        np.log((routes.length_m + LEAST_MOVE_M) / (chord_m + LEAST_MOVE_M)) * is_found,
        np.arcsinh(routes.duration_s / gap_s) - 0.8,
        np.arcsinh(np.abs(on_time) / unit_m),
        np.arcsinh(leaving.real / speed_m_s),
        np.arcsinh(arriving.real / speed_m_s),
        np.arcsinh((np.abs(leaving.imag) + np.abs(arriving.imag)) / speed_m_s),
        np.log1p(np.maximum(onward_s, past.age_s[:, 1]) / STEPS_S[0]) - 1.3,
    )
    offered = _pairs(np.stack(guides, axis=1) / unit_m[:, None])
    return Bridges(_steps(past, speed_m_s), _stack(facts), offered), Scale(frames, unit_m)


def _steps(past: Past, speed_m_s: float) -> Tensor:
    span_s, move = np.diff(past.age_s), -np.diff(past.offset)
    speed = np.arcsinh(np.abs(move) / np.maximum(span_s, 1.0) / speed_m_s)
    direction, is_known = _direction(move, LEAST_MOVE_M), span_s > 0
    facts = (
        is_known - 1.0,
        (np.log1p(span_s / STEPS_S[0]) - 1.3) * is_known,
        (speed - 0.7) * is_known,
        np.exp(-5 * speed) * is_known,
        direction.real,
        np.abs(direction.imag),
    )
    return _stack(facts).flip(1)


def _direction(offset: Offsets, doubt_m: float) -> Offsets:
    """Of length near 1 for an offset well over `doubt_m`, and near 0 for one well under it."""
    return offset / np.hypot(np.abs(offset), doubt_m)


def _agreement(one: Offsets, other: Offsets) -> Floats:
    return (one * other.conj()).real


def _stack(columns: tuple[Floats, ...]) -> Tensor:
    return torch.from_numpy(np.stack(columns, axis=-1, dtype=np.float32))


def _pairs(offsets: Offsets | Floats) -> Tensor:
    return _stack((offsets.real, offsets.imag))
