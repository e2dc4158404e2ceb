"""The endpoints under aiohttp."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial

from aiohttp import web

from orchestrations.hosting.exchange import Handler, IncomingRequest, send_until_disconnect

REST_OF_PATH = "{path:.*}"
_DISCONNECT_POLL_SECONDS = 0.25


def mount(app: web.Application, handlers: Mapping[str, Handler], worker: AbstractAsyncContextManager[object]) -> None:
    """Adds a route for each path in `handlers`, and runs `worker` for as long as the app does."""
    for path, handler in handlers.items():
        app.router.add_route("*", path, partial(answer, handler))

    async def run_worker(_: web.Application) -> AsyncIterator[None]:
        async with worker:
            yield

    app.cleanup_ctx.append(run_worker)


async def answer(handler: Handler, request: web.Request) -> web.StreamResponse:
    """The handler's response to an aiohttp request. A stream has been sent by the time this returns."""
    incoming = IncomingRequest(
        method=request.method,
        path=request.match_info.get("path", ""),
        query=dict(request.query.items()),
        headers=request.headers,
        chunks=_body(request),
        peer=request.remote or "",
    )
    response = await handler(incoming)
    if response.stream is None:
        return web.Response(status=response.status, headers=response.headers, body=response.body)
    streamed = web.StreamResponse(status=response.status, headers=response.headers)
    await send_until_disconnect(response.stream, _send(request, streamed, response.stream), _disconnect(request))
    return streamed


async def _body(request: web.Request) -> AsyncIterator[bytes]:
    try:
        if not request.can_read_body:  # a middleware may have read it
            yield await request.read()
        async for chunk in request.content.iter_any():
            yield chunk
    except web.RequestPayloadError as error:
        raise ConnectionError from error


async def _send(request: web.Request, response: web.StreamResponse, stream: AsyncGenerator[bytes]) -> None:
    await response.prepare(request)
    await response.write(b"")  # the headers do not wait for the first chunk
    async for chunk in stream:
        await response.write(chunk)


async def _disconnect(request: web.Request) -> None:
    while request.transport and not request.transport.is_closing():  # noqa: ASYNC110 - aiohttp has no event for it
        await asyncio.sleep(_DISCONNECT_POLL_SECONDS)
