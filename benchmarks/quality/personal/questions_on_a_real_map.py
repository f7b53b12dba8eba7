"""The comparison of `questions_vs_random.py`, for simulated people on the roads of Krems."""

from benchmarks.figures import record
from benchmarks.quality.personal.interviews import krems
from benchmarks.quality.personal.questions_vs_random import compare

if __name__ == "__main__":
    record("questions_vs_random_krems", *compare("krems", krems(), people=400))
