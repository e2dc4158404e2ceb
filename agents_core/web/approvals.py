"""`/api/approvals`: list, read, decide and cancel, as the person in an Entra token."""

import asyncio
import base64
import codecs
import secrets
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from agents_core import clock
from agents_core.app.request import Outcome
from agents_core.auth.admission import admit_user
from agents_core.endpoint import HttpRequest, HttpResponse, json_response
from agents_core.errors import Refused, describe
from agents_core.requests.answers import answer_entry, cancel_request
from agents_core.requests.approvals import index
from agents_core.requests.approvals.ballot import Ballot
from agents_core.requests.approvals.votes import Decision, Verdict
from agents_core.requests.journal import Answer
from agents_core.requests.record import RequestRecord
from agents_core.requests.store import no_such_request, read_request
from agents_core.schema.base import Json
from agents_core.schema.principal import Principal
from agents_core.services import Services
from agents_core.turns.runtime import Runtime, runtime_of
from agents_core.web.approval_views import request_summary, request_view, stage_view, status_of

_MAX_SCANNED = 500
_OPEN_KEYS_A_PAGE = 1000
_VERDICT_STATUS: dict[str, int] = {Verdict.COUNTED: 200, Verdict.ALREADY_VOTED: 409, Verdict.CLOSED: 409}
_PRIVATE = {"Cache-Control": "no-store"}
_Typed = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _moment(text: str) -> datetime:
    """Not pydantic's own parser, to which "2027" is a count of seconds."""
    try:
        time = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("write it as 2027-01-31 or 2027-01-31T09:00Z, and a + as %2B") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class _Filter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    status: Annotated[Literal["open", "held", "retired"] | Outcome | None, _Typed] = None
    action: str | None = None
    requester: Annotated[str | None, _Typed] = None
    approver: Annotated[str | None, _Typed] = None
    since: Annotated[datetime | None, BeforeValidator(_moment)] = None
    until: Annotated[datetime | None, BeforeValidator(_moment)] = None
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, max_length=2000)

    def accepts(self, request: RequestRecord, ballot: Ballot) -> bool:
        is_held = self.status == "held" and request.is_held
        return (
            (is_held or self.status in (None, status_of(request, ballot)))
            and self.action in (None, request.action)
            and self.requester in (None, request.requester.object_id)
            and self.approver in (None, *ballot.voters)
            and not self.is_past(ballot)
            and (self.until is None or ballot.opened_at < self.until)
        )

    def is_past(self, ballot: Ballot) -> bool:
        return self.since is not None and ballot.opened_at < self.since


class _Choice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: Annotated[Decision, _Typed]
    comment: str | None = None


async def approvals(services: Services, request: HttpRequest) -> HttpResponse:
    runtime = runtime_of(services)
    person = await admit_user(runtime.settings, runtime.verifier, request.headers.get("authorization", ""), "api")
    try:
        status, body = await _route(runtime, person, request)
    except ValidationError as error:
        raise Refused("AK504", f"The request is not valid. {describe(error)}.", 400) from None
    return json_response(status, body, _PRIVATE)


async def _route(runtime: Runtime, person: Principal, request: HttpRequest) -> tuple[int, Json]:
    match request.method, [part for part in request.path.lower().split("/") if part]:
        case "GET", []:
            given = {name.lower(): value.strip() for name, value in request.query.items() if value.strip()}
            return 200, await _list(runtime, person, _Filter.model_validate(given))
        case "GET", [name] if "-" not in name:
            return 200, {"request": request_view(await _visible_request(runtime, person, name), person)}
        case "GET", [name]:
            return 200, stage_view(*await _visible_stage(runtime, person, name))
        case "POST", [name, "decision"]:
            choice = _Choice.model_validate_json(request.body.removeprefix(codecs.BOM_UTF8))
            return await _decide(runtime, person, name, choice)
        case "POST", [name, "cancel"]:
            return 200, await _cancel(runtime, person, name)
    raise Refused("AK504", "There is no such operation.", 404)


async def _decide(runtime: Runtime, person: Principal, ballot_id: str, choice: _Choice) -> tuple[int, Json]:
    await _visible_stage(runtime, person, ballot_id)
    answer = Answer(
        person=person,
        verb=choice.decision,
        text=(choice.comment or "").strip(),
        via="api",
        at=clock.now(),
        attempt=secrets.token_hex(8),
    )
    request, told = await answer_entry(runtime, ballot_id, answer)
    view = stage_view(request, _ballot_in(request, ballot_id))
    return _VERDICT_STATUS.get(told.code, 403), {"verdict": told.code, "approval": view}


async def _cancel(runtime: Runtime, person: Principal, name: str) -> Json:
    request = await _visible_request(runtime, person, name.partition("-")[0])
    request, is_cancelled = await cancel_request(runtime, request.id, person)
    if not is_cancelled:
        raise Refused("AK505", "It is too late to cancel this request.", 409)
    return {"request": request_summary(request)}


def _is_auditor(runtime: Runtime, person: Principal) -> bool:
    return runtime.settings.auditor_role in person.roles


async def _visible_request(runtime: Runtime, person: Principal, request_id: str) -> RequestRecord:
    """What a person may not see is, for them, not there."""
    request = await read_request(runtime.records, request_id)
    if request is None or request.requester.tenant_id != person.tenant_id:
        raise no_such_request()
    if not (_is_auditor(runtime, person) or request.concerns(person)):
        raise no_such_request()
    return request


async def _visible_stage(runtime: Runtime, person: Principal, ballot_id: str) -> tuple[RequestRecord, Ballot]:
    request = await _visible_request(runtime, person, ballot_id.partition("-")[0])
    ballot = _ballot_in(request, ballot_id)
    if not _may_see(runtime, person, request, ballot):
        raise no_such_request()
    return request, ballot


def _may_see(runtime: Runtime, person: Principal, request: RequestRecord, ballot: Ballot) -> bool:
    return _is_auditor(runtime, person) or request.is_from(person) or ballot.concerns(person.object_id)


def _ballot_in(request: RequestRecord, ballot_id: str) -> Ballot:
    ballot = request.entry(ballot_id.partition("-")[2])
    if not isinstance(ballot, Ballot):
        raise no_such_request()
    return ballot


async def _list(runtime: Runtime, person: Principal, wanted: _Filter) -> Json:
    """A page can be short, or empty, and still have a next."""
    is_auditor = _is_auditor(runtime, person)
    whose = (wanted.requester or wanted.approver or index.EVERYONE) if is_auditor else person.object_id
    only_open = wanted.status == "open"
    prefix = index.index_prefix(person.tenant_id, whose, only_open=only_open)
    cursor, skip_to = _unwrap(wanted.cursor, prefix)
    items: dict[str, Json] = {}
    scanned = 0
    while True:
        page_size = _OPEN_KEYS_A_PAGE if only_open else wanted.limit - len(items)
        page, next_cursor = await runtime.records.storage.list(prefix, cursor, page_size)
        keys = [key for key in page if key > skip_to and (not only_open or index.may_concern(key, whose))]
        taken = keys[: wanted.limit - len(items)]
        stages = await _read_stages(runtime, taken)
        for request, ballot in stages:
            if wanted.accepts(request, ballot) and _may_see(runtime, person, request, ballot):
                items[ballot.id_in(request)] = stage_view(request, ballot)
        scanned += max(len(taken), 10)
        if taken != keys:
            skip_to = taken[-1]
        elif not next_cursor:
            return {"items": list(items.values()), "next": None}
        else:
            cursor = next_cursor
        if stages and wanted.is_past(stages[-1][1]):
            return {"items": list(items.values()), "next": None}
        if len(items) == wanted.limit or scanned >= _MAX_SCANNED:
            return {"items": list(items.values()), "next": _wrap(prefix, cursor, skip_to)}


async def _read_stages(runtime: Runtime, keys: list[str]) -> list[tuple[RequestRecord, Ballot]]:
    ballot_ids = [index.ballot_id_in(key) for key in keys]
    requests = await asyncio.gather(*(read_request(runtime.records, one.partition("-")[0]) for one in ballot_ids))
    stages = []
    for ballot_id, request in zip(ballot_ids, requests, strict=True):
        ballot = request.entry(ballot_id.partition("-")[2]) if request else None
        if request and isinstance(ballot, Ballot):
            stages.append((request, ballot))
    return stages


def _wrap(prefix: str, cursor: str | None, skip_to: str) -> str:
    """A place in a list: the store's cursor, and the last key that was taken from the page after it."""
    return base64.urlsafe_b64encode(f"{prefix}{skip_to.removeprefix(prefix)} {cursor or ''}".encode()).decode()


def _unwrap(wrapped: str | None, prefix: str) -> tuple[str | None, str]:
    if not wrapped:
        return None, ""
    try:
        text = base64.urlsafe_b64decode(wrapped).decode()
    except ValueError:
        text = ""
    if not text.startswith(prefix) or not (text.isascii() and text.isprintable()):
        raise Refused("AK504", "The cursor is not one that this list gave out.", 400)
    skip_to, _, cursor = text.partition(" ")
    return cursor or None, skip_to
