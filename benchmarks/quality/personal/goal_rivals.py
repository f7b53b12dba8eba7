"""Simpler ways to guess a trip's goal. They are given the true goals and the true positions."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import splu

from trodden.roads.snapping import snap
from trodden.roads.sphere import to_space
from trodden_sim.commuters.trial import SHARES


def most_frequent(trips, first_test):
    return [trips["goal"][:first_test].mode()[0]] * (len(trips) - first_test)


def second_order(trips, first_test):
    """A Markov chain over goals, from the last two; from fewer where that pair is new."""
    before = ["", *trips["origin"][:-1]]
    contexts = [(pair, pair[1:], ()) for pair in zip(before, trips["origin"], strict=True)]
    seen = defaultdict(Counter)
    for keys, goal in zip(contexts[:first_test], trips["goal"], strict=False):
        for key in keys:
            seen[key][goal] += 1
    return [
        next(seen[key] for key in keys if seen[key]).most_common(1)[0][0]
        for keys in contexts[first_test:]
    ]


def flat(ground, life, first_test):
    """A Markov chain over street segments and their direction, with no goal in its state.

    Its guess is the goal, other than the origin, at which the chain would most likely end.
    """
    walks, goals = _walks(ground, life), sorted(set(life.trips["goal"]))
    number = {state: n for n, state in enumerate({s for w in walks[:first_test] for s in w})}
    arcs = []
    for walk, goal in zip(walks[:first_test], life.trips["goal"], strict=False):
        arcs += pairwise([*map(number.get, dict.fromkeys(walk)), len(number) + goals.index(goal)])
    counts = csr_array(
        (np.ones(len(arcs)), tuple(zip(*arcs, strict=True))),
        shape=(len(number), len(number) + len(goals)),
    )
    chances = csr_array(counts / counts.sum(axis=1)[:, None])
    ending = splu((eye_array(len(number)) - chances[:, : len(number)]).tocsc()).solve(
        chances[:, len(number) :].toarray()
    )
    guesses = {share: [] for share in SHARES}
    for walk, origin in zip(walks[first_test:], life.trips["origin"][first_test:], strict=True):
        for share in SHARES:
            known = [number[s] for s in walk[: len(walk) * share // 100 + 1] if s in number]
            odds = ending[known[-1]] if known else ending.mean(axis=0)
            guesses[share].append(goals[(odds * (np.array(goals) != origin)).argmax()])
    return guesses


def _walks(ground, life):
    """For each trip and each of its fixes: the segment before, and the segment that it is on."""
    truth = life.truth[life.truth["trip"] >= 0]
    points, segments = to_space(truth["lat"].to_numpy(), truth["lon"].to_numpy()), []
    for roads in ground.layers:
        nearest = snap(roads, points, roads.edges.can_pass, within_m=np.inf).nearest(0.0)
        segments.append(roads.edges.segment[nearest.edge[nearest.first[:-1]]])
    on = np.where(truth["mode"] == "foot", -1 - segments[1], segments[0])
    walks = []
    for rows in truth.groupby("trip").indices.values():
        walk = [(None, on[rows[0]])]
        for segment in on[rows[1:]]:
            walk.append(walk[-1] if segment == walk[-1][1] else (walk[-1][1], segment))
        walks.append(walk)
    return walks
