import struct

import pytest

from support.secure_sum_rounds import device_ids, flipped, identity
from trodden.errors import ProtocolError
from trodden.privacy.roster import MAGIC, open_roster, sign_roster

OPERATOR = identity("operator")
KEYS = {each: identity(each).public_key() for each in device_ids(3)}
SIGNED = sign_roster(4, KEYS, OPERATOR)


def opened(signed, newest_seen=0):
    return open_roster(signed, OPERATOR.public_key(), newest_seen=newest_seen)


def test_a_roster_opens_as_it_was_signed():
    roster = opened(SIGNED)
    assert (roster.number, dict(roster.keys)) == (4, KEYS)


def test_an_older_roster_is_refused_even_if_it_opened_before():
    opened(SIGNED, newest_seen=4)
    with pytest.raises(ProtocolError, match="roster 4 is older than roster 5"):
        opened(SIGNED, newest_seen=5)


def test_another_operators_roster_is_refused_even_if_it_opened_before():
    opened(SIGNED)
    with pytest.raises(ProtocolError, match="operator's signature"):
        open_roster(SIGNED, identity("other").public_key(), newest_seen=0)


def test_any_change_or_cut_is_refused():
    for index in range(len(SIGNED)):
        for damaged in (flipped(SIGNED, index), SIGNED[:index]):
            with pytest.raises(ProtocolError, match=r"damaged|signature"):
                opened(damaged)


@pytest.mark.parametrize(
    ("entries", "cause"), [([(1, "a"), (1, "b")], "twice"), ([(1, "a"), (2, "a")], "same key")]
)
def test_duplicates_are_refused_even_when_signed(entries, cause):
    body = MAGIC + struct.pack("<Q", 1)
    for device_id, name in entries:
        body += struct.pack("<Q", device_id) + identity(name).public_key().public_bytes_raw()
    with pytest.raises(ProtocolError, match=cause):
        opened(body + OPERATOR.sign(body))


@pytest.mark.parametrize(
    ("number", "ids", "cause"), [(-1, [1], "64-bit"), (1, [2**64], "64-bit"), (1, [1, 2], "same")]
)
def test_a_roster_that_would_not_open_is_not_signed(number, ids, cause):
    with pytest.raises(ProtocolError, match=cause):
        sign_roster(number, dict.fromkeys(ids, KEYS[0]), OPERATOR)
