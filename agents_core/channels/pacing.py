"""Keeps this process's sends under Teams' rate limits.

The limits are from https://learn.microsoft.com/microsoftteams/platform/bots/how-to/rate-limit.
"""

from collections import deque
from typing import NamedTuple

from cachetools import LRUCache

from agents_core import clock
from agents_core.errors import ChannelError
from agents_core.schema.activity import ConversationReference

MAX_WAIT_SECONDS = 30


class RateLimit(NamedTuple):
    calls: int
    seconds: float


IN_A_CONVERSATION: tuple[RateLimit, ...] = (RateLimit(7, 1), RateLimit(8, 2), RateLimit(60, 30), RateLimit(1800, 3600))
IN_A_TENANT: tuple[RateLimit, ...] = (RateLimit(50, 1),)


class Pacer:
    """Remembers when recent calls were made."""

    def __init__(self) -> None:
        self._calls: LRUCache[tuple[str, str], deque[float]] = LRUCache(10_000)

    async def wait(self, place: ConversationReference, operation: str) -> None:
        """Returns when one more call may be made. If that is far off, it raises what Teams would answer."""
        if place.channel != "msteams":
            return
        deadline = clock.monotonic() + MAX_WAIT_SECONDS
        windows = [(self._recent("tenant", place.conversation.tenant_id or "", IN_A_TENANT), IN_A_TENANT)]
        if place.conversation.id:
            windows.append((self._recent(operation, place.conversation.id, IN_A_CONVERSATION), IN_A_CONVERSATION))
        while pause := max(_seconds_until_free(calls, limits) for calls, limits in windows):
            if clock.monotonic() + pause > deadline:
                raise ChannelError("Teams' rate limit is reached.", status=429, retryable=True, retry_after=pause)
            await clock.back_off(pause)
        for calls, _ in windows:
            calls.append(clock.monotonic())

    def _recent(self, scope: str, name: str, limits: tuple[RateLimit, ...]) -> deque[float]:
        return self._calls.setdefault((scope, name), deque(maxlen=limits[-1].calls))


def _seconds_until_free(calls: deque[float], limits: tuple[RateLimit, ...]) -> float:
    now = clock.monotonic()
    return max([0, *(calls[-limit.calls] + limit.seconds - now for limit in limits if len(calls) >= limit.calls)])
