"""What each part of the method is worth: San Francisco at epsilon 1, with one part changed."""

from benchmarks.figures import record
from benchmarks.quality.taxis import City

# The parts that features need are taken from a run on features alone, which is much quicker.
FEATURES = {"streets": False, "trips_per_person": 32}
CHANGES = {
    "defaults": {},
    "fewer_trips": {"trips_per_person": 32},
    "features_alone": FEATURES,
    "fixed_alternatives_trips_and_whitening": FEATURES | {"rounds_per_outer_loop": 12},
    "no_whitening": FEATURES | {"damping": 100, "step_size": 0.6},
    "plain_objective": FEATURES | {"sharpness": 0},
    "no_vias": FEATURES | {"vias": 0},
    "time_of_week": {"timezone": "America/Los_Angeles"},
}

if __name__ == "__main__":
    city = City("san-francisco", validation=True)
    for name, settings in CHANGES.items():
        record(
            f"part_{name}",
            city.cover(city.train(**settings)),
            f"One run with {settings} on nine tenths of the training cabs. Cover on 6,000 trips of "
            f"the other tenth, where the starting profile has {city.starting_cover:.4f}.",
        )
