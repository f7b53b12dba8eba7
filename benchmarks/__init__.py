"""Run these with `make bench`."""
