"""The local host: a function app, its HTTP server and its Durable worker."""

import asyncio
import logging
import os
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

import grpc
from aiohttp import web
from azure.functions.meta import Datum
from durabletask.internal import orchestrator_service_pb2 as pb

from agents_core.errors import AgentsError
from agents_core.settings import Settings
from agents_core.storage import MemoryStorage
from agents_dev.host.engine import LocalEngine
from agents_dev.host.functions import AppSource, IndexedApp, durable_client_binding
from agents_dev.host.http_triggers import HttpTriggers
from agents_dev.host.loopback import is_foreign, listen
from agents_dev.host.worker import Worker, open_engine
from orchestrations import AgentFunctionApp
from orchestrations.activities import SWEEP_SECONDS

_AZURE_BODY_LIMIT = 210_000_000
_RAISE_EVENT = re.compile(r"/runtime/webhooks/durabletask/instances/([^/]+)/raiseEvent/([^/]+)", re.IGNORECASE)

logger = logging.getLogger(__name__)


class LocalHost:
    """State in memory and the engine belong to the host, so they outlast `load`."""

    url: str
    functions: IndexedApp

    def __init__(
        self,
        source: AppSource,
        *,
        port: int = 0,
        engine: str | None = None,
        environ: Mapping[str, str] = os.environ,
        memory: MemoryStorage | None = None,
    ) -> None:
        """`engine` is the address of one to share. Without it, the host runs its own."""
        self.source = source
        self.engine: LocalEngine | None = None
        self.engine_address = engine or ""
        self.memory = MemoryStorage() if memory is None else memory
        self.environ = environ
        self._port = port
        self._anonymous = Settings.read(environ).anonymous
        self._stack = AsyncExitStack()
        self._worker: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            if not self.engine_address:
                self.engine = stack.enter_context(LocalEngine())
                self.engine_address = self.engine.address
            self.durable = durable_client_binding(self.engine_address)
            channel, self._engine_stub = open_engine(self.engine_address)
            stack.push_async_callback(channel.close)
            await self.load(self.source)
            stack.push_async_callback(self._unload)
            stack.callback(asyncio.create_task(self._sweep_on_schedule()).cancel)
            server = web.Server(self._serve, request_factory=_request, access_log=None)
            runner = web.ServerRunner(server, shutdown_timeout=0.2)
            self.url = await listen(runner, self._port)
            stack.push_async_callback(runner.cleanup)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def load(self, source: AppSource) -> None:
        """Replaces the app, as a deploy or a restart does. If the new one does not index, the old one stays."""
        functions = IndexedApp(source)
        replaced = await self._stop_worker()
        if functions.app:
            functions.app.environ = self.environ
            functions.app.memory = self.memory
        self.source = source
        self.functions = functions
        self._http = HttpTriggers(functions, self.durable)
        if replaced:  # only now, or a request that came meanwhile would open it again
            await replaced.close()
        self._worker = asyncio.create_task(Worker(functions, self._engine_stub, self.engine_address).run())

    async def _stop_worker(self) -> AgentFunctionApp | None:
        """Returns the app that it worked for."""
        worker = self._worker
        if not worker:
            return None
        self._worker = None
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker
        return self.functions.app

    async def _unload(self) -> None:
        await self._stop_worker()
        if self.functions.app:
            await self.functions.app.close()

    async def run_timer(self, name: str) -> None:
        """The app's own timer functions have no schedule here. They run when asked."""
        await self.functions.find("timerTrigger", name).invoke(Datum("{}", "json"), self.durable)

    async def sweep(self) -> None:
        """Runs the kit's own timer function, which finds work that nothing is driving."""
        if self.functions.app:
            try:
                await self.run_timer("sweep_requests")
            except AgentsError as error:
                logger.warning("The sweep did not finish this time. %s", error)

    async def _sweep_on_schedule(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            await self.sweep()

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        is_function = request.path[:5].lower() == "/api/"
        # Whatever checks no token is for this machine alone.
        if (self._anonymous or not is_function) and is_foreign(request):
            return web.Response(status=403, text="Without credentials, only this machine is served.")
        if is_function:
            return await self._http.serve(request)
        if request.method == "POST" and (found := _RAISE_EVENT.fullmatch(request.path)):
            return await self._raise_event(found[1], found[2], await request.text())
        if request.method == "POST" and request.path.startswith("/admin/functions/"):
            await self.run_timer(request.path.removeprefix("/admin/functions/"))
            return web.Response(status=202)
        return web.Response(status=404)

    async def _raise_event(self, instance_id: str, name: str, payload: str) -> web.Response:
        event = pb.RaiseEventRequest(instanceId=instance_id, name=name)
        event.input.value = payload
        try:
            await self._engine_stub.RaiseEvent(event)
        except grpc.aio.AioRpcError as error:
            statuses = {grpc.StatusCode.NOT_FOUND: 404, grpc.StatusCode.FAILED_PRECONDITION: 410}
            return web.Response(status=statuses.get(error.code(), 400), text=error.details())
        return web.Response(status=202)


def _request(*parts: Any) -> web.BaseRequest:
    message, payload, protocol, writer, task = parts
    loop = asyncio.get_running_loop()
    return web.BaseRequest(message, payload, protocol, writer, task, loop, client_max_size=_AZURE_BODY_LIMIT)
