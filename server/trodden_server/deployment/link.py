"""The device-facing part of Flower's SuperLink, served from this process.

The stock SuperLink puts an unauthenticated Control API on the devices' port, and lets any device
post messages in another's name. So only two routes of its Fleet API are offered here, behind TLS
and Flower's own node authentication, beside two for the map. This uses Flower's internal
`authenticate_node` and its wire format.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import (
    PullMessagesRequest,
    PullMessagesResponse,
    PushMessagesRequest,
    PushMessagesResponse,
)
from flwr.supercore.protobuf.constants import PROTOBUF_MEDIA_TYPE
from flwr.superlink.routers.fleet.node_auth import authenticate_node
from google.protobuf.message import DecodeError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from trodden.federated import fleet
from trodden.federated.enrolment import split_address
from trodden.io.serving import listen, quiet_server
from trodden_server.deployment.home import Enrolled, ServerHome
from trodden_server.deployment.link_state import LinkGrid, LinkState

_BODY_TIMEOUT_S = 60.0


class _Routes:
    """The handlers all run on the one event loop."""

    def __init__(
        self, home: ServerHome, state: LinkState, offer: fleet.MapManifest, map_folder: Path
    ) -> None:
        self._home, self._state, self._offer = home, state, offer
        self._map_files = {
            str(number): file.place(map_folder) for number, file in enumerate(offer.files)
        }
        self._admitted: Enrolled | None = None
        self._pulls: dict[int, asyncio.Event] = {}
        settings = home.settings
        # Flower counts a node as present for twice this, which must outlast any honest silence.
        self._heartbeat_s = max(fleet.HOLD_S, settings.reply_after_s + settings.deadline_s)
        self.is_closing = False

    def app(self) -> Starlette:
        paths = {
            fleet.PULL: self.pull,
            fleet.PUSH: self.push,
            fleet.OFFER: self.offer,
            fleet.MAP: self.map,
        }
        app = Starlette(routes=[Route(path, end, methods=["POST"]) for path, end in paths.items()])
        app.router.redirect_slashes = False
        app.state.linkstate_factory = SimpleNamespace(state=lambda: self._state)
        return app

    def wake(self, device: int) -> None:
        if device in self._pulls:
            self._pulls[device].set()

    def close(self) -> None:
        self.is_closing = True
        for waiting in self._pulls.values():
            waiting.set()

    async def offer(self, request: Request) -> Response:
        await self._authenticated(request, PullMessagesRequest)
        return Response(self._offer.model_dump_json(), media_type="application/json")

    async def map(self, request: Request) -> Response:
        await self._authenticated(request, PullMessagesRequest)
        if not (file := self._map_files.get(request.path_params["number"])):
            return Response(status_code=404)
        return FileResponse(file, media_type="application/octet-stream")

    async def pull(self, request: Request) -> Response:
        device = (await self._authenticated(request, PullMessagesRequest)).node.node_id
        self._state.acknowledge_node_heartbeat(device, self._heartbeat_s)
        message = self._state.hand_over(device)
        if message is None and await self._hold(request, device):
            message = self._state.hand_over(device)
        if self.is_closing:
            raise HTTPException(503, "The server is stopping")
        response = PullMessagesResponse(
            messages_list=[message_to_proto(message)] if message else []
        )
        return Response(response.SerializeToString(), media_type=PROTOBUF_MEDIA_TYPE)

    async def push(self, request: Request) -> Response:
        asked = await self._authenticated(request, PushMessagesRequest)
        try:
            (reply,) = map(message_from_proto, asked.messages_list)
        except Exception as error:  # Flower raises errors of many kinds for a malformed message.
            raise HTTPException(400, "Send one well-formed message") from error
        if not self._state.take_reply(asked.node.node_id, reply):
            raise HTTPException(409, "No message awaits that reply")
        return Response(PushMessagesResponse().SerializeToString(), media_type=PROTOBUF_MEDIA_TYPE)

    async def _hold(self, request: Request, device: int) -> bool:
        """Wait for a message. False if the device hangs up, or a newer pull of its takes over."""
        self.wake(device)
        waiting = self._pulls[device] = asyncio.Event()
        woken, hung_up = (
            asyncio.create_task(waiting.wait()),
            asyncio.ensure_future(request.receive()),
        )
        tasks: list[asyncio.Future[Any]] = [woken, hung_up]
        done, _ = await asyncio.wait(tasks, timeout=fleet.HOLD_S, return_when="FIRST_COMPLETED")
        for task in tasks:
            task.cancel()
        if self._pulls.get(device) is not waiting:
            return False
        del self._pulls[device]
        if hung_up in done:
            self._state.deactivate_node(device)
        return hung_up not in done

    async def _authenticated[Asked: (PullMessagesRequest, PushMessagesRequest)](
        self, request: Request, kind: type[Asked]
    ) -> Asked:
        size = request.headers.get("content-length", "")
        if not size.isdecimal() or "transfer-encoding" in request.headers:
            raise HTTPException(411)
        if int(size) > fleet.LARGEST_REPLY:
            raise HTTPException(413)
        try:
            asked = kind.FromString(await asyncio.wait_for(request.body(), _BODY_TIMEOUT_S))
        except (ClientDisconnect, DecodeError, TimeoutError) as error:
            raise HTTPException(400) from error
        if (enrolled := self._home.enrolled()) is not self._admitted:
            self._state.admit(enrolled.keys)
            self._admitted = enrolled
        request.state.protobuf_request = asked
        try:
            authenticate_node(request)
        except Exception as error:  # It lets some errors through, as for a key of another kind.
            raise HTTPException(401) from error
        return asked


@contextmanager
def open_link(home: ServerHome, offer: fleet.MapManifest, map_folder: Path) -> Iterator[LinkGrid]:
    """Serve the enrolled devices on a thread, for as long as the block lasts."""
    state = LinkState()
    routes = _Routes(home, state, offer, map_folder)
    certificate, key = home.renew()
    server = quiet_server(
        routes.app(),
        ssl_certfile=certificate,
        ssl_keyfile=key,
        log_level=logging.ERROR,
        timeout_keep_alive=int(2 * fleet.HOLD_S),
    )
    cure = f"Free the port, or change the address in {home.folder / 'server.toml'}."
    listener = listen(home.settings.listen, split_address(home.settings.address)[1], cure)
    loop = asyncio.new_event_loop()

    def wake(device: int) -> None:
        loop.call_soon_threadsafe(routes.wake, device)

    state.on_message = wake
    thread = threading.Thread(target=loop.run_until_complete, args=[server.serve([listener])])
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        yield LinkGrid(state)
    finally:
        loop.call_soon_threadsafe(routes.close)
        server.should_exit = True
        thread.join()
        loop.close()
