"""An issuer's published signing keys, cached."""

import asyncio
import logging
import math

import aiohttp

from agents_core import clock
from agents_core.errors import Unavailable
from agents_core.schema.base import Json

REFRESH_SECONDS = 6 * 3600
MAX_AGE_SECONDS = 24 * 3600
MIN_FETCH_GAP_SECONDS = 60
_RETRY_GAP_SECONDS = 2

logger = logging.getLogger(__name__)


class SigningKeys:
    """The keys that one issuer publishes, fetched when they are needed."""

    def __init__(self, http: aiohttp.ClientSession, url: str) -> None:
        self._http = http
        self._url = url
        self._keys: dict[str, Json] = {}
        self._fetched = -math.inf
        self._tried = -math.inf
        self._fetching = asyncio.Lock()

    async def get(self, key_id: str) -> Json | None:
        """The key with this id, or None if the issuer has none."""
        # Only one request waits for a routine refresh. The others go on with the keys that they know.
        due = clock.seconds() - self._fetched > REFRESH_SECONDS and not self._fetching.locked()
        if due or key_id not in self._keys or not self._usable:
            async with self._fetching:
                # Anyone can make up a key id, so an unknown one may not cause a fetch each time.
                if clock.seconds() - self._tried > (MIN_FETCH_GAP_SECONDS if self._usable else _RETRY_GAP_SECONDS):
                    await self._fetch()
        if not self._usable:
            raise Unavailable("AK110", f"The signing keys at {self._url} cannot be fetched. Check outbound access.")
        return self._keys.get(key_id)

    @property
    def _usable(self) -> bool:
        return clock.seconds() - self._fetched < MAX_AGE_SECONDS

    async def _fetch(self) -> None:
        try:
            async with self._http.get(self._url, raise_for_status=True, timeout=aiohttp.ClientTimeout(5)) as response:
                keys = {key["kid"]: key for key in (await response.json())["keys"]}
            if not keys:
                raise ValueError("The list is empty")
            self._keys = keys
            self._fetched = clock.seconds()
        except (aiohttp.ClientError, TimeoutError, ValueError, KeyError, TypeError) as error:
            logger.warning("Fetching %s failed: %r", self._url, error)
        finally:  # a caller that hangs up has still had its try
            self._tried = clock.seconds()
