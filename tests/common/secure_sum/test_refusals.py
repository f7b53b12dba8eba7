import numpy as np
import pytest

from support.secure_sum_rounds import Round, body_of, flipped, identity
from trodden.errors import ProtocolError
from trodden.privacy.cohort import Cohort
from trodden.privacy.random_stream import RandomStream
from trodden.privacy.roster import Roster
from trodden.privacy.secure_sum import draw_terms, wire
from trodden.privacy.secure_sum.stages import SumStage

WIDTHS = {SumStage.SHARE: wire.SIGNED_ADVERT_BYTES, SumStage.MASK: wire.BOX_BYTES}


def slots_for(round_, device_id):
    body = wire.open_request(round_.agreement, round_.stage, round_.requests[device_id])
    return wire.unpack_slots(body, round_.agreement.circle_size, WIDTHS[round_.stage])


def answer_slots(round_, device_id, slots):
    body = wire.pack_slots(slots, WIDTHS[round_.stage])
    return round_.answer(device_id, wire.pack_request(round_.agreement, round_.stage, body))


def request_to_unmask(round_, missing):
    bitmap = wire.pack_bitmap([each not in missing for each in round_.ring])
    return wire.pack_request(round_.agreement, SumStage.UNMASK, bitmap)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda terms: {"neighbours": terms.neighbours - 2}, "neighbours are too few"),
        (lambda terms: {"neighbours": terms.neighbours + 1}, "cannot give each"),
        (lambda terms: {"neighbours": 100}, "cannot give each"),
        (lambda terms: {"threshold": terms.threshold - 1}, "too low: this cohort needs"),
        (lambda terms: {"threshold": terms.neighbours + 2}, "more than the"),
        (lambda terms: {"ring": terms.ring[:-1]}, "ring has 19 devices"),
        (lambda terms: {"ring": (*terms.ring[:-1], terms.ring[0])}, "twice"),
        (lambda terms: {"ring": (*terms.ring[:-1], 7)}, "7 of the ring is not on roster 1"),
    ],
)
def test_weak_or_impossible_terms_are_refused(change, cause):
    round_ = Round(20, 2, 2)
    with pytest.raises(ProtocolError, match=cause):
        round_.device(round_.ring[0], terms=round_.terms.model_copy(update=change(round_.terms)))


def test_more_neighbours_need_a_higher_threshold():
    round_ = Round(200, 2, 100)
    assert round_.terms.threshold <= 100
    complete = round_.terms.model_copy(update={"neighbours": 199})
    with pytest.raises(ProtocolError, match="too low for 199 neighbours"):
        round_.device(0, terms=complete)
    round_.device(0, terms=complete.model_copy(update={"threshold": 101}))


def test_a_cohort_below_the_minimum_is_refused():
    round_ = Round(5)
    round_.device(0, smallest_cohort=5)
    with pytest.raises(ProtocolError, match="below this device's minimum of 6"):
        round_.device(0, smallest_cohort=6)
    with pytest.raises(ProtocolError, match="below the minimum of 3"):
        draw_terms([1, 2], Cohort(size=2, dropouts=0, colluders=0), RandomStream.seeded())


def test_a_device_must_be_in_the_ring_under_its_own_key():
    round_ = Round(3)
    with pytest.raises(ProtocolError, match="not in the ring"):
        round_.device(7)
    with pytest.raises(ProtocolError, match="another key"):
        round_.device(0, identity=identity("other"))


def test_keys_are_checked_against_the_devices_own_roster():
    round_ = Round(3)
    first, second, _ = round_.ring
    newer = Roster(2, round_.roster.keys | {second: identity("replaced").public_key()})
    round_.devices[first] = round_.device(first, roster=newer)
    with pytest.raises(ProtocolError, match=f"device {second} lacks its signature"):
        round_.run()


def test_keys_from_another_round_are_refused():
    round_ = Round(3).run(until=SumStage.SHARE)
    earlier = Round(3, context=b"earlier").run(until=SumStage.SHARE)
    with pytest.raises(ProtocolError, match="lacks its signature"):
        answer_slots(round_, 0, slots_for(earlier, 0))


@pytest.mark.parametrize("stage", [SumStage.SHARE, SumStage.MASK, SumStage.UNMASK])
@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda m: m[:-1], lambda m: m + b"\0", lambda m: flipped(m, 5)]
)
def test_a_malformed_request_is_refused_and_ends_the_round(stage, damage):
    round_ = Round(3).run(until=stage)
    with pytest.raises(ProtocolError, match=r"not a request to|bytes instead of"):
        round_.answer(0, damage(round_.requests[0]))
    with pytest.raises(ProtocolError, match="ended the round"):
        round_.answer(0, round_.requests[0])


def test_a_stage_cannot_be_skipped():
    round_ = Round(3).run(until=SumStage.MASK)
    with pytest.raises(ProtocolError, match="out of turn"):
        round_.devices[0].unmask(request_to_unmask(round_, ()))


@pytest.mark.parametrize("stage", SumStage)
def test_a_stage_cannot_be_repeated(stage):
    round_ = Round(3).run(until=stage)
    round_.answer(0, round_.requests[0])
    with pytest.raises(ProtocolError, match="out of turn"):
        round_.answer(0, round_.requests[0])


def test_a_device_never_reveals_both_secrets_of_a_peer():
    round_ = Round(6, 1, 1).run(until=SumStage.UNMASK)
    device, peer = round_.devices[round_.ring[0]], round_.ring[1]
    device.unmask(request_to_unmask(round_, ()))
    with pytest.raises(ProtocolError, match="out of turn"):
        device.unmask(request_to_unmask(round_, {peer}))


@pytest.mark.parametrize("stage", WIDTHS)
def test_too_few_live_neighbours_are_refused(stage):
    round_ = Round(6, 1, 1).run(until=stage)
    with pytest.raises(ProtocolError, match=r"only 2 neighbours sent .* 3 are needed"):
        answer_slots(round_, 0, [None, None, *slots_for(round_, 0)[2:]])


def test_boxes_reflected_to_their_sender_do_not_count_as_live_neighbours():
    round_ = Round(3).run(until=SumStage.SHARE)
    replies = round_.replies()
    round_.collect(replies)
    with pytest.raises(ProtocolError, match="only 0 neighbours sent shares"):
        answer_slots(round_, 0, wire.Dealing.unpack(body_of(replies[0]), 3).boxes)


@pytest.mark.parametrize(("slot", "cause"), [(3, "shares but no keys"), (2, "its own neighbour")])
def test_a_box_from_a_device_that_cannot_have_sent_one_is_refused(slot, cause):
    round_ = Round(6, 1, 1)
    round_.run({round_.ring[1]: SumStage.ADVERTISE}, until=SumStage.MASK)
    slots = slots_for(round_, round_.ring[0])
    slots[slot] = bytes(wire.BOX_BYTES)
    with pytest.raises(ProtocolError, match=cause):
        answer_slots(round_, round_.ring[0], slots)


@pytest.mark.parametrize("vector", [np.zeros(4, np.uint64), np.zeros(5), np.zeros(5, np.int64)])
def test_a_vector_of_the_wrong_shape_or_type_is_refused(vector):
    round_ = Round(3).run(until=SumStage.MASK)
    with pytest.raises(ProtocolError, match="5 values of type uint64"):
        round_.devices[0].mask(round_.requests[0], vector)


@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ([1, 6, 7], "only 9 devices survived, and the noise is sized for 10"),
        ([1, 0], "not among the survivors"),
        ([], "called a survivor but sent no shares"),
    ],
)
def test_a_list_of_survivors_that_is_short_or_contradictory_is_refused(missing, cause):
    round_ = Round(12, 2, 1)
    round_.run({round_.ring[1]: SumStage.SHARE}, until=SumStage.UNMASK)
    request = request_to_unmask(round_, {round_.ring[place] for place in missing})
    with pytest.raises(ProtocolError, match=cause):
        round_.answer(round_.ring[0], request)


def test_padding_bits_are_not_counted_as_survivors():
    round_ = Round(6, 1, 1).run(until=SumStage.UNMASK)
    request = flipped(request_to_unmask(round_, round_.ring[-2:]), -1)
    with pytest.raises(ProtocolError, match="outside the ring"):
        round_.answer(round_.ring[0], request)
