"""Route quality at epsilon 1 as the people grow, and what starting from another city adds."""

import tempfile
from pathlib import Path

from benchmarks.figures import record
from benchmarks.quality.taxis import City

PEOPLE = 25, 50, 100, 200, None

if __name__ == "__main__":
    cities = City("porto"), City("san-francisco")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for city in cities:
            for people in PEOPLE:
                run = city.train(people, None if people else folder / city.key)
                method = (
                    f"One run at epsilon 1 on {run.privacy.devices} cabs, scored on the test cabs."
                )
                record(f"{city.key}_cover_{people or 'all'}_cabs", city.cover(run), method)
        for city, other in (cities, cities[::-1]):
            for people in (25, 100, None):
                run = city.train(people, start_from=folder / other.key)
                record(
                    f"{city.key}_cover_{people or 'all'}_cabs_from_{other.key}",
                    city.cover(run),
                    f"One run at epsilon 1 on {run.privacy.devices} cabs, started from a run on "
                    "all the other city's at epsilon 1, and scored on the test cabs.",
                )
