"""The posterior over a person's tastes, from their answers and their trips."""
