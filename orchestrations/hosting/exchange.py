"""What the aiohttp and ASGI translations share."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Coroutine, Mapping
from contextlib import aclosing
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from agents_core.endpoint import MAX_BODY_BYTES, HttpRequest, HttpResponse, is_loopback


class Arrival(NamedTuple):
    """A request whose body has not been read."""

    method: str
    path: str
    query_string: str
    headers: Mapping[str, str]
    chunks: AsyncIterable[bytes]
    """Raises `ConnectionError` if the body does not arrive whole."""
    peer: str

    @property
    def is_local(self) -> bool:
        """Not from another machine, through a proxy or tunnel, or from a page on another site."""
        names = (self.headers.get(name) for name in ("host", "origin", "x-forwarded-host", "x-forwarded-for"))
        return all(map(is_loopback, [self.peer, *filter(None, names)]))

    async def read(self) -> HttpRequest:
        """Stops just past the limit, which is enough for the endpoint to refuse it."""
        body = bytearray()
        async for chunk in self.chunks:
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                break
        query = dict(parse_qsl(self.query_string, keep_blank_values=True))
        return HttpRequest(self.method, self.path, query, self.headers, bytes(body))


type Serve = Callable[[Arrival], Awaitable[HttpResponse]]


async def relay(
    stream: AsyncGenerator[bytes],
    write: Callable[[bytes], Awaitable[None]],
    departure: Callable[[], Coroutine[Any, Any, None]],
) -> None:
    """Writes each chunk as it comes. The stream is closed when the client leaves, even while it is silent."""

    async def pump() -> None:
        async with aclosing(stream):
            await write(b"")  # the headers do not wait for the first chunk
            async for chunk in stream:
                await write(chunk)

    pumping, watching = asyncio.create_task(pump()), asyncio.create_task(departure())
    try:
        await asyncio.wait([pumping, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        pumping.cancel()
        watching.cancel()
        await asyncio.wait([pumping, watching])
    if not pumping.cancelled() and (error := pumping.exception()) and not isinstance(error, ConnectionError):
        raise error
