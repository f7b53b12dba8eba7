"""Serves the page of questions to its owner's browser, and to nobody else.

It listens on loopback only. Its address holds a secret, which keeps the machine's other users out.
Answers are read and changed only by POST from the page's own origin.
"""

import hashlib
import logging
import secrets
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from trodden.errors import InputError
from trodden.io.serving import UNCACHED, Sites, listen, serve_privately
from trodden_client.personal.tastes.answers import Answers, is_shared, set_sharing
from trodden_client.personal.tastes.interview import Question
from trodden_client.personal.tastes.page import question_page
from trodden_client.personal.tastes.person import Tastes
from trodden_client.personal.tastes.words import portrait, screen

LARGEST_BODY = 2000
_ACTIONS = "state", "answer", "undo", "share"
_HEADERS = {name.decode(): value.decode() for name, value in UNCACHED} | {
    "content-security-policy": "frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
}
_STALE = "Your answers were changed elsewhere, so that one was not kept. This is the next question."
_log = logging.getLogger(__name__)


class _Order(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    version: str
    answer: str = ""
    is_shared: bool = False


class QuestionService:
    """It listens once it is made, and answers at `url` while `run` lasts."""

    def __init__(self, tastes: Tastes, port: int = 0, near: Sequence[float] | None = None) -> None:
        self._tastes, self._interview = tastes, tastes.interview(near)
        self._page = question_page(self._interview.candidates)
        self._asked: tuple[str, Question] | None = None
        self._state()  # So that the first question does not wait for the kernels.
        self._listener = listen("127.0.0.1", port, "Give another --port, or none.")
        self._secret = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/{self._secret}/"

    def run(self) -> None:
        """Until Ctrl-C."""
        routes = [
            Route("/{secret}/", self._show),
            Route("/{secret}/{action}", self._act, methods=["POST"]),
        ]
        refusals = dict.fromkeys((HTTPException, InputError, Exception), _refusal)
        app = Starlette(routes=routes, exception_handlers=refusals)
        app.router.redirect_slashes = False
        serve_privately(app, self._listener)

    def _admit(self, request: Request) -> None:
        given = request.path_params["secret"].encode()
        is_invited = secrets.compare_digest(given, self._secret.encode())
        if not (is_invited and Sites().has_host(dict(request.headers.raw))):
            raise HTTPException(403, "Open the address that trodden ask printed.")

    async def _show(self, request: Request) -> Response:
        self._admit(request)
        headers = request.headers
        if headers.get("sec-fetch-dest", "document") != "document" or "origin" in headers:
            raise HTTPException(403, "Open this page in a tab of its own.")
        return HTMLResponse(self._page, headers=_HEADERS)

    async def _act(self, request: Request) -> Response:
        self._admit(request)
        headers, action = request.headers, request.path_params["action"]
        if action not in _ACTIONS:
            raise HTTPException(404)
        # Another port of this machine is another site.
        if headers.get("origin") != f"http://{headers.get('host')}":
            raise HTTPException(403, "Only this page may ask.")
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_BODY:
            raise HTTPException(413, f"A request needs a length, of {LARGEST_BODY} bytes at most.")
        try:
            order = _Order.model_validate_json(await request.body())
        except ValidationError, ClientDisconnect:
            raise HTTPException(400, "The request is malformed.") from None
        return JSONResponse(self._carry_out(action, order), headers=_HEADERS)

    def _carry_out(self, action: str, order: _Order) -> dict[str, Any]:
        """An answer counts only for the question that the page was showing."""
        if action in ("answer", "undo"):
            version, question = self._question(self._tastes.answers())
            if order.version != version:
                return self._state() | {"problem": _STALE}
            if action == "answer":
                self._tastes.answer(question, order.answer)
            else:
                self._tastes.undo()
        elif action == "share":
            if order.is_shared:
                self._state()  # A refusal leaves the box empty, so it must come before consent.
            set_sharing(self._tastes.own, allowed=order.is_shared)
        return self._state()

    def _state(self) -> dict[str, Any]:
        tastes, answers = self._tastes, self._tastes.answers()
        learned = portrait(tastes.posterior(answers), tastes.traits)
        version, question = self._question(answers)
        return {
            "version": version,
            "question": screen(question, self._interview.candidates),
            "count": answers.count,
            "learned": learned.sentences(),
            "is_shared": is_shared(tastes.own),
        }

    def _question(self, answers: Answers) -> tuple[str, Question]:
        """The one for these answers, and a name for the two together."""
        said = repr([(topic.key, topic.replies) for topic in answers.topics])
        if self._asked is None or self._asked[0] != said:
            self._asked = said, self._interview.question(answers)
        question = self._asked[1]
        named = f"{said} {question.topic.key} {question.ask}"
        return hashlib.sha256(named.encode()).hexdigest(), question


async def _refusal(request: Request, error: Exception) -> Response:
    """The connection is closed, since a body may be waiting on it."""
    status, problem = 400, str(error)
    if isinstance(error, HTTPException):
        status, problem = error.status_code, error.detail
    elif not isinstance(error, InputError):
        _log.error("A request failed with %s.", type(error).__name__)
        status, problem = 500, "The request failed."
    return JSONResponse({"problem": problem}, status, _HEADERS | {"connection": "close"})
