"""A device's one way out: four requests to the server in its invitation.

This uses Flower's internal wire format and its signing of requests. It does not use Flower's
client, which follows redirects, obeys proxy settings and can fetch code.
"""

import hashlib
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from flwr.app import Message
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.proto.fleet_pb2 import PullMessagesRequest, PullMessagesResponse, PushMessagesRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.protobuf.client import ProtobufRequestContext
from flwr.supercore.protobuf.constants import PROTOBUF_MEDIA_TYPE
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor
from pydantic import ValidationError

from trodden.errors import ProtocolError, describe_invalid
from trodden.federated import fleet
from trodden.federated.enrolment import Invitation

_TIMEOUT = httpx.Timeout(30.0, read=fleet.HOLD_S + 30.0)
_REFUSALS = {
    401: "the server does not accept this device: it is not enrolled, or its clock is wrong",
    409: "the server has stopped waiting for that reply",
}


class ServerConnection:
    """Every failure, of the network or of the server, is a `ProtocolError`."""

    def __init__(
        self, invitation: Invitation, device_id: int, key: EllipticCurvePrivateKey
    ) -> None:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.minimum_version = ssl.TLSVersion.TLSv1_3
        tls.load_verify_locations(cadata=invitation.authority)
        self._client = httpx.Client(
            base_url=f"https://{invitation.address}",
            headers={"content-type": PROTOBUF_MEDIA_TYPE, "accept-encoding": "identity"},
            verify=tls,
            trust_env=False,
            timeout=_TIMEOUT,
        )
        self._signer = NodeAuthHttpInterceptor(key, key.public_key())
        self._node = Node(node_id=device_id)
        self._socket: socket.socket | None = None

    def hang_up(self) -> None:
        """From another thread, end the request under way. The server then sees the device go."""
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._client.close()

    def offer(self) -> fleet.MapManifest:
        """What the server is training on."""
        try:
            return fleet.MapManifest.model_validate_json(
                self._fetch(fleet.OFFER, limit=fleet.LARGEST_REPLY)
            )
        except ValidationError as error:
            raise ProtocolError(
                f"the server's offer is malformed: {describe_invalid(error)}"
            ) from None

    def download_map_file(self, number: int, offered: fleet.MapFile, path: Path) -> None:
        """The file appears only once it is whole and has the offer's hash."""
        digest, draft = hashlib.sha256(), path.with_name("draft")
        route = fleet.MAP.format(number=number)
        try:
            with draft.open("wb") as file, self._post(route, None, offered.size) as chunks:
                for chunk in chunks:
                    digest.update(chunk)
                    file.write(chunk)
            if digest.hexdigest() != offered.sha256:
                raise ProtocolError("the server's map does not match its hash")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def pull(self) -> Message | None:
        """The next message, or None if none comes within `fleet.HOLD_S`."""
        body = self._fetch(fleet.PULL, limit=fleet.LARGEST_REQUEST)
        try:
            messages = PullMessagesResponse.FromString(body).messages_list
            return message_from_proto(messages[0]) if messages else None
        except Exception as error:  # Flower raises errors of many kinds for a malformed message.
            raise ProtocolError("the server's message is malformed") from error

    def push(self, reply: Message) -> None:
        request = PushMessagesRequest(node=self._node, messages_list=[message_to_proto(reply)])
        self._fetch(fleet.PUSH, request, limit=2**16)

    def _note_socket(self, event: str, facts: Mapping[str, Any]) -> None:
        if event == "connection.start_tls.complete":
            self._socket = facts["return_value"].get_extra_info("socket")

    def _fetch(self, path: str, request: PushMessagesRequest | None = None, *, limit: int) -> bytes:
        with self._post(path, request, limit) as chunks:
            return b"".join(chunks)

    @contextmanager
    def _post(
        self, path: str, request: PushMessagesRequest | None, limit: int
    ) -> Iterator[Iterator[bytes]]:
        body = request or PullMessagesRequest(node=self._node)
        try:
            unsigned = self._client.build_request(
                "POST",
                path,
                content=body.SerializeToString(),
                extensions={"trace": self._note_socket},
            )
            response = self._signer.intercept(
                ProtobufRequestContext(path, body, unsigned),
                lambda signed: self._client.send(signed.request, stream=True),
            )
            try:
                status, size = response.status_code, response.headers.get("content-length", "")
                if status != 200:
                    raise ProtocolError(
                        _REFUSALS.get(status, f"the server answers with status {status}")
                    )
                if (
                    "transfer-encoding" in response.headers
                    or not size.isdecimal()
                    or int(size) > limit
                ):
                    raise ProtocolError(
                        f"the server's answer must state a size of at most {limit:,} bytes"
                    )
                yield response.iter_raw()
            finally:
                response.close()
        except httpx.HTTPError as error:
            raise ProtocolError(f"the server cannot be reached: {error!r}") from error
