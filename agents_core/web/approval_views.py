"""Requests and their stages, as the approvals API shows them."""

from agents_core.app.request import Outcome
from agents_core.requests.approvals.ballot import Ballot
from agents_core.requests.record import RequestRecord
from agents_core.schema.base import Json
from agents_core.schema.principal import Principal


def status_of(request: RequestRecord, ballot: Ballot) -> str:
    """How a stage is listed. Unless it is open or itself ended the request, it takes on its request's trouble."""
    if ballot.outcome not in (Outcome.APPROVED, Outcome.CANCELLED):
        return ballot.status
    if request.is_held:
        return "held"
    if request.outcome in (None, Outcome.APPROVED):
        return ballot.status
    return str(request.outcome)


def stage_view(request: RequestRecord, ballot: Ballot) -> Json:
    """One approval: a stage with its votes, and how its request stands."""
    return {
        "id": ballot.id_in(request),
        "requestId": request.id,
        "stage": int(ballot.name),
        "stageName": request.stages[int(ballot.name) - 1].name,
        "stages": len(request.stages),
        "action": request.action,
        "title": request.title,
        "arguments": request.arguments,
        "requester": {"id": request.requester.object_id, "name": request.requester.name},
        "approvers": ballot.voters,
        "need": ballot.need,
        "status": status_of(request, ballot),
        "stageStatus": ballot.status,
        "detail": ballot.reason.in_words() if ballot.reason else "",
        "openedAt": ballot.opened_at,
        "deadline": ballot.deadline,
        "closedAt": ballot.closed_at,
        "votes": [
            vote.model_dump(include={"approver", "name", "decision", "comment", "via", "at"}) for vote in ballot.votes
        ],
        "refusals": [refusal.model_dump(include={"person", "verdict", "via", "at"}) for refusal in ballot.refusals],
        "request": request_summary(request),
    }


def request_summary(request: RequestRecord) -> Json:
    """How a request stands."""
    return {"id": request.id, "status": "held" if request.is_held else request.status, "outcome": request.outcome}


def request_view(request: RequestRecord, reader: Principal) -> Json:
    """A request with its journal.

    Only the requester is shown what the app's code said or returned, which it may have got with their token.
    """
    view = request_summary(request) | {
        "action": request.action,
        "title": request.title,
        "arguments": request.arguments,
        "journal": [entry.describe() for entry in request.journal],
    }
    if request.is_from(reader):
        return view | {"detail": request.why, "result": request.result}
    return view | {"detail": request.why if request.is_held else ""}
