"""Reads from Microsoft Graph."""

from collections.abc import AsyncIterator
from typing import Any

from agents_core.channels.rest import Rest
from agents_core.errors import ChannelError
from agents_core.schema.base import Json, dig, dig_text


class Graph:
    def __init__(self, rest: Rest, url: str, tenant: str, user_token: str | None) -> None:
        self._rest = rest
        self._url = url
        self._tenant = tenant
        self._user_token = user_token

    async def get(self, path: str) -> Any:
        """`path` is under `/v1.0/` and already percent-encoded, such as `me?$select=displayName`."""
        identity = self._rest.identities.main._replace(scope=f"{self._url.rstrip('/')}/.default", tenant=self._tenant)
        path = f"v1.0/{path.lstrip('/')}"
        return await self._rest.call("GET", self._url, path, identity=identity, token=self._user_token)

    async def items(self, path: str) -> AsyncIterator[Json]:
        """Every item of a collection, page by page."""
        root = f"{self._url.rstrip('/')}/v1.0/"
        while path:
            page = await self.get(path)
            for item in dig(page, "value") or ():
                yield item
            link = dig_text(page, "@odata.nextLink")
            if link and not link.startswith(root):
                raise ChannelError("Graph pointed to a next page on another host.")
            path = link.removeprefix(root)
