"""An agent's endpoints and its worker, in a web app of your own."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Self, overload

from aiohttp import web

from agents_core.app.application import Agent, as_application
from agents_core.endpoint import Endpoint, HttpResponse, error_response
from agents_core.errors import DefinitionError, SettingsError
from agents_core.services import Clients
from agents_core.storage import MemoryStorage, Storage
from agents_core.stores import storage_kind
from agents_core.turns.runtime import Runtime
from agents_core.web.endpoints import MESSAGES, endpoints
from orchestrations.hosting import aiohttp_host, asgi
from orchestrations.hosting.exchange import Arrival, Serve
from orchestrations.hosting.scheduler import Scheduler
from orchestrations.hosting.worker import Worker
from orchestrations.waits import DurableWaits

if TYPE_CHECKING:
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import Response

logger = logging.getLogger(__name__)


class CloudAdapter:
    """Mount it on an aiohttp, FastAPI or Starlette app, or serve it as an ASGI app. `async with` runs its worker."""

    def __init__(self, agent: Agent, *, agui: bool = False, storage: Storage | None = None) -> None:
        """Does no I/O and reads no settings. `storage` is a store of your own."""
        self.agent = as_application(agent)
        self.environ: Mapping[str, str] = os.environ
        self.memory = MemoryStorage()
        self._storage = storage
        self._endpoints = {endpoint.name: endpoint for endpoint in endpoints(self.agent, agui=agui)}
        self._runtime: Runtime | None = None
        self._life: asyncio.Task[None] | None = None

    def mount(self, app: "web.Application | Starlette", prefix: str = "/api") -> None:
        """Adds every endpoint to `app`, and starts and stops with it."""
        rest = "{path:.*}" if isinstance(app, web.Application) else "{path:path}"
        routes = {
            "/" + f"{prefix.strip('/')}/{name}{tail}".lstrip("/"): self._server(endpoint)
            for name, endpoint in self._endpoints.items()
            for tail in ("", f"/{rest}" if endpoint.has_paths else "/")
        }
        if isinstance(app, web.Application):
            app.add_routes(web.route("*", path, partial(aiohttp_host.answer, serve)) for path, serve in routes.items())
            app.cleanup_ctx.append(self._while_serving)
        else:
            from orchestrations.hosting import starlette_host  # noqa: PLC0415 - Starlette is no dependency

            starlette_host.mount(app, routes, self)

    async def _while_serving(self, _: web.Application) -> AsyncIterator[None]:
        async with self:
            yield

    @overload
    async def process(self, request: web.Request, agent: Agent | None = None) -> web.StreamResponse: ...
    @overload
    async def process(self, request: "Request", agent: Agent | None = None) -> "Response": ...
    async def process(self, request: Any, agent: Agent | None = None) -> Any:
        """Answers an activity that came to a route of your own."""
        if agent is not None and as_application(agent) is not self.agent:
            raise DefinitionError("AK323", "This adapter was made for another agent. Give each its own CloudAdapter.")
        if isinstance(request, web.Request):
            return await aiohttp_host.answer(self._server(MESSAGES), request)
        from orchestrations.hosting import starlette_host  # noqa: PLC0415

        return await starlette_host.answer(self._server(MESSAGES), request)

    async def __call__(self, scope: asgi.Message, receive: asgi.Receive, send: asgi.Send) -> None:
        if scope["type"] == "lifespan":
            return await asgi.lifespan(self, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        api, name, path = [*scope["path"].removeprefix(scope.get("root_path", "")).split("/", 3), "", "", ""][1:4]
        endpoint = self._endpoints.get(name) if api == "api" else None
        if not endpoint or (path and not endpoint.has_paths):
            return await asgi.respond(HttpResponse(404), receive, send)
        return await asgi.Route(self._server(endpoint))({**scope, "path_params": {"path": path}}, receive, send)

    def _server(self, endpoint: Endpoint) -> Serve:
        async def serve(arrival: Arrival) -> HttpResponse:
            try:
                runtime = self._started()
                if runtime.settings.anonymous and not arrival.is_local:
                    return error_response(403, "AK324", "Without credentials, only this machine is served.")
                request = await arrival.read()
            except SettingsError as error:
                logger.error("The agent cannot start. %s", error)
                return error_response(500, error.code, error.message)
            except ConnectionError:
                return error_response(400, "AK326", "The body did not arrive whole.")
            return await endpoint.serve(runtime, request)

        return serve

    def runtime(self) -> Clients:
        """The agent's clients, for proactive messages and forgetting outside a turn."""
        return self._started()

    def _started(self) -> Runtime:
        """Starts the worker, if nothing has yet. Raises `SettingsError` unless work can be kept safe."""
        if self._runtime is None:
            scheduler = Scheduler.read(self.environ)
            stack = AsyncExitStack()
            waits = DurableWaits(lambda: client)
            runtime = Runtime(self.agent, waits, self.environ, storage=self._storage, memory=self.memory)
            _check_storage(runtime, self._storage)
            client, worker = scheduler.connect(stack)
            stack.push_async_callback(client.close)
            stack.push_async_callback(runtime.close)
            self._runtime = runtime
            # A task, so that the worker's threads end with the loop even if nobody closes the adapter.
            living = self._live(Worker(worker, runtime, waits), stack)
            self._life = asyncio.Task(living, loop=asyncio.get_running_loop(), eager_start=True)
        return self._runtime

    async def _live(self, worker: Worker, stack: AsyncExitStack) -> None:
        try:
            async with stack:
                await worker.run()
        finally:
            self._runtime = None

    async def __aenter__(self) -> Self:
        self.runtime()
        return self

    async def __aexit__(self, *_: object) -> None:
        if life := self._life:
            self._life = None
            life.cancel()
            with suppress(asyncio.CancelledError):
                await life


def _check_storage(runtime: Runtime, own: Storage | None) -> None:
    settings = runtime.settings
    if not (own is not None or settings.storage or storage_kind(settings) != "memory" or settings.anonymous):
        raise SettingsError(
            "AK327",
            "State and waiting requests would be lost when this process ends. "
            "Set AzureWebJobsStorage, or AGENTS_STORAGE to cosmos, or to memory for a trial.",
        )


@overload
async def start_agent_process(
    request: web.Request, agent_application: Agent, adapter: CloudAdapter
) -> web.StreamResponse: ...
@overload
async def start_agent_process(request: "Request", agent_application: Agent, adapter: CloudAdapter) -> "Response": ...
async def start_agent_process(request: Any, agent_application: Agent, adapter: CloudAdapter) -> Any:
    """`adapter.process`, as the Agents SDK spells it."""
    return await adapter.process(request, agent_application)
