"""What the aiohttp and Starlette hosts share: a request that is still arriving, and a stream that is still leaving."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Coroutine, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from agents_core.endpoint import HttpRequest, HttpResponse, is_loopback

_HEADERS_THAT_NAME_A_MACHINE = ("host", "origin", "x-forwarded-host", "x-forwarded-for", "x-real-ip")


@dataclass(frozen=True, kw_only=True)
class IncomingRequest:
    """A request whose body has not been read."""

    method: str
    path: str
    """What follows the endpoint's own route."""
    query: Mapping[str, str]
    headers: Mapping[str, str]
    chunks: AsyncIterable[bytes]
    """Raises `ConnectionError` if the body does not arrive whole."""
    peer: str
    """The address at the other end of the connection."""

    @property
    def is_local(self) -> bool:
        """Whether nothing shows that it came from another machine, through a proxy, or from a page on another site."""
        if not is_loopback(self.peer) or "forwarded" in self.headers:
            return False
        machines = [self.headers.get(name) for name in _HEADERS_THAT_NAME_A_MACHINE]
        return all(is_loopback(machine) for machine in machines if machine)

    async def read(self, max_body_bytes: int) -> HttpRequest:
        """Reads the body. It stops just past the limit, which is enough for the endpoint to refuse it."""
        body = bytearray()
        async for chunk in self.chunks:
            body += chunk
            if len(body) > max_body_bytes:
                break
        return HttpRequest(self.method, self.path, self.query, self.headers, bytes(body))


type Handler = Callable[[IncomingRequest], Awaitable[HttpResponse]]


async def send_until_disconnect(
    stream: AsyncGenerator[bytes], send: Coroutine[Any, Any, None], disconnect: Coroutine[Any, Any, None]
) -> None:
    """Runs `send` until it ends or `disconnect` returns, and then closes the stream, even one that is silent."""
    async with aclosing(stream):
        sending = asyncio.create_task(send)
        watching = asyncio.create_task(disconnect)
        try:
            await asyncio.wait([sending, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            sending.cancel()
            watching.cancel()
            await asyncio.wait([sending, watching])
    error = None if sending.cancelled() else sending.exception()
    if error and not isinstance(error, ConnectionError):
        raise error
