"""The mirror score against map-match-then-learn, as the GPS gets noisier and its fixes fewer.

Both learn without privacy from the same simulated travellers, whose true costs are known.
"""

import numpy as np

from benchmarks.figures import DATA, record
from benchmarks.peers.matching import match_tracks
from benchmarks.peers.path_size_logit import fit_path_size_logit
from benchmarks.peers.routers import Osrm
from benchmarks.quality.scoring import Judge
from trodden.irl.costs import starting_costs
from trodden.maps import open_map
from trodden_sim import Config, Travellers, simulate, simulate_tracks

MAP = DATA / "san-francisco" / "roads.osm.pbf"
PEOPLE, TRIPS = 250, 6
TUNING_PEOPLE, TEST_PEOPLE = 150, 500
USUAL_NOISE_M, USUAL_INTERVAL_S = 15, 15
POINTS = {
    **{f"noise_{noise_m}m": (noise_m, USUAL_INTERVAL_S) for noise_m in (5, 15, 30, 60)},
    **{f"interval_{interval_s}s": (USUAL_NOISE_M, interval_s) for interval_s in (5, 15, 60, 120)},
}
# At 30 m, OSRM takes up to three times as long and leads to no better costs.
WIDEST_RADIUS_M = 20.0
GRID = {"spread": [0.3], "least_overlap": [0, 0.5], "ridge": [1, 10]}


def clean_judge(compiled, people, seed):
    travellers = Travellers(
        people=people, trips=TRIPS, gps_noise_m=0, interval_s=5, gap_share=0, seed=seed
    )
    return Judge(compiled, simulate_tracks(compiled, travellers))


def learn_from_matches(compiled, osrm, tracks, tuning):
    """The costs, and how they were learned."""
    # The reported accuracy is two standard deviations, and OSRM's radius is one.
    radius_m = np.minimum(tracks["accuracy"] / 2, WIDEST_RADIUS_M)
    observed, _ = match_tracks(osrm, compiled.roads, tracks, radius_m, tracks["accuracy"])
    settings = tuning.best_settings(fit_path_size_logit, observed, GRID)
    method = (
        f"OSRM map matching, with half the reported accuracy as radius, up to {WIDEST_RADIUS_M:g} m"
        f", and fixes thinned to one accuracy apart; then path-size logit with {settings}, the "
        f"best of {GRID} on clean tracks of {TUNING_PEOPLE} further people."
    )
    return fit_path_size_logit(compiled, observed, **settings), method


def main():
    compiled, osrm = open_map(MAP), Osrm(MAP)
    tuning, test = clean_judge(compiled, TUNING_PEOPLE, 1), clean_judge(compiled, TEST_PEOPLE, 2)
    start = test.of_costs(starting_costs(compiled.roads))
    truth = test.of_costs(Travellers().true_costs(compiled))
    for noise_m, interval_s in dict.fromkeys(POINTS.values()):
        travellers = Travellers(
            people=PEOPLE, trips=TRIPS, gps_noise_m=noise_m, interval_s=interval_s, seed=0
        )
        tracks = simulate_tracks(compiled, travellers)
        run = simulate(compiled, tracks, Config(privacy=False, seed=0)).run
        costs, matching = learn_from_matches(compiled, osrm, tracks, tuning)
        learners = {
            "trodden": (test.of_planner(run.planner), "Trodden's defaults, without privacy."),
            "matched": (test.of_costs(costs), matching),
        }
        for point in (name for name, gps in POINTS.items() if gps == (noise_m, interval_s)):
            for learner, (cover, method) in learners.items():
                record(
                    f"gps_{point}_{learner}",
                    (cover - start) / (truth - start),
                    f"{method} One run on {PEOPLE} simulated people with {TRIPS} trips each in San "
                    f"Francisco, with a fix every {interval_s} s and {noise_m} m of noise. The "
                    f"share of the gap closed between the starting profile ({start:.4f}) and the "
                    f"true costs ({truth:.4f}) by its cover ({cover:.4f}), from score.py on clean "
                    f"tracks of {TEST_PEOPLE} other people.",
                )


if __name__ == "__main__":
    main()
