"""Lets MSAL, which is synchronous, use the app's connection pool from a thread."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import aiohttp

TIMEOUT_SECONDS = 8


@dataclass
class _Response:
    status_code: int
    text: str
    headers: Mapping[str, str]

    def raise_for_status(self) -> None:
        if self.status_code >= 400:
            raise OSError(f"HTTP {self.status_code}")


class MsalHttp:
    """An HTTP client in the shape of `requests`, which runs each call on the app's event loop."""

    def __init__(self, http: aiohttp.ClientSession) -> None:
        self._http = http
        self._loop = asyncio.get_running_loop()

    def get(self, url: str, **options: Any) -> _Response:
        return self._call("GET", url, options)

    def post(self, url: str, **options: Any) -> _Response:
        return self._call("POST", url, options)

    def close(self) -> None:
        """The pool is not MSAL's to close."""

    def _call(self, method: str, url: str, options: dict[str, Any]) -> _Response:
        if not self._loop.is_running():  # the app stopped while MSAL was loading
            raise OSError("The event loop has stopped.")
        future = asyncio.run_coroutine_threadsafe(self._request(method, url, options), self._loop)
        return future.result(TIMEOUT_SECONDS + 1)

    async def _request(self, method: str, url: str, options: dict[str, Any]) -> _Response:
        # Like requests, for which MSAL was written, leave out what is None.
        parts: dict[str, Any] = {
            part: {name: value for name, value in options[part].items() if value is not None}
            for part in ("params", "data", "headers")
            if options.get(part)
        }
        if "data" in parts:  # a signed assertion is bytes, which aiohttp would upload as a file
            parts["data"] = urlencode(parts["data"])
            parts["headers"] = parts.get("headers", {}) | {"Content-Type": "application/x-www-form-urlencoded"}
        timeout = aiohttp.ClientTimeout(TIMEOUT_SECONDS)
        async with self._http.request(method, url, timeout=timeout, allow_redirects=False, **parts) as response:
            return _Response(response.status, await response.text(), dict(response.headers))
