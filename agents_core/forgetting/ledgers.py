"""Empties ledgers. Each keeps its list of deliveries, which are hashes, so that a redelivery runs nothing."""

import secrets
from contextlib import suppress

from agents_core import clock
from agents_core.app.execution import Execution
from agents_core.errors import StateError, Unavailable
from agents_core.storage.heartbeat import LEASE_SECONDS
from agents_core.storage.leases import Lease
from agents_core.storage.ledger import Ledger
from agents_core.turns.runtime import Runtime

WAIT_SECONDS = LEASE_SECONDS + 5  # longer than the lease of a process that died
_NAMES_NOBODY = {"lease", "leased_for", "leased_until", "deliveries", "user_commits", "per_identity"}


def hold(runtime: Runtime, key: str, delivery: str = "") -> Lease:
    return runtime.leases.hold(key, delivery or secrets.token_hex(16), clock.monotonic() + WAIT_SECONDS)


async def empty(runtime: Runtime, key: str) -> bool:
    """False if there was nothing in it. Under the lease, so neither a running turn nor a cache can bring it back."""
    try:
        ledger = await runtime.records.get(Ledger, key)
    except StateError:
        await runtime.records.storage.delete(key)
        return True
    if not ledger or not (ledger.lease or _holds_data(ledger)):
        return False
    async with hold(runtime, key) as lease:
        lease.ledger = Ledger(**lease.ledger.model_dump(include=_NAMES_NOBODY))
        await lease.release({})
    return True


def _holds_data(ledger: Ledger) -> bool:
    extra = any((ledger.model_extra or {}).values())
    return bool(ledger.has_state or ledger.prepared or ledger.answers or ledger.outbox or ledger.owner or extra)


def empty_held(runtime: Runtime, execution: Execution, key: str) -> None:
    """A turn cannot wait for its own lease, so the emptying commits with it."""
    scope = execution.held_keys[key]
    delattr(execution.state, scope)
    execution.names_owner = False
    if scope == "conversation":
        execution.kit_state.clear()
        runtime.spawn(_drop_answers(runtime, key, execution.delivery))


async def _drop_answers(runtime: Runtime, key: str, keep: str) -> None:
    """Next in line after the turn. If it fails, they go with the first turn after they expire."""
    with suppress(Unavailable):
        async with hold(runtime, key) as lease:
            await lease.release(
                {"answers": {name: text for name, text in lease.ledger.answers.items() if name == keep}}
            )
