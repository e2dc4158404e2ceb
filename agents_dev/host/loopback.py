"""Listening on this machine only."""

from aiohttp import web

from agents_core.endpoint import is_loopback
from agents_core.errors import SettingsError


async def listen(runner: web.BaseRunner, port: int, option: str = "--port") -> str:
    """Returns the base URL. Port 0 takes a free one. `option` is how the user chooses another."""
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError:
        await runner.cleanup()
        raise SettingsError("AK904", f"Port {port} is taken. Choose another with {option}.") from None
    return f"http://127.0.0.1:{runner.addresses[0][1]}"


def is_foreign(request: web.BaseRequest) -> bool:
    """Whether it came through a tunnel, or from a page on another site."""
    names = (request.headers.get("X-Forwarded-Host", request.host), request.headers.get("Origin", request.host))
    return not all(map(is_loopback, (request.host, *names)))
