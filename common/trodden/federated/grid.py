"""What our grids have in common.

This uses three of Flower's internals: `Run`, which a grid must have, `TaskIdentity`, without
which no message can be made, and the place of a message's id, which has no setter.
"""

import secrets
from collections.abc import Iterable

from flwr.app import Context, Message, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity


def app_context(run_id: int, node_id: int = SUPERLINK_NODE_ID) -> Context:
    """What Flower passes to an app. Our apps keep no state in it."""
    return Context(run_id, node_id, {}, RecordDict(), {})


def give_id(message: Message) -> str:
    """Name a message as it is pushed, so that a reply can refer to it."""
    message.metadata.__dict__["_message_id"] = secrets.token_hex(16)
    return message.metadata.message_id


class OneRunGrid(Grid):
    """A grid that serves a single run, in the process of its `ServerApp`."""

    def __init__(self, run_id: int) -> None:
        self._run = Run.create_empty(run_id)
        TaskIdentity.run_id, TaskIdentity.task_id = run_id, run_id
        TaskIdentity.node_id = SUPERLINK_NODE_ID
        self._replies: dict[str, Message] = {}  # Until pulled, by the id of what each answers

    @property
    def run(self) -> Run:
        return self._run

    def set_run(self, run: Run) -> None:
        self._run = run

    def context(self, node_id: int = SUPERLINK_NODE_ID) -> Context:
        return app_context(self._run.run_id, node_id)

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def pull_messages(
        self,
        reply_to_message_ids: Iterable[str] | None = None,
        *,
        message_ids: Iterable[str] | None = None,
    ) -> Iterable[Message]:
        """The replies to those messages, or to any, once. Flower has two names for the filter."""
        ids = message_ids if reply_to_message_ids is None else reply_to_message_ids
        wanted = list(self._replies) if ids is None else ids
        return [self._replies.pop(key) for key in wanted if key in self._replies]
