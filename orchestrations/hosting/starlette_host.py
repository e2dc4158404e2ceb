"""The endpoints under Starlette, which also serves FastAPI and any ASGI server."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from http import HTTPMethod
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from orchestrations.hosting.exchange import Handler, IncomingRequest, send_until_disconnect

REST_OF_PATH = "{path:path}"
_EVERY_METHOD = [method.value for method in HTTPMethod]  # an endpoint refuses the wrong ones itself, with a code


def new_router() -> Router:
    """An ASGI app with no routes."""
    return Router(redirect_slashes=False)


def mount(router: Router, handlers: Mapping[str, Handler], worker: AbstractAsyncContextManager[object]) -> None:
    """Adds a route for each path in `handlers`, and runs `worker` for as long as the app does."""
    for path, handler in handlers.items():
        router.add_route(path, partial(answer, handler), methods=_EVERY_METHOD, include_in_schema=False)
    own_lifespan = router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[Any]:
        async with own_lifespan(app) as state, worker:  # the agent's handlers may need what the app has opened
            yield state

    router.lifespan_context = lifespan


async def answer(handler: Handler, request: Request) -> Response:
    """The handler's response to a Starlette request."""
    incoming = IncomingRequest(
        method=request.method,
        path=request.path_params.get("path", ""),
        query=dict(request.query_params),
        headers=request.headers,
        chunks=_body(request),
        peer=request.client.host if request.client else "",
    )
    response = await handler(incoming)
    if response.stream is None:
        return Response(response.body, response.status, response.headers)
    return _ClosingStreamingResponse(response.stream, response.status, response.headers)


async def _body(request: Request) -> AsyncIterator[bytes]:
    try:
        async for chunk in request.stream():
            yield chunk
    except ClientDisconnect as error:
        raise ConnectionError from error


class _ClosingStreamingResponse(StreamingResponse):
    """A response that closes its stream when the client leaves. Starlette's own may notice only at the next chunk."""

    def __init__(self, stream: AsyncGenerator[bytes], status: int, headers: Mapping[str, str]) -> None:
        super().__init__(stream, status, headers)
        self._stream = stream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:  # noqa: ARG002
        await send_until_disconnect(self._stream, self.stream_response(send), self.listen_for_disconnect(receive))
        if self.background is not None:
            await self.background()
