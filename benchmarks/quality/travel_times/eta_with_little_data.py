"""Durations from few cabs, and at hours that were held out of training, against free flow's."""

from statistics import median

import numpy as np
import pandas as pd

from benchmarks.figures import DATA, record
from benchmarks.quality.route_quality import RUNS
from benchmarks.quality.taxis import City
from benchmarks.quality.travel_times.durations import ends_of, median_error, trips_of
from trodden.irl.costs import starting_costs
from trodden.planner import Planner
from trodden.timezones import hour_of_week
from trodden.travel_times.local_zone import zone_at


def measure(name, city, test, method, **settings):
    def error(planner):
        routes = planner.routes(*ends_of(test), time_s=test["time_s"])
        return round(median_error(test, [route.duration_s for route in routes]), 4)

    errors = [error(city.train(**settings).planner) for _ in range(RUNS)]
    free_flow = error(Planner(city.map, starting_costs(city.map.roads)))
    record(
        f"eta_error_{name}",
        median(errors),
        f"Median of {errors} at epsilon 1 in San Francisco, {method}. Free flow along the "
        f"starting profile's routes has {free_flow}.",
    )


def main():
    city = City("san-francisco")
    test, zone = (
        trips_of(pd.read_parquet(DATA / "san-francisco/test.parquet")),
        zone_at(city.map.roads.segments.point),
    )
    for cabs in (10, 50):
        measure(f"{cabs}_cabs", city, test, f"from {cabs} cabs", people=cabs)

    def is_by_day(time_s):
        day, hour = np.divmod(hour_of_week(time_s, zone), 24)
        return (day < 5) & (hour >= 7) & (hour < 19)

    city.people = {name: own.take(is_by_day(own.time_s)) for name, own in city.people.items()}
    method = "trained on weekdays from 07:00 to 19:00 and tested at all other hours"
    held_out = test[~is_by_day(test["time_s"].to_numpy())]
    measure("held_out_hours", city, held_out, method)


if __name__ == "__main__":
    main()
