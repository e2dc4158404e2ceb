"""The activities behind the orchestrators. Their names and inputs are in saved histories, so they are frozen."""

from collections.abc import Awaitable, Callable
from functools import partial

from agents_core.schema.base import Json
from agents_core.turns.runtime import Runtime
from orchestrations.orchestrators import ORCHESTRATORS

SWEEP_SECONDS = 300

type Work = Callable[[Runtime, Json], Awaitable[object]]


async def _advance(orchestration: str, runtime: Runtime, question: Json) -> object:
    from agents_core.triggers.steps import advance  # noqa: PLC0415 - an instance that only chats never loads it

    return await advance(runtime, orchestration, question["name"], question["event"], question.get("steps", 0))


async def _open_request(runtime: Runtime, question: Json) -> None:
    from agents_core.requests.approvals.outside import open_outside_request  # noqa: PLC0415

    await open_outside_request(runtime, question["name"], question["petition"])


async def sweep(runtime: Runtime) -> None:
    """What each host runs every `SWEEP_SECONDS`."""
    from agents_core.triggers import sweep  # noqa: PLC0415

    await sweep.sweep(runtime)


ACTIVITIES: dict[str, Work] = {
    **{f"advance_{one.__name__}": partial(_advance, one.__name__) for one in ORCHESTRATORS},
    "open_request": _open_request,
}
