"""Trips as their ends, departures and durations, and the error of any guess at the last."""

import numpy as np
import pandas as pd


def trips_of(tracks):
    first, last = (getattr(tracks.groupby("trip"), end)() for end in ("first", "last"))
    return pd.DataFrame(
        {
            **{f"from_{axis}": first[axis] for axis in ("lat", "lon")},
            **{f"to_{axis}": last[axis] for axis in ("lat", "lon")},
            "time_s": (first["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds(),
            "duration_s": (last["time"] - first["time"]).dt.total_seconds(),
        }
    )


def ends_of(trips):
    return [trips[[f"{end}_lat", f"{end}_lon"]].to_numpy() for end in ("from", "to")]


def median_error(trips, guessed_s):
    """A trip with no guess counts as wholly wrong."""
    error = np.abs(np.asarray(guessed_s, float) / trips["duration_s"].to_numpy() - 1)
    return float(np.median(np.nan_to_num(error, nan=1.0)))
