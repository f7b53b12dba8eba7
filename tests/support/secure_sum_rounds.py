"""A secure-sum round that a test can step through, with every party in one process."""

from functools import cache

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from trodden.privacy.cohort import Cohort
from trodden.privacy.random_stream import RandomStream
from trodden.privacy.roster import Roster
from trodden.privacy.secure_sum import SumDevice, SumServer, draw_terms, wire
from trodden.privacy.secure_sum.stages import SumStage
from trodden.privacy.secure_sum.terms import agree


@cache
def identity(name):
    return Ed25519PrivateKey.from_private_bytes(RandomStream.seeded("identity", name).read(32))


def device_ids(count):
    """Ids from all over the 64-bit range, with both of its ends."""
    return [0, 2**64 - 1, *RandomStream.seeded("ids").words(count).tolist()][:count]


class Round:
    """`replies` and `collect` are the two halves of the stage that is due."""

    def __init__(self, size, dropouts=0, colluders=0, *, length=5, seed=0, context=b"plan"):
        self.cohort = Cohort(size=size, dropouts=dropouts, colluders=colluders)
        self.length, self.seed, self.context = length, seed, context
        ids = device_ids(size)
        self.roster = Roster(1, {each: identity(each).public_key() for each in ids})
        self.terms = draw_terms(ids, self.cohort, RandomStream.seeded("ring", seed))
        self.ring = self.terms.ring
        self.agreement = agree(self.terms, self.cohort, length, context, self.roster)
        self.vectors = {each: RandomStream.seeded(seed, each).words(length) for each in ids}
        self.devices = {each: self.device(each) for each in ids}
        self.server = SumServer(self.terms, self.cohort, length, context, self.roster)
        self.stage = SumStage.ADVERTISE
        self.requests = dict.fromkeys(ids)
        self.total = None

    def device(self, device_id, **changes):
        arguments = {
            "terms": self.terms,
            "cohort": self.cohort,
            "length": self.length,
            "context": self.context,
            "identity": identity(device_id),
            "roster": self.roster,
            "stream": RandomStream.seeded("device", self.seed, device_id),
        }
        return SumDevice(device_id=device_id, **arguments | changes)

    def answer(self, device_id, request):
        device = self.devices[device_id]
        if self.stage == SumStage.ADVERTISE:
            return device.advertise()
        if self.stage == SumStage.MASK:
            return device.mask(request, self.vectors[device_id])
        return getattr(device, str(self.stage))(request)

    def replies(self, silent=()):
        asked = self.requests.items()
        return {each: self.answer(each, request) for each, request in asked if each not in silent}

    def collect(self, replies):
        if self.stage == SumStage.UNMASK:
            self.total = self.server.collect_unmasking(replies).tolist()
            return
        collectors = self.server.collect_keys, self.server.collect_shares
        self.requests = (*collectors, self.server.collect_masked)[self.stage - 1](replies)
        self.stage = SumStage(self.stage + 1)

    def run(self, leaving=None, *, until=None):
        """Go on to the end or to a stage. `leaving` gives the stage at which a device stops."""
        while self.total is None and self.stage != until:
            silent = {each for each, stage in (leaving or {}).items() if stage == self.stage}
            self.collect(self.replies(silent))
        return self

    def signed(self, device_id, body):
        """A reply for the due stage that the device never computed but did sign."""
        return wire.sign_reply(self.agreement, self.stage, device_id, identity(device_id), body)

    def plain_sum(self, without=()):
        """In Python's own integers, so that it shares no arithmetic with the protocol."""
        rows = [vector.tolist() for each, vector in self.vectors.items() if each not in without]
        return [sum(column) % 2**64 for column in zip(*rows, strict=True)]


def body_of(reply):
    return reply[: -wire.SIGNATURE_BYTES]


def flipped(message, index):
    changed = np.frombuffer(message, np.uint8).copy()
    changed[index] ^= 1
    return changed.tobytes()
