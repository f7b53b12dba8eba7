"""Score a look-ahead model on tracks, beside the simple ways of guessing. The scores are exact."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trodden.arrays import Bools, Floats, Ints
from trodden.config import PersonPer, load_config
from trodden.errors import InputError
from trodden.lookahead.model import LookaheadModel
from trodden.lookahead.motion import MINUTE_S, Motion, make_motion
from trodden.roads.sphere import lengths
from trodden_client.personal.lookahead.own import embedding_of
from trodden_client.personal.lookahead.predictor import LARGE_MISS, Predictor, Regions
from trodden_sim.lookahead.people import motion_of
from trodden_sim.population import Tracks, read_fixes

# A forecast is scored at a real fix, which must be this near to a minute on, and for its own time.
MINUTE_SLACK_S = 10.0
GAPS_S = 30.0, 120.0
MOST_CASES = 100_000
# Travellers turn and halt, so going on at this share of their velocity is a better guess.
DAMPING = 0.6


@dataclass(frozen=True)
class ForecastScores:
    """One kind of question. `error_m` has the mean error of the model and of each other guess."""

    cases: int
    error_m: dict[str, float]
    ratio: float  # The model's error against that of the best guess that needs no model
    coverage: float  # How often the 90% region held the truth
    radius_m: float  # The median radius of a circle with the region's area
    large_misses: float  # The share that would be flagged


@dataclass(frozen=True)
class LookaheadEvaluation:
    """A part is None where the tracks hold no case of it.

    `personal` fits each person's embedding on the first half of their fixes, and scores forecasts
    on the rest. The other two treat everyone as a stranger.
    """

    people: int
    minute: ForecastScores | None
    gaps: ForecastScores | None
    personal: ForecastScores | None


def evaluate_lookahead(
    model: LookaheadModel | str | Path,
    tracks: Tracks,
    *,
    person_per: PersonPer | None = None,
    columns: Sequence[str] | None = None,
) -> LookaheadEvaluation:
    """Files that name nobody count as one person's."""
    model = model if isinstance(model, LookaheadModel) else LookaheadModel.open(model)
    config = load_config(person_per=person_per, columns=columns)
    fixes, source = read_fixes(tracks, model.traffic.map.roads, config, "all", None)
    found = evaluate_motion(model, motion_of(fixes, model.traffic.map.roads, source))
    if not (found.minute or found.gaps):
        raise InputError("No track has fixes about a minute apart, so there is nothing to score.")
    return found


def evaluate_motion(model: LookaheadModel, people: Sequence[Motion]) -> LookaheadEvaluation:
    """As `evaluate_lookahead`, for people who are already read."""
    everyone, rng = _together(people), np.random.default_rng(0)
    return LookaheadEvaluation(
        len(people),
        _score_minute(model, everyone, rng),
        score_gaps(model, everyone, rng),
        _score_personal(model, people, rng),
    )


def score_gaps(
    model: LookaheadModel,
    motion: Motion,
    rng: np.random.Generator,
    gaps_s: tuple[float, float] = GAPS_S,
) -> ForecastScores | None:
    """From each fix, hide all up to another that is `gaps_s` later, and ask for one of those."""
    opening = np.arange(len(motion.clock_s))
    closing = motion.nearest(opening, rng.uniform(*gaps_s, len(opening)))
    gap_s = motion.between_s(opening, closing)
    is_case = (closing > opening + 1) & (gap_s >= gaps_s[0]) & (gap_s <= gaps_s[1])
    if not len(opening := rng.permutation(opening[is_case])[:MOST_CASES]):
        return None
    closing, gap_s = closing[opening], gap_s[opening]
    hidden = rng.integers(opening + 1, closing)
    after_s, (begin, truth, end) = (
        motion.between_s(opening, hidden),
        motion.point[[opening, hidden, closing]],
    )
    regions, from_map = (
        each.bridge(motion, opening, closing, after_s) for each in _trained_and_starting(model)
    )
    line = begin + (end - begin) * (after_s / gap_s)[:, None]
    return _scores(regions, truth, {"map_alone": from_map.centre}, {"straight_line": line})


def _score_minute(
    model: LookaheadModel, motion: Motion, rng: np.random.Generator
) -> ForecastScores | None:
    rows, ahead_s, truth = _minute_cases(motion, 0, MOST_CASES, rng)
    if not len(rows):
        return None
    regions, from_map = (
        each.forecast(motion, rows, ahead_s) for each in _trained_and_starting(model)
    )
    simple = _simple_guesses(motion, rows, ahead_s)
    onward = (simple["constant_velocity"] + simple["minute_velocity"]) / 2
    damped = DAMPING * onward + (1 - DAMPING) * simple["standing_still"]
    return _scores(
        regions, truth, {"map_alone": from_map.centre, "damped_velocity": damped}, simple
    )


def _score_personal(
    model: LookaheadModel, people: Sequence[Motion], rng: np.random.Generator
) -> ForecastScores | None:
    regions, truths, strangers, simple = [], [], [], []
    for motion in people[: MOST_CASES // 100]:
        half = len(motion.clock_s) // 2
        rows, ahead_s, truth = _minute_cases(motion, half, max(MOST_CASES // len(people), 100), rng)
        if len(rows):
            earlier = make_motion(
                motion.point[:half], motion.clock_s[:half], _begins(motion)[:half]
            )
            embedding = embedding_of(model, earlier).values
            regions.append(Predictor(model, embedding).forecast(motion, rows, ahead_s))
            strangers.append(Predictor(model).forecast(motion, rows, ahead_s).centre)
            simple.append(_simple_guesses(motion, rows, ahead_s))
            truths.append(truth)
    if not regions:
        return None
    return _scores(
        Regions._make(map(np.concatenate, zip(*regions, strict=True))),
        np.concatenate(truths),
        {"no_embedding": np.concatenate(strangers)},
        {name: np.concatenate([each[name] for each in simple]) for name in simple[0]},
    )


def _minute_cases(
    motion: Motion, first_row: int, most: int, rng: np.random.Generator
) -> tuple[Ints, Floats, Floats]:
    """Rows that have a velocity and a fix a minute on, the time to that fix, and its place."""
    rows = np.arange(first_row, len(motion.clock_s))
    later = motion.nearest(rows, MINUTE_S)
    ahead_s = motion.between_s(rows, later)
    is_case = (rows > motion.first[rows]) & (np.abs(ahead_s - MINUTE_S) <= MINUTE_SLACK_S)
    chosen = np.sort(rng.permutation(np.flatnonzero(is_case))[:most])
    return rows[chosen], ahead_s[chosen], motion.point[later[chosen]]


def _simple_guesses(motion: Motion, rows: Ints, ahead_s: Floats) -> dict[str, Floats]:
    """Constant velocity is taken both ways, since the last step alone is noisy if it is short."""
    here = motion.point[rows]

    def keeping_on(earlier: Ints) -> Floats:
        share = ahead_s / motion.between_s(earlier, rows)
        return np.asarray(here + (here - motion.point[earlier]) * share[:, None])

    return {
        "standing_still": here,
        "constant_velocity": keeping_on(rows - 1),
        "minute_velocity": keeping_on(motion.before(rows, MINUTE_S - MINUTE_SLACK_S)),
    }


def _scores(
    regions: Regions, truth: Floats, variants: dict[str, Floats], simple: dict[str, Floats]
) -> ForecastScores:
    guesses = {"model": regions.centre} | variants | simple
    error_m = {name: float(lengths(guess - truth).mean()) for name, guess in guesses.items()}
    miss = regions.miss(truth)
    return ForecastScores(
        cases=len(truth),
        error_m=error_m,
        ratio=error_m["model"] / max(min(error_m[name] for name in simple), 1e-9),
        coverage=float((miss <= 1).mean()),
        radius_m=float(np.median(np.sqrt(regions.along_m * regions.across_m))),
        large_misses=float((miss > LARGE_MISS).mean()),
    )


def _trained_and_starting(model: LookaheadModel) -> tuple[Predictor, Predictor]:
    return Predictor(model), Predictor(replace(model, weights=model.starting_weights))


def _begins(motion: Motion) -> Bools:
    return np.asarray(motion.first == np.arange(len(motion.first)))


def _together(people: Sequence[Motion]) -> Motion:
    columns = zip(*((each.point, each.clock_s, _begins(each)) for each in people), strict=True)
    return make_motion(*map(np.concatenate, columns))
