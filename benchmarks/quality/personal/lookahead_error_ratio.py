"""Look-ahead on real test cabs, with and without privacy: forecasts, bridges, anomalies and speed.

With `--validation`, a tenth of the training cabs stand in for the test cabs, and nothing is kept.
"""

import sys
import time

import numpy as np
import pandas as pd

from benchmarks.figures import DATA, record
from benchmarks.quality.scoring import like_test_trips, sample_trips
from trodden.maps import open_map
from trodden.roads.sphere import displace, to_degrees
from trodden_client.personal.lookahead.predictor import LARGE_MISS, Predictor
from trodden_client.personal.lookahead.runs import all_runs
from trodden_client.personal.lookahead.stream import LookaheadStream
from trodden_client.tracks.fixes import concatenate
from trodden_client.tracks.people import read_people
from trodden_sim import Config, Travellers
from trodden_sim.lookahead import evaluate_lookahead, train_lookahead
from trodden_sim.lookahead.evaluation import score_gaps
from trodden_sim.synthetic.travellers import simulate_people

IS_VALIDATION = "--validation" in sys.argv
WITHIN_S, STREAMED = 120.0, 2000


def note(name, value, method):
    if IS_VALIDATION:
        print(f"{name}: {value:.4g}\n  {method}")
    else:
        record(name, value, method)


def read_city(name):
    compiled = open_map(DATA / name / "roads.osm.pbf")
    train = pd.read_parquet(DATA / name / "train.parquet")
    if IS_VALIDATION:
        is_held = train["user"] % 10 == 1
        test = like_test_trips(compiled.roads, train[is_held])
        train, test = train[~is_held], sample_trips(test, 5000, np.random.default_rng(0))
    else:
        test = pd.read_parquet(DATA / name / "test.parquet")
    return compiled, read_people(train), read_people(test)


def in_words(scores):
    errors = ", ".join(f"{name} {error:.1f} m" for name, error in scores.error_m.items())
    return (
        f"{scores.cases:,} cases: {errors}; the region held {scores.coverage:.3f}, at a median "
        f"radius of {scores.radius_m:.0f} m"
    )


def note_scores(key, ending, found, how):
    minute, personal = found.minute, found.personal.error_m
    for name, value, scores in (
        ("error_ratio", minute.ratio, minute),
        ("vs_standing_still", minute.error_m["model"] / minute.error_m["standing_still"], minute),
        ("embedding_ratio", personal["model"] / personal["no_embedding"], found.personal),
        ("bridge_ratio", found.gaps.ratio, found.gaps),
        ("bridge_coverage", found.gaps.coverage, found.gaps),
    ):
        note(f"lookahead_{key}_{name}{ending}", value, f"{how} {in_words(scores)}")


def note_anomalies(key, model, motion):
    """Each trip is changed after its middle fix. A flag counts within two minutes of that."""
    rows, rng = np.arange(len(motion.clock_s)), np.random.default_rng(0)
    middle = (motion.first + motion.last) // 2
    since_s = motion.between_s(middle, rows)
    is_watched = (since_s > 0) & (since_s <= WITHIN_S)
    angle = rng.uniform(0, 2 * np.pi, len(rows))[middle]
    way = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    planted = {
        "nothing": motion.point,
        **{f"jump_{m}m": displace(motion.point, m * way) for m in (500, 1000, 2000)},
        "turning_back": motion.point[motion.before(middle, since_s)],
    }
    for name, changed in planted.items():
        points = np.where((rows > middle)[:, None], changed, motion.point)
        is_flagged = Predictor(model).misses(motion._replace(point=points)) > LARGE_MISS
        caught, trips = (len(set(middle[each])) for each in (is_watched & is_flagged, is_watched))
        method = f"share of {trips:,} real trips that are flagged within {WITHIN_S:g} s of it"
        note(f"lookahead_{key}_flags_{name}", caught / trips, method)


def note_stream(key, model, runs):
    stream = LookaheadStream(model)
    fixes = list(zip(*to_degrees(runs.motion.point[:STREAMED]), runs.time_s, strict=False))
    began_s = time.process_time()
    for fix in fixes:
        stream.step(*fix)
    rate = len(fixes) / (time.process_time() - began_s)
    note(f"lookahead_{key}_fixes_per_second", rate, "one at a time, for each second of CPU")


def note_slow_drivers(model):
    people = simulate_people(model.traffic.map, Travellers(people=10, trips=40, interval_s=7.5))
    slow = {name: own._replace(time_s=2 * own.time_s) for name, own in people.items()}
    scores = evaluate_lookahead(model, slow).personal
    ratio = scores.error_m["model"] / scores.error_m["no_embedding"]
    method = f"10 simulated people at about a third of the free-flow speed; {in_words(scores)}"
    note("lookahead_slow_drivers_embedding_ratio", ratio, method)


def note_gaps(model, motion):
    for gap_s in (30, 60, 120):
        gaps = score_gaps(model, motion, np.random.default_rng(0), (gap_s, gap_s))
        note(f"lookahead_porto_bridge_ratio_{gap_s}s", gaps.ratio, in_words(gaps))


def measure(name):
    """Gives the ratios with privacy and without."""
    key, (compiled, train, test), ratios = name.replace("-", "_"), read_city(name), []
    for ending, config in (("", Config()), ("_no_privacy", Config(privacy=False))):
        began_s = time.perf_counter()
        model = train_lookahead(compiled, train, config).model
        how = (
            f"{len(train)} cabs in {time.perf_counter() - began_s:.0f} s. {model.privacy.headline}"
        )
        found = evaluate_lookahead(model, test)
        note_scores(key, ending, found, how)
        ratios.append(found.minute.ratio)
        if not config.privacy:
            continue
        runs = all_runs(concatenate(list(test.values())))
        note_anomalies(key, model, runs.motion)
        note_stream(key, model, runs)
        if name == "porto":
            note_gaps(model, runs.motion)
            note_slow_drivers(model)
    return ratios


if __name__ == "__main__":
    worse = np.max([measure("porto"), measure("san-francisco")], axis=0)
    method = "mean error a minute ahead over the best of standing still and constant velocity"
    note("lookahead_error_ratio", worse[0], f"{method}; the worse city, at epsilon 1")
    note("lookahead_error_ratio_no_privacy", worse[1], f"{method}; the worse city")
