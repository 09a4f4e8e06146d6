"""Messages to a `Frame`, and back. `codec.py` has the form of each."""

from typing import Any

from librt.strings import BytesWriter
from mypy_extensions import i64

from vecbed_core.engine.runtime import Message
from vecbed_proto.testbed_pb2 import Frame
from vecbed_services.transport.codec import pack, unpack


def encode(messages: list[Message], parcels: Any = None) -> bytes:
    out = BytesWriter()
    for message in messages:
        pack(out, message)
    return Frame(messages=out.getvalue(), parcels=parcels).SerializeToString()


def decode(frame: bytes, apps: list[Any]) -> tuple[list[Message], Any]:
    """Also returns its parcels. Raises ValueError if the frame is malformed."""
    parsed: Any = Frame.FromString(frame)
    data: bytes = parsed.messages
    messages: list[Message] = []
    at: i64 = 0
    try:
        while at < len(data):
            message, at = unpack(data, at, apps)
            messages.append(message)
    except IndexError, TypeError:
        raise ValueError("a message is cut short, or names an app that is not there") from None
    return messages, parsed.parcels
