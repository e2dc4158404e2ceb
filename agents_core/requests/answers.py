"""Answers and cancellations, whichever way they arrive."""

from agents_core import clock
from agents_core.errors import Refused
from agents_core.requests.approvals.votes import MAX_COMMENT_CHARACTERS
from agents_core.requests.journal import Answer, Entry
from agents_core.requests.record import RequestRecord
from agents_core.requests.store import change_request, no_such_request, read_for_change
from agents_core.requests.wording import Reason
from agents_core.schema.principal import Principal
from agents_core.telemetry import Operation
from agents_core.turns.runtime import Runtime

_CANCEL = Operation("agents.action.cancel")


async def answer_entry(
    runtime: Runtime, entry_id: str, answer: Answer, *, wake: bool = True
) -> tuple[RequestRecord, Reason]:
    """Gives an answer to the entry `<request id>-<name>`. Returns the request after it, and what its giver is told."""
    if len(answer.text) > MAX_COMMENT_CHARACTERS:
        raise Refused("AK502", f"Nothing was recorded: a comment can have {MAX_COMMENT_CHARACTERS:,} characters.", 400)
    request_id, _, name = entry_id.partition("-")
    found = await read_for_change(runtime, request_id)
    if not found or _is_from_another_tenant(answer, found[0]):
        raise no_such_request()
    request = found[0]
    labels = {"agents.action": request.action}
    operation = _entry(request, name).ANSWERING
    with runtime.telemetry.span(operation, labels, {"agents.instance.id": entry_id}, request.traceparent) as span:
        request, told = await change_request(
            runtime, found, lambda latest: _entry(latest, name).take(answer, latest), wake=wake
        )
        span.add(_entry(request, name).answer_labels(answer, told))
    return request, told


def _is_from_another_tenant(answer: Answer, request: RequestRecord) -> bool:
    return answer.person.verified and answer.person.tenant_id != request.requester.tenant_id


def _entry(request: RequestRecord, name: str) -> Entry:
    entry = request.entry(name)
    if entry is None:
        raise no_such_request()
    return entry


async def cancel_request(runtime: Runtime, request_id: str, person: Principal) -> tuple[RequestRecord, bool]:
    """Cancels a request unless its body has begun. Returns it, and whether it is now cancelled."""
    found = await read_for_change(runtime, request_id)
    if not found:
        raise no_such_request()
    if not found[0].is_from(person):
        raise Refused("AK503", "Only the person who asked can cancel a request.", 403)
    with runtime.telemetry.span(_CANCEL, traceparent=found[0].traceparent):
        return await change_request(runtime, found, lambda request: request.cancel(clock.now()))
