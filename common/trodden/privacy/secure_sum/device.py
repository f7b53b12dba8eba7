"""One device's side of one round.

The device hides its vector under a mask of its own, from a *seed*, and a pair mask per neighbour,
from its *mask key*. It deals shares of both secrets to its circle. For each member of the circle
it later reveals one share: of the seed if the member's vector is in the sum, else of the mask key.
It answers that request once, so it never reveals both.
"""

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from numpy.typing import NDArray

from trodden.errors import ProtocolError
from trodden.privacy.cohort import SMALLEST_COHORT, Cohort
from trodden.privacy.random_stream import KEY_BYTES, RandomStream
from trodden.privacy.roster import Roster
from trodden.privacy.secure_sum import keys, shamir, wire
from trodden.privacy.secure_sum.shamir import SECRET_BYTES
from trodden.privacy.secure_sum.stages import StageOrder, SumStage
from trodden.privacy.secure_sum.terms import Terms, agree


class SumDevice:
    """Call `advertise`, `share`, `mask` and `unmask` once each, in that order.

    A refusal raises `ProtocolError` and ends the round for this device. `context` is a digest of
    the whole round plan: devices that were given different ones do not accept each other's keys.
    """

    def __init__(
        self,
        terms: Terms,
        cohort: Cohort,
        length: int,
        context: bytes,
        device_id: int,
        identity: Ed25519PrivateKey,
        roster: Roster,
        stream: RandomStream,
        *,
        smallest_cohort: int = SMALLEST_COHORT,
    ) -> None:
        if cohort.size < smallest_cohort:
            raise ProtocolError(
                f"a cohort of {cohort.size} is below this device's minimum of {smallest_cohort}"
            )
        self._agreement = agree(terms, cohort, length, context, roster)
        if device_id not in self._agreement.places:
            raise ProtocolError(f"device {device_id} is not in the ring")
        if roster.keys[device_id] != identity.public_key():
            raise ProtocolError(f"roster {roster.number} has another key for device {device_id}")
        self._id = device_id
        self._identity = identity
        self._stream = stream
        self._circle = self._agreement.circle(device_id)
        self._turns = StageOrder()

        self._seed = shamir.draw_secret(stream)
        self._key_secret = shamir.draw_secret(stream)
        self._mask_key = keys.mask_key(self._agreement, self._key_secret)
        self._channel_key = X25519PrivateKey.from_private_bytes(stream.read(KEY_BYTES))

        self._channels: dict[int, keys.Channel] = {}
        self._peer_mask_keys: dict[int, bytes] = {}
        # By dealer, this device included; None where the dealer's box did not open.
        self._held_shares: dict[int, bytes | None] = {}

    def advertise(self) -> bytes:
        """This device's signed public keys for the round."""
        with self._turns.take(SumStage.ADVERTISE):
            advert = wire.Advert(
                self._channel_key.public_key().public_bytes_raw(),
                self._mask_key.public_key().public_bytes_raw(),
            )
            return self._sign(SumStage.ADVERTISE, advert.pack())

    def share(self, request: bytes) -> bytes:
        """Check the neighbours' keys, and seal a share of both secrets for each of them."""
        with self._turns.take(SumStage.SHARE):
            agreement = self._agreement
            adverts = self._by_neighbour(SumStage.SHARE, request, wire.SIGNED_ADVERT_BYTES)
            self._require_neighbours(len(adverts), "sent keys")
            for peer, signed in adverts.items():
                body = wire.open_reply(agreement, SumStage.ADVERTISE, peer, signed)
                advert = wire.Advert.unpack(body)
                self._peer_mask_keys[peer] = advert.mask_key
                self._channels[peer] = keys.Channel(
                    agreement, self._id, self._channel_key, peer, advert.channel_key
                )
            return self._sign(SumStage.SHARE, self._deal().pack())

    def mask(self, request: bytes, vector: NDArray[np.uint64]) -> bytes:
        """Keep the neighbours' shares, and return the vector under its masks."""
        with self._turns.take(SumStage.MASK):
            agreement = self._agreement
            if vector.dtype != np.uint64 or vector.shape != (agreement.length,):
                raise ProtocolError(f"the vector must be {agreement.length} values of type uint64")
            boxes = self._by_neighbour(SumStage.MASK, request, wire.BOX_BYTES)
            if strangers := boxes.keys() - self._channels.keys():
                raise ProtocolError(f"device {min(strangers)} sent shares but no keys")
            # A box that does not open is no reason to refuse, or one faulty dealer could take
            # its whole circle out of the round. An extra pair mask reveals nothing.
            opened = {peer: self._channels[peer].open(box) for peer, box in boxes.items()}
            self._require_neighbours(sum(map(bool, opened.values())), "sent shares")
            self._held_shares |= opened

            masked = vector + keys.own_mask(agreement, self._seed)
            for peer in boxes:
                peer_key = self._peer_mask_keys[peer]
                masked += keys.pair_mask(agreement, self._id, self._mask_key, peer, peer_key)
            return self._sign(SumStage.MASK, wire.pack_vector(masked))

    def unmask(self, request: bytes) -> bytes:
        """Reveal a share of each survivor's seed and of each dropout's mask key."""
        with self._turns.take(SumStage.UNMASK):
            survivors = self._survivors_in_circle(request)
            revealed: list[bytes | None] = []
            for member in self._circle:
                both = self._held_shares.get(member)
                part = slice(SECRET_BYTES) if member in survivors else slice(SECRET_BYTES, None)
                revealed.append(None if both is None else both[part])
            return self._sign(SumStage.UNMASK, wire.pack_slots(revealed, SECRET_BYTES))

    def _deal(self) -> wire.Dealing:
        agreement = self._agreement
        count, threshold = agreement.circle_size, agreement.terms.threshold
        of_seed = shamir.split(self._seed, count, threshold, self._stream)
        of_key = shamir.split(self._key_secret, count, threshold, self._stream)
        both = {member: of_seed[slot] + of_key[slot] for slot, member in enumerate(self._circle)}
        self._held_shares[self._id] = both[self._id]
        boxes = {peer: channel.seal(both[peer]) for peer, channel in self._channels.items()}
        return wire.Dealing(
            keys.commit(agreement, self._seed),
            [keys.commit(agreement, share) for share in of_seed],
            [keys.commit(agreement, share) for share in of_key],
            [boxes.get(member) for member in self._circle],
        )

    def _survivors_in_circle(self, request: bytes) -> set[int]:
        agreement, cohort = self._agreement, self._agreement.cohort
        body = wire.open_request(agreement, SumStage.UNMASK, request)
        survived = wire.unpack_bitmap(body, cohort.size)
        if (count := np.count_nonzero(survived)) < cohort.fewest_survivors:
            raise ProtocolError(
                f"only {count} devices survived, and the noise is sized for "
                f"{cohort.fewest_survivors}"
            )
        survivors = {member for member in self._circle if survived[agreement.places[member]]}
        if self._id not in survivors:
            raise ProtocolError("this device is asked to unmask but is not among the survivors")
        if strangers := survivors - self._held_shares.keys():
            raise ProtocolError(f"device {min(strangers)} is called a survivor but sent no shares")
        self._require_neighbours(len(survivors) - 1, "survived")
        return survivors

    def _by_neighbour(self, stage: SumStage, request: bytes, width: int) -> dict[int, bytes]:
        body = wire.open_request(self._agreement, stage, request)
        slots = zip(self._circle, wire.unpack_slots(body, len(self._circle), width), strict=True)
        filled = {member: field for member, field in slots if field is not None}
        if self._id in filled:
            raise ProtocolError(f"the request to {stage} lists this device as its own neighbour")
        return filled

    def _require_neighbours(self, count: int, did: str) -> None:
        terms, cohort = self._agreement.terms, self._agreement.cohort
        # With fewer, either this device's secrets cannot be recovered or too many have dropped.
        needed = max(terms.threshold - 1, terms.neighbours - cohort.dropouts)
        if count < needed:
            raise ProtocolError(f"only {count} neighbours {did}, and {needed} are needed")

    def _sign(self, stage: SumStage, body: bytes) -> bytes:
        return wire.sign_reply(self._agreement, stage, self._id, self._identity, body)
