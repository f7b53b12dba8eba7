"""What a person said, and the files that keep it.

A route is stored as an outline: how long it spends on each kind of road, by the features' names.
So an answer names no place, and means the same under another run or on another map.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, Self, get_args

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, model_validator

from trodden.errors import InputError, writing
from trodden.io.files import read_bytes, read_stored
from trodden_client.own_folder import OwnFolder

Situation = Literal["usual", "late", "rain", "dark"]
SITUATIONS: tuple[Situation, ...] = get_args(Situation)
CHOICES: tuple[str, ...] = "a", "same", "b"
SKIP, TIME, OTHER = "skip", "time", "other"
_SHARING = "sharing.json"
_CURE = "Restore it, or delete it to begin again."


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Part(_Stored):
    """The seconds spent on roads with these features, or the number of turns with this one."""

    features: dict[str, float]
    amount: float = Field(ge=0, le=1e9)


class Ask(NamedTuple):
    """Which route they would take in a situation, or the reason for their first choice."""

    about: Literal["choice", "reason"]
    situation: Situation


class Reply(_Stored):
    """A choice is one of `CHOICES`. A reason is a feature's name, `TIME` or `OTHER`."""

    about: Literal["choice", "reason"]
    situation: Situation
    answer: str


class Topic(_Stored):
    """Two routes, the features in which they were shown to differ, and all replies about them."""

    key: str
    routes: tuple[tuple[Part, ...], tuple[Part, ...]]
    shown: tuple[str, ...]
    replies: tuple[Reply, ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for reply in self.replies:
            if reply.about == "choice" and reply.answer not in (*CHOICES, SKIP):
                raise ValueError(f"{reply.answer!r} is not a choice")
            if reply.about == "reason" and self.chosen is None:
                raise ValueError("a reason must follow the choice of a route")
        return self

    @property
    def chosen(self) -> int | None:
        """The route that the first reply preferred, if either."""
        return {"a": 0, "b": 1}.get(self.replies[0].answer) if self.replies else None

    def with_reply(self, ask: Ask, answer: str) -> Self:
        reply = Reply(about=ask.about, situation=ask.situation, answer=answer)
        return self.model_copy(update={"replies": (*self.replies, reply)})


class Answers(_Stored):
    """All that was said about one mode of travel, in order."""

    format: Literal[1] = 1
    topics: tuple[Topic, ...] = ()

    @model_validator(mode="after")
    def _is_answered(self) -> Self:
        if not all(topic.replies for topic in self.topics):
            raise ValueError("a topic has no reply")
        return self

    @property
    def count(self) -> int:
        return sum(len(topic.replies) for topic in self.topics)

    def with_topic(self, topic: Topic) -> Self:
        """A topic with one more reply: a new one, or the last if this was a follow-up."""
        earlier = self.topics[:-1] if len(topic.replies) > 1 else self.topics
        return self.model_copy(update={"topics": (*earlier, topic)})

    def without_last(self) -> Self:
        """As it was before the last reply."""
        topics = list(self.topics[:-1])
        if self.topics and (replies := self.topics[-1].replies[:-1]):
            topics.append(self.topics[-1].model_copy(update={"replies": replies}))
        return self.model_copy(update={"topics": tuple(topics)})


class AnswerFile:
    """The answers about one mode, in a person's folder."""

    def __init__(self, own: OwnFolder, mode: str) -> None:
        self._own, self.path = own, own.answers / f"{mode}.json"
        self._latest: tuple[bytes | None, Answers] = None, Answers()

    def read(self) -> Answers:
        """Parsed again only if the file has changed."""
        if not self.path.exists():
            self._latest = None, Answers()
        elif (stored := read_bytes(self.path, _CURE)) != self._latest[0]:
            try:
                self._latest = stored, read_stored(self.path, Answers, "")
            except InputError as error:
                raise InputError(f"{error} {_CURE}") from error
        return self._latest[1]

    def change(self, changed: Callable[[Answers], Answers]) -> None:
        """Nothing is written if the owner tells the folder to forget in the meantime."""
        with writing(self.path), FileLock(self._own.folder / "answers.lock", mode=0o600):
            consent = self._own.consent()
            answers = changed(self.read())
            self._own.keep(self.path, stored := answers.model_dump_json().encode(), consent)
            self._latest = stored, answers


class _Sharing(_Stored):
    """Consent is this file. It is apart, so that no answer being saved can undo its withdrawal."""

    format: Literal[1] = 1


def is_shared(own: OwnFolder) -> bool:
    """Whether the answers may join the device's vector. False until the owner says so."""
    path = own.answers / _SHARING
    return path.exists() and bool(read_stored(path, _Sharing, "Give --share or --no-share."))


def set_sharing(own: OwnFolder, *, allowed: bool) -> None:
    """Withdrawing also voids a vector that is being computed."""
    if allowed:
        own.keep(own.answers / _SHARING, _Sharing().model_dump_json().encode(), own.consent())
    else:
        with writing(own.folder):
            (own.answers / _SHARING).unlink(missing_ok=True)
        own.renew_consent()
