"""How time and memory grow with ten times the devices or the trips, through the command line."""

import tempfile
from pathlib import Path

from benchmarks.commands import trodden
from benchmarks.figures import record

PEOPLE, TRIPS = 1000, 5


def costs(people, trips, settings=""):
    """Of generating people in the usual town, and of training on them privately."""
    with tempfile.TemporaryDirectory() as name:
        town, config = Path(name) / "town", Path(name) / "config.toml"
        config.write_text(settings)
        inputs = "--map", town / "town.osm.pbf", "--tracks", town / "tracks.parquet"
        return (
            trodden("generate", "--out", town, "--people", people, "--trips", trips),
            trodden("simulate", *inputs, "--config", config, "--out", Path(name) / "run"),
        )


def main():
    # A device computes once and the server does little, so that fixed costs hide no growth.
    settings = "rounds = 2\ncohort = 3\nstreets = false"
    costs(3, TRIPS, settings)  # Compiles the kernels.
    _, usual = costs(PEOPLE, TRIPS, settings)
    for name, people, trips in ("devices", 10 * PEOPLE, TRIPS), ("trips", PEOPLE, 10 * TRIPS):
        _, larger = costs(people, trips, settings)
        method = (
            f"A private `trodden simulate` on the generated town, not with the defaults but with "
            f"two rounds, each device in one, and no street terms. "
            f"{people:,} people with {trips} trips took {larger}; {PEOPLE:,} with {TRIPS} "
            f"took {usual}. Both include starting up; 10 is in proportion."
        )
        record(f"time_at_ten_times_{name}", larger.cpu_s / usual.cpu_s, f"CPU time. {method}")
        record(f"memory_at_ten_times_{name}", larger.peak_mb / usual.peak_mb, f"Peak. {method}")


if __name__ == "__main__":
    main()
