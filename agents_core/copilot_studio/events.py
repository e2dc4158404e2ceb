"""Reads server-sent events."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import NamedTuple

from agents_core.errors import ChannelError

MAX_EVENT_BYTES = 8_000_000


class Event(NamedTuple):
    """One server-sent event."""

    name: bytes
    data: bytes
    id: bytes


async def read_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[Event]:
    """The events in a stream whose lines end in LF or CRLF. One that the stream ends in the middle of is dropped."""
    pending = bytearray()
    name = b""
    last_id = b""
    size = 0
    data: list[bytes] = []
    async for chunk in chunks:
        pending += chunk
        lines: list[bytearray] = []
        if b"\n" in chunk:
            lines = pending.split(b"\n")
            pending = lines.pop()
        for line in lines:
            field, colon, value = bytes(line).removesuffix(b"\r").partition(b":")
            value = value.removeprefix(b" ")
            if field == b"data":
                data.append(value)
                size += len(value) + 1
            elif field == b"event":
                name = value
            elif field == b"id":
                last_id = value
            elif not field and not colon:
                if data:
                    yield Event(name, b"\n".join(data), last_id)
                name = b""
                data = []
                size = 0
        if size + len(pending) > MAX_EVENT_BYTES:
            raise ChannelError(f"An event is over {MAX_EVENT_BYTES:,} bytes.", may_have_landed=True)
