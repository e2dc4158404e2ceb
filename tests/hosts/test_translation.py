"""Bodies, streams and paths, under the hosts that translate them in `orchestrations.hosting`."""

import asyncio
import json

import aiohttp
import pytest
from support.hosts import OTHER_HOSTS
from support.workers import until
from yarl import URL

from agents_core import AgentApplication
from agents_core.endpoint import MAX_BODY_BYTES, Endpoint, HttpResponse, json_response
from agents_core.extension import Extension


@pytest.fixture(params=[*OTHER_HOSTS, "starlette"])
def host(request):
    return request.param


class Probe(Extension):
    name = "probe"

    def __init__(self):
        self.chunks = asyncio.Queue()
        self.closed = []
        self.bodies = []
        self.endpoints = [
            Endpoint("stream", ("GET",), self._stream),
            Endpoint("mirror", ("POST",), self._mirror, has_paths=True),
            Endpoint("small", ("POST",), self._mirror, max_body_bytes=10),
            Endpoint("large", ("POST",), self._mirror, max_body_bytes=2 * MAX_BODY_BYTES),
        ]
        self.agent = AgentApplication()
        self.agent.extend(self)

    async def _mirror(self, runtime, request):
        self.bodies.append(request.body)
        seen = {"path": request.path, "query": request.query, "mark": request.headers.get("x-mark")}
        return json_response(201, seen)

    async def _stream(self, runtime, request):
        async def chunks():
            try:
                while chunk := await self.chunks.get():
                    if isinstance(chunk, Exception):
                        raise chunk
                    yield chunk
            finally:
                self.closed.append(True)

        return HttpResponse(200, headers={"Content-Type": "text/event-stream"}, stream=chunks())


@pytest.fixture
def probe():
    return Probe()


async def raw_post(world, length, name="mirror"):
    url = URL(world.host.url)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(f"POST /api/{name} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode())
    return reader, writer


async def test_a_stream_arrives_as_it_happens_and_ends_when_the_client_leaves(serve, probe):
    world = await serve(probe.agent)
    async with asyncio.timeout(30):
        async with world.http.get(f"{world.host.url}/api/stream") as response:
            assert response.content_type == "text/event-stream"
            for line in (b"one\n", b"two\n"):
                probe.chunks.put_nowait(line)
                assert await response.content.readline() == line
            probe.chunks.put_nowait(None)
            assert await response.read() == b""
        assert len(probe.closed) == 1

        async with world.http.get(f"{world.host.url}/api/stream") as response:
            response.close()
        await until(lambda: len(probe.closed) == 2)

        probe.chunks.put_nowait(RuntimeError("broken"))
        with pytest.raises(aiohttp.ClientError):  # cut off, so that it cannot pass for a whole one
            async with world.http.get(f"{world.host.url}/api/stream") as response:
                await response.read()


async def test_a_body_is_refused_at_the_limit_without_waiting_for_the_rest(serve, probe):
    world = await serve(probe.agent)
    assert (await world.request("POST", "/api/mirror", b"x" * MAX_BODY_BYTES)).status == 201
    reader, writer = await raw_post(world, 10**10)
    writer.write(b"x" * (MAX_BODY_BYTES + 1))
    assert b" 413 " in await asyncio.wait_for(reader.readline(), 30)
    writer.close()

    _, writer = await raw_post(world, 100)
    writer.write(b"half")
    await writer.drain()
    writer.close()
    await world.request("POST", "/api/mirror", b"whole")
    assert probe.bodies[1:] == [b"whole"]


async def test_each_endpoint_has_its_own_limit(serve, probe):
    world = await serve(probe.agent)
    assert (await world.request("POST", "/api/large", b"x" * 2 * MAX_BODY_BYTES)).status == 201
    assert len(probe.bodies[0]) == 2 * MAX_BODY_BYTES

    reader, writer = await raw_post(world, 1000, "small")
    writer.write(b"x" * 11)
    assert b" 413 " in await asyncio.wait_for(reader.readline(), 30)
    writer.close()


async def test_paths_queries_and_headers_are_handed_on(serve, probe):
    world = await serve(probe.agent)
    query = {"q": "a&b +é%41", "blank": ""}
    answer = await world.request("POST", "/api/mirror/a/b%20c", query=query, headers={"X-Mark": "1"})
    assert (answer.status, answer.body) == (201, {"path": "a/b c", "query": query, "mark": "1"})
    assert (await world.request("PUT", "/api/mirror")).body["code"] == "AK121"
    for path in ("/api/mirrors", "/api/stream/more", "/api/agui", "/api", "/"):
        assert (await world.request("POST", path)).status == 404
    assert (await world.request("POST", "/api/messages/", world.person("dana").activity("hi"))).status == 202


async def test_anonymous_mode_serves_only_this_machine(serve, probe):
    world = await serve(probe.agent)
    for name in ("Host", "Origin", "X-Forwarded-Host", "X-Forwarded-For", "X-Real-IP", "Forwarded"):
        answer = await world.request("POST", "/api/mirror", json.dumps({}), headers={name: "elsewhere.test"})
        assert (answer.status, answer.body["code"]) == (403, "AK324")
    assert (await world.request("POST", "/api/mirror", headers={"Origin": "http://localhost:3000"})).status == 201
