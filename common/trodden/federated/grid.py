"""What our grids have in common.

This uses two of Flower's internals: `Run`, which a grid must have, and `TaskIdentity`, without
which no message can be made.
"""

from flwr.app import Context, Message, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity


def app_context(run_id: int, node_id: int = SUPERLINK_NODE_ID) -> Context:
    """What Flower passes to an app. Our apps keep no state in it."""
    return Context(run_id, node_id, {}, RecordDict(), {})


class OneRunGrid(Grid):
    """A grid that serves a single run, in the process of its `ServerApp`."""

    def __init__(self, run_id: int) -> None:
        self._run = Run.create_empty(run_id)
        TaskIdentity.run_id, TaskIdentity.task_id = run_id, run_id
        TaskIdentity.node_id = SUPERLINK_NODE_ID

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
