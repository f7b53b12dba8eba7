"""The server's side of one round: it relays keys and boxes, adds vectors and removes the masks."""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from trodden.errors import ProtocolError
from trodden.privacy.cohort import Cohort
from trodden.privacy.roster import Roster
from trodden.privacy.secure_sum import keys, shamir, wire
from trodden.privacy.secure_sum.stages import StageOrder, SumStage
from trodden.privacy.secure_sum.terms import Terms, agree


class RoundFailedError(ProtocolError):
    """Too few devices or shares are left, so the round yields no sum."""


class SumServer:
    """Call the four `collect_` methods once each, in order, with the replies by device id.

    The first three return the next request for each device that is still in the round. A device
    whose reply is missing or malformed has dropped out; `rejected` says what was wrong with each
    malformed one. Replies from devices that were not asked are ignored.
    """

    def __init__(
        self, terms: Terms, cohort: Cohort, length: int, context: bytes, roster: Roster
    ) -> None:
        self._agreement = agree(terms, cohort, length, context, roster)
        self._turns = StageOrder()
        self._adverts: dict[int, wire.Advert] = {}
        self._dealings: dict[int, wire.Dealing] = {}
        self._survivors: frozenset[int] = frozenset()
        self._total = np.zeros(length, np.uint64)
        self.rejected: dict[int, str] = {}

    @property
    def survivors(self) -> frozenset[int]:
        """The devices whose vectors are in the sum. Empty until `collect_masked` has succeeded."""
        return self._survivors

    def collect_keys(self, replies: Mapping[int, bytes]) -> dict[int, bytes]:
        """Take the replies of `advertise`, and return the requests for `share`."""
        with self._turns.take(SumStage.ADVERTISE):
            asked = self._agreement.places
            self._adverts = dict(
                self._accept(SumStage.ADVERTISE, replies, asked, self._read_advert)
            )
            self._require_devices(len(self._adverts), "sent keys")
            return self._relay(
                SumStage.SHARE,
                self._adverts,
                wire.SIGNED_ADVERT_BYTES,
                lambda peer, _: replies[peer],
            )

    def collect_shares(self, replies: Mapping[int, bytes]) -> dict[int, bytes]:
        """Take the replies of `share`, and return the requests for `mask`."""
        with self._turns.take(SumStage.SHARE):
            asked = self._adverts
            self._dealings = dict(self._accept(SumStage.SHARE, replies, asked, self._read_dealing))
            self._require_devices(len(self._dealings), "sent shares")
            return self._relay(SumStage.MASK, self._dealings, wire.BOX_BYTES, self._box)

    def collect_masked(self, replies: Mapping[int, bytes]) -> dict[int, bytes]:
        """Take the replies of `mask`, and return the requests for `unmask`."""
        with self._turns.take(SumStage.MASK):
            agreement = self._agreement
            senders = set()
            for sender, vector in self._accept(
                SumStage.MASK, replies, self._dealings, self._read_vector
            ):
                self._total += vector
                senders.add(sender)
            self._require_devices(len(senders), "sent vectors")
            self._survivors = frozenset(senders)
            bitmap = wire.pack_bitmap([member in senders for member in agreement.terms.ring])
            return dict.fromkeys(senders, wire.pack_request(agreement, SumStage.UNMASK, bitmap))

    def collect_unmasking(self, replies: Mapping[int, bytes]) -> NDArray[np.uint64]:
        """Take the replies of `unmask`, and return the sum of the survivors' vectors."""
        with self._turns.take(SumStage.UNMASK):
            revealed = dict(
                self._accept(SumStage.UNMASK, replies, self._survivors, self._read_shares)
            )
            for dealer, dealing in self._dealings.items():
                if dealer in self._survivors:
                    seed = self._recover(dealer, dealing.seed_share_commitments, revealed)
                    self._remove_own_mask(dealer, seed)
                else:
                    secret = self._recover(dealer, dealing.key_share_commitments, revealed)
                    self._cancel_pair_masks(dealer, secret)
            return self._total

    def _accept[Content](
        self,
        stage: SumStage,
        replies: Mapping[int, bytes],
        asked: Collection[int],
        read: Callable[[int, bytes], Content],
    ) -> Iterator[tuple[int, Content]]:
        for sender, reply in replies.items():
            if sender in asked:
                try:
                    content = read(sender, wire.open_reply(self._agreement, stage, sender, reply))
                except ProtocolError as error:
                    self.rejected[sender] = str(error)
                else:
                    yield sender, content

    def _read_advert(self, sender: int, body: bytes) -> wire.Advert:
        advert = wire.Advert.unpack(body)
        for key in advert:
            keys.refuse_low_order(key, sender)
        return advert

    def _read_dealing(self, sender: int, body: bytes) -> wire.Dealing:
        dealing = wire.Dealing.unpack(body, self._agreement.circle_size)
        for member, box in zip(self._agreement.circle(sender), dealing.boxes, strict=True):
            if (box is not None) != (member != sender and member in self._adverts):
                raise ProtocolError(f"device {sender} did not deal to the neighbours it was given")
        return dealing

    def _read_vector(self, sender: int, body: bytes) -> NDArray[np.uint64]:
        return wire.unpack_vector(body, self._agreement.length)

    def _read_shares(self, sender: int, body: bytes) -> wire.Slots:
        return wire.unpack_slots(body, self._agreement.circle_size, shamir.SECRET_BYTES)

    def _box(self, dealer: int, holder: int) -> bytes | None:
        return self._dealings[dealer].boxes[self._agreement.slot(holder, around=dealer)]

    def _relay(
        self,
        stage: SumStage,
        live: Collection[int],
        width: int,
        field: Callable[[int, int], bytes | None],
    ) -> dict[int, bytes]:
        """For each live device, a request with `field(neighbour, device)` per live neighbour."""
        requests = {}
        for device_id in live:
            slots = (
                field(peer, device_id) if peer != device_id and peer in live else None
                for peer in self._agreement.circle(device_id)
            )
            body = wire.pack_slots(slots, width)
            requests[device_id] = wire.pack_request(self._agreement, stage, body)
        return requests

    def _recover(
        self, dealer: int, commitments: Collection[bytes], revealed: Mapping[int, wire.Slots]
    ) -> bytes:
        """One secret of the dealer, from shares that match what it committed to.

        A share that does not match may be the dealer's fault, so its holder's others still count.
        """
        agreement, threshold = self._agreement, self._agreement.terms.threshold
        shares: dict[int, bytes] = {}
        holders = zip(agreement.circle(dealer), commitments, strict=True)
        for slot, (holder, commitment) in enumerate(holders):
            if holder in revealed:
                share = revealed[holder][agreement.slot(dealer, around=holder)]
                if share is not None and keys.commit(agreement, share) == commitment:
                    shares[slot] = share
                    if len(shares) == threshold:
                        return shamir.combine(shares)
        raise RoundFailedError(
            f"only {len(shares)} valid shares of device {dealer} came back, "
            f"and {threshold} are needed"
        )

    def _remove_own_mask(self, survivor: int, seed: bytes) -> None:
        if keys.commit(self._agreement, seed) != self._dealings[survivor].seed_commitment:
            raise RoundFailedError(f"the shares that device {survivor} dealt do not give its seed")
        self._total -= keys.own_mask(self._agreement, seed)

    def _cancel_pair_masks(self, dropout: int, secret: bytes) -> None:
        """Add what the dropout would have added for its surviving neighbours."""
        key = keys.mask_key(self._agreement, secret)
        if key.public_key().public_bytes_raw() != self._adverts[dropout].mask_key:
            raise RoundFailedError(f"the shares that device {dropout} dealt do not give its key")
        for peer in self._survivors.intersection(self._agreement.circle(dropout)):
            peer_key = self._adverts[peer].mask_key
            self._total += keys.pair_mask(self._agreement, dropout, key, peer, peer_key)

    def _require_devices(self, count: int, did: str) -> None:
        cohort = self._agreement.cohort
        if count < cohort.fewest_survivors:
            raise RoundFailedError(
                f"only {count} of {cohort.size} devices {did}, "
                f"and {cohort.fewest_survivors} are needed"
            )
