"""Look-ahead on a person's own tracks: training, their embedding, forecasts and bridges."""
