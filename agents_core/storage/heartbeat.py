"""How a lease is kept alive, and how others can tell that it is not."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cachetools import LRUCache

from agents_core import clock
from agents_core.errors import AgentsError, Routine, Unavailable

LEASE_SECONDS = 20
RENEW_SECONDS = 5
MAX_CRASHES = 8
MAX_CLOCK_SKEW_SECONDS = 15 * 60  # Azure Storage refuses a client whose clock is further out


class Busy(Unavailable, Routine):
    """Somebody else holds the lease."""

    def __init__(self, retry_in: float = 1) -> None:
        super().__init__("AK306", "An earlier turn is still running. Try again.")
        self.retry_in = retry_in


class LeaseLost(Unavailable):
    def __init__(self) -> None:
        super().__init__("AK307", "The lease ran out while work was under way, so that work was stopped.")


def too_many_crashes() -> AgentsError:
    return AgentsError("AK308", f"The process died {MAX_CRASHES} times on this work, so it is not tried again.")


def lease_deadline() -> float:
    """The `leased_until` of a lease that is taken or renewed now."""
    return clock.seconds() + LEASE_SECONDS


class Heartbeat:
    """Renews the current task's lease until it is stopped. If a renewal fails, it cancels the task."""

    def __init__(self, renew: Callable[[], Awaitable[object]]) -> None:
        self.lost = False
        self._renew = renew
        self._holder = asyncio.current_task()
        self._renewed_at = clock.monotonic()
        self._next: clock.Timer | asyncio.Task[None] = clock.Timer(RENEW_SECONDS, self._start_renewal)

    def _start_renewal(self) -> asyncio.Task[None]:
        self._next = asyncio.create_task(self._keep_alive())
        return self._next

    async def _keep_alive(self) -> None:
        # After a freeze the lease may be out of date and still ours, so there is always time for one try.
        seconds_left = max(self._renewed_at + LEASE_SECONDS - clock.monotonic(), 2)
        try:
            async with asyncio.timeout(seconds_left):
                while not await self._try_to_renew():  # noqa: ASYNC110 - a store has no event for its return
                    await asyncio.sleep(0.5)
        except Exception:  # whatever the cause, the lease can no longer be trusted
            self.lost = self._holder is not None and self._holder.cancel()
        else:
            self._next = clock.Timer(RENEW_SECONDS, self._start_renewal)

    async def _try_to_renew(self) -> bool:
        began = clock.monotonic()
        with suppress(Unavailable):
            await self._renew()
            self._renewed_at = began
            return True
        return False

    def stop(self) -> None:
        self._next.cancel()

    def raise_if_lost(self, cause: BaseException | None) -> None:
        """Turns the cancellation that it caused into `LeaseLost`."""
        if self.lost and self._holder and self._holder.uncancel() == 0:
            raise LeaseLost from cause


class LeaseWatch:
    """Judges other workers' leases. Clocks differ, so one is over when we have seen it go unrenewed for its length."""

    def __init__(self) -> None:
        self._first_seen: LRUCache[tuple[str, float] | str, float] = LRUCache(10_000)

    def held_since(self, lease: str) -> float:
        """When this process first saw it, as a `clock.monotonic` value."""
        return self._first_seen.setdefault(lease, clock.monotonic())

    def seconds_left(self, lease: str, leased_until: float) -> float:
        if not lease or clock.seconds() > leased_until + MAX_CLOCK_SKEW_SECONDS:
            return 0
        first_seen = self._first_seen.setdefault((lease, leased_until), clock.monotonic())
        return max(0, first_seen + LEASE_SECONDS - clock.monotonic())
