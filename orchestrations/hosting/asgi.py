"""Translates to and from ASGI."""

from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from typing import Any

from agents_core.endpoint import HttpResponse
from orchestrations.hosting.exchange import Arrival, Serve, relay

type Message = MutableMapping[str, Any]
type Receive = Callable[[], Awaitable[Message]]
type Send = Callable[[Message], Awaitable[None]]


@dataclass(frozen=True)
class Route:
    """One endpoint as an ASGI app. Starlette would take a plain function for a request handler."""

    serve: Serve

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        await respond(await self.serve(arrival(scope, _body(receive))), receive, send)


def arrival(scope: Message, chunks: AsyncIterator[bytes]) -> Arrival:
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in reversed(scope["headers"])}
    path, peer = scope.get("path_params", {}).get("path", ""), (scope.get("client") or [""])[0]
    return Arrival(scope["method"], path, scope["query_string"].decode("latin-1"), headers, chunks, peer)


async def _body(receive: Receive) -> AsyncIterator[bytes]:
    while (message := await receive())["type"] == "http.request":
        yield message.get("body", b"")
        if not message.get("more_body"):
            return
    raise ConnectionError


async def respond(response: HttpResponse, receive: Receive, send: Send) -> None:
    length = {} if response.stream or response.status == 204 else {"content-length": str(len(response.body))}
    headers = [(name.lower().encode(), value.encode()) for name, value in {**response.headers, **length}.items()]
    await send({"type": "http.response.start", "status": response.status, "headers": headers})

    async def write(chunk: bytes) -> None:
        await send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def departure() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    if response.stream:
        await relay(response.stream, write, departure)
    await send({"type": "http.response.body", "body": response.body})


async def lifespan(life: AbstractAsyncContextManager[object], receive: Receive, send: Send) -> None:
    await receive()
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(life)
        except Exception as error:  # raised, it would only tell the server that the app has no lifespan
            await send({"type": "lifespan.startup.failed", "message": str(error)})
            return
        await send({"type": "lifespan.startup.complete"})
        await receive()
    await send({"type": "lifespan.shutdown.complete"})
