"""Votes and cancellations that come as Durable events. Whoever can raise one holds an administrator's credential."""

import json
import logging
from contextlib import suppress

from agents_core import clock
from agents_core.errors import Refused
from agents_core.requests.answers import answer_entry
from agents_core.requests.approvals.votes import MAX_COMMENT_CHARACTERS
from agents_core.requests.journal import Answer
from agents_core.requests.store import change_request, read_for_change
from agents_core.requests.wording import because
from agents_core.schema.base import dig, dig_text
from agents_core.schema.principal import Principal
from agents_core.turns.runtime import Runtime

logger = logging.getLogger(__name__)


async def take_decision_event(runtime: Runtime, instance_id: str, event: object) -> None:
    """The instance `<request id>-<stage>` has the id of its stage's ballot. Any of a request's can cancel it."""
    if isinstance(event, str):  # some Durable clients encode their payload twice
        with suppress(ValueError, RecursionError):
            event = json.loads(event)
    if _text(event, "decision").lower() == "cancel":
        await _cancel(runtime, instance_id.partition("-")[0])
    elif "-" in instance_id and not dig(event, "kit"):
        await _vote(runtime, instance_id, event)


async def _cancel(runtime: Runtime, request_id: str) -> None:
    found = await read_for_change(runtime, request_id)
    if found:
        reason = because("cancelled_by_administrator")
        await change_request(runtime, found, lambda request: request.cancel(clock.now(), reason), wake=False)


async def _vote(runtime: Runtime, instance_id: str, event: object) -> None:
    answer = _answer_in(event)
    if answer is None:
        logger.warning('A decision event for %s was ignored: it needs "approver" and "decision".', instance_id)
        return
    try:
        await answer_entry(runtime, instance_id, answer, wake=False)
    except Refused:
        logger.warning("A decision event for %s was ignored: that stage has not opened.", instance_id)


def _answer_in(event: object) -> Answer | None:
    approver = _text(event, "approver").lower()
    decision = _text(event, "decision").lower()
    if not 0 < len(approver) <= 100 or decision not in ("approve", "reject"):
        return None
    return Answer(
        person=Principal(channel="durable", object_id=approver),
        verb=decision,
        text=_text(event, "comment")[:MAX_COMMENT_CHARACTERS],
        via="event",
        at=clock.now(),
        attempt=f"event {decision}",
    )


def _text(event: object, field: str) -> str:
    return dig_text(event, field).strip().encode(errors="replace").decode()
