"""What can be trained. Each task is one entry here, and nothing outside a task asks which it is.

A task's parts are in several packages and some load torch, so each is named, and is imported only
by the process that asks for it. A message can choose among these entries, but can never add one.
"""

from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

Part = Literal["check", "on_device", "job", "result", "summary"]


class Task(NamedTuple):
    """The parts are:

    check       (broadcast, profile) -> the update's length, or `ProtocolError`. It sees no track.
    on_device   (device's folder, public map) -> a function from `OwnData` to the `DeviceTask`
    job         The server's `Job`: the settings that apply, the learner, and how it is saved
    result      What is learned, as a class with `open`, `privacy` and `digest`
    summary     (result, folder, holdout, totals, as_json=) prints the end of a training command
    """

    name: str
    parts: dict[Part, str]
    consent: str | None  # The setting of `device.toml` that allows it, unless joining does
    manifest: str  # The file that marks its folder
    # In words, for messages and the privacy report:
    learns: str
    trained_by: str
    broadcasts: str
    stores: str

    def load(self, part: Part) -> Any:
        return resolve_name(self.parts[part])


ROAD_COSTS = Task(
    name="road_costs",
    parts={
        "check": "trodden.route_task:check",
        "on_device": "trodden_client.irl.deployed:on_device",
        "job": "trodden_server.irl.job:JOB",
        "result": "trodden.run:Run",
        "summary": "trodden_cli.training.summary:report_training",
    },
    consent=None,
    manifest="run.json",
    learns="road costs",
    trained_by="trodden simulate",
    broadcasts="The weights, travel times and choice of street terms, computed from those sums.",
    stores="The model with its travel times, its costs and each round's mean scores",
)
LOOKAHEAD = Task(
    name="lookahead",
    parts={
        "check": "trodden.lookahead.task:check",
        "on_device": "trodden_client.personal.lookahead.deployed:on_device",
        "job": "trodden_server.lookahead.job:JOB",
        "result": "trodden.lookahead.model:LookaheadModel",
        "summary": "trodden_cli.training.lookahead:report_training",
    },
    consent="lookahead",
    manifest="lookahead.json",
    learns="a look-ahead model",
    trained_by="trodden lookahead train",
    broadcasts="The network's weights, computed from those sums and the public map.",
    stores="The shared weights (no embedding) and each round's mean error and coverage",
)
TASKS = {task.name: task for task in (ROAD_COSTS, LOOKAHEAD)}
