"""Every way into an adapter gives every kind of answer."""

import asyncio
import json
from functools import partial

import pytest
from aiohttp import web
from fastapi import BackgroundTasks, FastAPI, Request
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from support.hosts import mounted, world_with
from support.workers import Fleet, until

from agents_core import AgentApplication
from orchestrations.hosting import CloudAdapter, start_agent_process


def aiohttp_route(adapter):
    app = web.Application()
    app.router.add_post("/api/messages", adapter.process)
    return app


def aiohttp_sub_app(adapter):
    inner = web.Application()
    adapter.mount(inner, "")
    app = web.Application()
    app.add_subapp("/api", inner)
    return app


def starlette_route(adapter):
    return Starlette(routes=[Route("/api/messages", adapter.process, methods=["POST"])])


def fastapi_route(adapter):
    app = FastAPI()

    @app.post("/api/messages")
    async def messages(request: Request):
        return await start_agent_process(request, adapter.agent, adapter)

    return app


def fastapi_route_behind_middleware(adapter):
    app = fastapi_route(adapter)

    @app.middleware("http")
    async def log_the_body(request, call_next):
        await request.body()
        return await call_next(request)

    return app


def asgi_inside_starlette(adapter):
    return Starlette(routes=[Mount("", adapter)])


ENTRIES = {
    **{f"mounted_on_{host}": partial(mounted, host) for host in ("aiohttp", "fastapi", "starlette")},
    "asgi": partial(mounted, "asgi"),
    "asgi_inside_starlette": asgi_inside_starlette,
    "aiohttp_route": aiohttp_route,
    "aiohttp_sub_app": aiohttp_sub_app,
    "starlette_route": starlette_route,
    "fastapi_route": fastapi_route,
    "fastapi_route_behind_middleware": fastapi_route_behind_middleware,
}


@pytest.fixture
def gate():
    return asyncio.Event()


@pytest.fixture
def agent(gate):
    agent = AgentApplication()

    @agent.message()
    async def count(context):
        await context.send_activity("one")
        await gate.wait()
        await context.send_activity("two")

    @agent.invoke("double")
    async def double(context):
        return {"twice": context.activity.value * 2}

    return agent


def world_through(entry, agent):
    def build(agent):
        adapter = CloudAdapter(agent)
        return adapter, entry(adapter)

    return world_with(build, agent)


async def next_text(response):
    event = await response.content.readuntil(b"\r\n\r\n")
    return json.loads(event.partition(b"data: ")[2])["text"]


@pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)
async def test_every_entry_streams_and_answers_inline(entry, agent, gate):
    async with world_through(entry, agent) as world, asyncio.timeout(30):
        dana = world.person("dana")
        url = f"{world.host.url}/api/messages"
        async with world.http.post(url, json=dana.activity("go", deliveryMode="stream")) as response:
            assert (response.status, response.content_type) == (200, "text/event-stream")
            assert await next_text(response) == "one"  # while the turn is still running
            gate.set()
            assert await next_text(response) == "two"
            assert await response.read() == b""

        inline = await dana.say("go", deliveryMode="expectReplies")
        assert [reply["text"] for reply in inline.body["activities"]] == ["one", "two"]
        assert (await dana.invoke("double", 21)).body == {"twice": 42}
        assert (await dana.say("go")).status == 202
        assert dana.replies == ["one", "two"]

        async with world.http.post(url, data=b"{") as response:
            assert (response.status, (await response.json())["code"]) == (400, "AK120")


async def test_a_routes_background_tasks_run_after_its_stream(agent, gate):
    done = []

    def entry(adapter):
        app = FastAPI()

        @app.post("/api/messages")
        async def messages(request: Request, tasks: BackgroundTasks):
            tasks.add_task(done.append, True)
            return await adapter.process(request)

        return app

    gate.set()
    async with world_through(entry, agent) as world:
        assert "two" in (await world.person("dana").say("go", deliveryMode="stream")).body
        await until(lambda: done)


STREAMING_FUNCTION_APP = """
from agents_core import AgentApplication
from orchestrations import create_app

agent = AgentApplication()

@agent.message()
async def count(context):
    await context.send_activity("one")
    await context.send_activity("two")

app = create_app(agent, http_streaming=True)
"""


async def test_functions_with_http_streaming_gives_the_stream(tmp_path):
    """In a process of its own, since the extension changes every HTTP function that is indexed after it."""
    app_file = tmp_path / "function_app.py"
    app_file.write_text(STREAMING_FUNCTION_APP)
    async with Fleet(app_file, tmp_path, {}) as fleet:
        worker = await fleet.start()
        activity = fleet.activity("go", deliveryMode="stream")
        async with fleet.http.post(f"{worker.url}/api/messages", json=activity) as response:
            assert [await next_text(response), await next_text(response)] == ["one", "two"]
