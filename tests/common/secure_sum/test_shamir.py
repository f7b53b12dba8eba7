import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from trodden.privacy.random_stream import RandomStream
from trodden.privacy.secure_sum import shamir
from trodden.privacy.secure_sum.bounds import MOST_NEIGHBOURS


def interpolate(shares):
    """Lagrange's formula in Python's own integers."""
    total = 0
    for slot, share in shares.items():
        term = np.frombuffer(share, "<u2").astype(object)
        for other in shares.keys() - {slot}:
            term = term * (other + 1) * pow(other - slot, -1, shamir.PRIME)
        total = total + term
    return (total % shamir.PRIME).astype("<u2").tobytes()


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, 99), min_size=2, max_size=30, unique=True))
def test_any_threshold_of_shares_gives_the_secret_and_one_fewer_does_not(slots):
    stream = RandomStream.seeded(*slots)
    secret = shamir.draw_secret(stream)
    shares = shamir.split(secret, 100, len(slots), stream)
    chosen = {slot: shares[slot] for slot in slots}
    assert shamir.combine(chosen) == interpolate(chosen) == secret
    chosen.popitem()
    assert shamir.combine(chosen) != secret


def test_the_largest_circle_does_not_overflow():
    stream, count = RandomStream.seeded(), MOST_NEIGHBOURS + 1
    secret = shamir.draw_secret(stream)
    assert shamir.combine(dict(enumerate(shamir.split(secret, count, count, stream)))) == secret


def test_a_share_of_a_fixed_secret_is_uniform():
    stream, secret = RandomStream.seeded(), bytes(shamir.SECRET_BYTES)
    shares = b"".join(shamir.split(secret, 3, 2, stream)[0] for _ in range(2000))
    counts, _ = np.histogram(np.frombuffer(shares, "<u2"), bins=64, range=(0, shamir.PRIME))
    assert chisquare(counts).pvalue > 0.001


def test_secrets_hold_only_field_elements():
    stream = RandomStream.seeded()
    secrets = b"".join(shamir.draw_secret(stream) for _ in range(5000))
    assert shamir.PRIME - 16 < np.frombuffer(secrets, "<u2").max() < shamir.PRIME
