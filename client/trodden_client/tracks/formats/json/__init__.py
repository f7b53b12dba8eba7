"""Readers for GeoJSON and Google Timeline."""
