"""The Flower `ClientApp`, the same in a simulation and on a real device."""

import logging
from collections.abc import Callable
from functools import partial

from flwr.app import Context, Error, Message
from flwr.clientapp import ClientApp

from trodden.errors import ProtocolError, TroddenError
from trodden.federated.messages import REFUSED, REQUEST_FIELDS, Stage, content, fields_of
from trodden_client.device import Device

_log = logging.getLogger(__name__)
_HANDLERS: dict[Stage, Callable[..., bytes]] = {
    Stage.UPDATE: Device.update,
    Stage.ADVERTISE: Device.advertise,
    Stage.SHARE: Device.share,
    Stage.MASK: Device.mask,
    Stage.UNMASK: Device.unmask,
}


def client_app(device_of: Callable[[Context], Device]) -> ClientApp:
    """An app that hands each message to the device of the node that it came for."""
    app = ClientApp()

    def answer(stage: Stage, message: Message, context: Context) -> Message:
        try:
            reply = _HANDLERS[stage](
                device_of(context), *fields_of(message, *REQUEST_FIELDS[stage])
            )
        except ProtocolError as refusal:
            _log.info("Refused a message: %r", str(refusal)[:200])
            return Message(Error(REFUSED, str(refusal)), reply_to=message)
        except Exception as error:
            # Flower would pass the exception's text to the server.
            is_ours = isinstance(error, TroddenError)
            _log.error("Could not answer a message: %s", error, exc_info=not is_ours)
            return Message(Error(0, "the device cannot answer"), reply_to=message)
        return Message(content(reply=reply), reply_to=message)

    for stage in Stage:
        app.train(stage.value)(partial(answer, stage))
    return app
