"""All that the core knows of Durable."""

from typing import Literal, NotRequired, Protocol, TypedDict

from agents_core.schema.base import Json

DECISION = "decision"
WAKE = "wake"


class Waits(Protocol):
    """A Durable client. Both methods raise `Unavailable` when the engine cannot be reached."""

    async def start(self, orchestration: str, instance_id: str) -> None:
        """Starts an instance, with its id as its input, unless it is running."""

    async def signal(self, instance_id: str, event: str, data: Json) -> bool:
        """Raises an event. False if the instance has finished or never was."""


class Step(TypedDict):
    """What an orchestration is to do next. Saved histories hold these, so no kind of step may change its meaning."""

    do: Literal["sleep", "approval", "sign_in", "finish", "continue_as_new"]
    seconds: NotRequired[float]
    id: NotRequired[str]
    outcome: NotRequired[str]


async def nudge(waits: Waits, instance_id: str) -> bool:
    """Has a sleeping instance take its next step. False if it has finished or never was."""
    is_approval = "-" in instance_id
    return await waits.signal(instance_id, DECISION if is_approval else WAKE, {"kit": "wake"})


def sleep(seconds: float) -> Step:
    """Until then, or until an event arrives."""
    return {"do": "sleep", "seconds": max(seconds, 0.1)}


def finish(outcome: str) -> Step:
    return {"do": "finish", "outcome": outcome}
