"""The state of Flower's SuperLink, and the `Grid` that a `ServerApp` reaches it through.

This uses Flower's internal `InMemoryLinkState`, for who is enrolled and who is present. Messages
are held beside it, since its own store keeps the sender and time of each for as long as it lives.
Nothing here needs to outlast a restart: the register says who is enrolled, and the accounts say
how far the run has come.
"""

import threading
import time
from collections.abc import Callable, Iterable, Mapping

from flwr.app import Message
from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID
from flwr.proto.node_pb2 import NodeInfo
from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, NodeStatus, TaskType
from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.superlink.federation import NoOpFederationManager

from trodden.federated.enrolment import DeviceKeys
from trodden.federated.grid import OneRunGrid, give_id

# How often a wait for replies looks for devices that have hung up.
_CHECK_EVERY_S = 0.5


class LinkState(InMemoryLinkState):
    """One run, in which each device has at most one message that awaits its reply."""

    def __init__(self) -> None:
        super().__init__(NoOpFederationManager(), InMemoryObjectStore())
        owner = NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        self.run_id = self.create_run(None, None, None, {}, *owner)
        self.on_message: Callable[[int], None] = lambda device: None
        self.all_answered = threading.Event()
        self.replies: dict[str, Message] = {}  # By the id of what each answers
        self._awaited: dict[int, Message] = {}
        self._undelivered: dict[int, Message] = {}

    def admit(self, devices: Mapping[int, DeviceKeys]) -> None:
        """Make these the only nodes. Flower would draw new ids at each start, so ours are set."""
        with self.lock:
            for device in self.nodes.keys() - devices.keys():
                del self.node_public_key_to_node_id[self.nodes.pop(device).public_key]
            for device in devices.keys() - self.nodes.keys():
                key = public_key_to_bytes(devices[device].link)
                self.node_public_key_to_node_id[key] = device
                self.nodes[device] = NodeInfo(
                    node_id=device,
                    owner_aid=NOOP_FLWR_AID,
                    owner_name=NOOP_ACCOUNT_NAME,
                    status=NodeStatus.OFFLINE,
                    public_key=key,
                )

    def _check_and_tag_offline_nodes(self, node_ids: list[int] | None = None) -> None:
        """Flower's own would log which device fell silent, and when it was last seen."""
        with self.lock:
            now_s = time.time()
            for device in node_ids or self.nodes:
                node = self.nodes.get(device)
                if node and node.status == NodeStatus.ONLINE and node.online_until <= now_s:
                    node.status = NodeStatus.OFFLINE

    def post(self, message: Message) -> str:
        """Hold a message for its device. Gives its id, or "" if the device is not enrolled."""
        device, key = message.metadata.dst_node_id, give_id(message)
        with self.lock:
            if device not in self.nodes:
                return ""
            self._awaited[device] = self._undelivered[device] = message
            self.all_answered.clear()
        self.on_message(device)
        return key

    def hand_over(self, device: int) -> Message | None:
        """The device's message, once."""
        with self.lock:
            return self._undelivered.pop(device, None)

    def take_reply(self, device: int, claimed: Message) -> bool:
        """Accept the one reply to the device's own message. Only its content is believed."""
        with self.lock:
            asked = self._awaited.get(device)
            if asked is None or asked.metadata.message_id != claimed.metadata.reply_to_message_id:
                return False
            if claimed.has_error():
                reply = Message(claimed.error, reply_to=asked)
            else:
                reply = Message(claimed.content, reply_to=asked)
            self.replies[asked.metadata.message_id] = reply
            self.stop_awaiting([device])
            return True

    def stop_awaiting(self, devices: Iterable[int]) -> None:
        """No reply from these is accepted until they are sent another message."""
        with self.lock:
            for device in devices:
                self._awaited.pop(device, None)
                self._undelivered.pop(device, None)
            if not self._awaited:
                self.all_answered.set()

    def awaited(self) -> set[int]:
        with self.lock:
            return set(self._awaited)


class LinkGrid(OneRunGrid):
    """The devices that are connected to a link."""

    def __init__(self, state: LinkState) -> None:
        super().__init__(state.run_id)
        self._state, self._replies = state, state.replies

    def get_node_ids(self) -> Iterable[int]:
        return self._state.get_nodes(self._state.run_id)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        return [self._state.post(message) for message in messages]

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        """Ends when all have answered or hung up. One that is still silent then counts as gone."""
        state, ids = self._state, self.push_messages(messages)
        deadline = time.monotonic() + (timeout or float("inf"))
        while state.awaited() & set(self.get_node_ids()) and time.monotonic() < deadline:
            state.all_answered.wait(min(_CHECK_EVERY_S, deadline - time.monotonic()))
        silent = state.awaited()
        state.stop_awaiting(silent)
        for device in silent:
            state.deactivate_node(device)
        return self.pull_messages(ids)
