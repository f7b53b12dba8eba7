"""The time and memory of a private run on 100,000 simulated devices."""

from benchmarks.figures import record
from benchmarks.scale.scale_in_devices import TRIPS, costs


def main():
    generating, training = costs(100_000, TRIPS)
    method = (
        f"`trodden simulate` with the default settings on 100,000 people with {TRIPS} trips in the "
        f"generated town took {training}. `trodden generate` took {generating}."
    )
    record("hundred_thousand_devices_seconds", training.wall_s, method)
    record("hundred_thousand_devices_mb", max(training.peak_mb, generating.peak_mb), method)


if __name__ == "__main__":
    main()
