from contextlib import AsyncExitStack

import pytest
from support.hosts import world_on


@pytest.fixture(params=["functions", "aiohttp", "fastapi", "asgi"])
def host(request):
    return request.param


@pytest.fixture
async def serve(host):
    """Here `serve`, and so `serve_securely`, runs the agent under each host in turn."""
    async with AsyncExitStack() as stack:

        async def start(agent, **options):
            return await stack.enter_async_context(world_on(host, agent, **options))

        yield start
