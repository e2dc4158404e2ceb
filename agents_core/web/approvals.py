"""`/api/approvals`: list, read, decide and cancel, as the person in an Entra token."""

import asyncio
import base64
import codecs
import secrets
from datetime import UTC, datetime, timedelta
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
from agents_core.storage.base import Storage, digest
from agents_core.turns.runtime import Runtime, runtime_of
from agents_core.web.approval_views import request_summary, request_view, stage_view, status_of

_MAX_READS = 500
"""About how many approvals one call looks at."""
_MIN_READS_A_ROUND = 10
"""What a round of reads counts for at least, so that a small `limit` cannot make hundreds of them in a row."""
_OPEN_KEYS_A_PAGE = 5000
_INDEX_PRECISION = timedelta(milliseconds=1)
_VERDICT_STATUS: dict[str, int] = {Verdict.COUNTED: 200, Verdict.ALREADY_VOTED: 409, Verdict.CLOSED: 409}
_PRIVATE = {"Cache-Control": "no-store"}
_Typed = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)

type _Stage = tuple[RequestRecord, Ballot]


def _moment(text: str) -> datetime:
    """An ISO date or time. To pydantic's own parser, "2027" would be a count of seconds."""
    try:
        time = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("write it as 2027-01-31 or 2027-01-31T09:00Z, and a + as %2B") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class _Filter(BaseModel):
    """The query of a list."""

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
            and (self.since is None or ballot.opened_at >= self.since)
            and (self.until is None or ballot.opened_at < self.until)
        )

    def wants_nothing_after(self, ballot: Ballot) -> bool:
        """Whether all that follow this one in a list are too old."""
        return self.since is not None and ballot.opened_at + _INDEX_PRECISION < self.since


class _Choice(BaseModel):
    """The body of a vote."""

    model_config = ConfigDict(extra="forbid")

    decision: Annotated[Decision, _Typed]
    comment: str | None = None


async def approvals(services: Services, request: HttpRequest) -> HttpResponse:
    """Answers one call, whichever operation it is."""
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
    """`name` is the id of a request, or of one of its stages."""
    if "-" in name:
        request, _ = await _visible_stage(runtime, person, name)
    else:
        request = await _visible_request(runtime, person, name)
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


async def _visible_stage(runtime: Runtime, person: Principal, ballot_id: str) -> _Stage:
    request = await _visible_request(runtime, person, ballot_id.partition("-")[0])
    ballot = _ballot_in(request, ballot_id)
    if not _may_see(runtime, person, request, ballot):
        raise no_such_request()
    return request, ballot


def _may_see(runtime: Runtime, person: Principal, request: RequestRecord, ballot: Ballot) -> bool:
    return _is_auditor(runtime, person) or request.is_from(person) or person.object_id in ballot.voters


def _ballot_in(request: RequestRecord, ballot_id: str) -> Ballot:
    ballot = request.entry(ballot_id.partition("-")[2])
    if not isinstance(ballot, Ballot):
        raise no_such_request()
    return ballot


class _AllBallots:
    """A walk through the ballots of one person, or of everyone, newest first."""

    def __init__(self, storage: Storage, prefix: str, place: str) -> None:
        self._storage = storage
        self._prefix = prefix
        self.place = place
        """Where the walk goes on: the store's own cursor. It is empty at the start and at the end."""

    async def take(self, count: int) -> list[str]:
        """The ids of up to `count` more ballots."""
        page = await self._storage.list(self._prefix, self.place or None, count)
        self.place = page.cursor or ""
        return [index.ballot_id_in(key) for key in page.keys]


class _OpenBallots:
    """A walk through the open ballots that may concern one person, newest first.

    Its place is neither a key nor the store's cursor. The whole tenant shares the list, so those could show who has a
    part in somebody else's request. A ballot's key also changes when it is escalated, and its position must not.
    """

    def __init__(self, storage: Storage, prefix: str, place: str, person: str) -> None:
        self._storage = storage
        self._prefix = prefix
        self._person = person
        self._ahead: list[tuple[str, str]] | None = None
        self.place = place
        """The position of the last ballot that was taken. It is empty at the start and at the end."""

    async def take(self, count: int) -> list[str]:
        """The ids of up to `count` more ballots."""
        if self._ahead is None:
            self._ahead = await self._read_ahead()
        taken = self._ahead[:count]
        del self._ahead[:count]
        self.place = taken[-1][0] if self._ahead else ""
        return [ballot_id for _, ballot_id in taken]

    async def _read_ahead(self) -> list[tuple[str, str]]:
        """The position and id of each ballot after `place`, in order."""
        ahead = {}
        cursor = None
        while True:
            page = await self._storage.list(self._prefix, cursor, _OPEN_KEYS_A_PAGE)
            for key in page.keys:
                ballot_id = index.ballot_id_in(key)
                opened = key.removeprefix(self._prefix).partition("/")[0]
                position = f"{opened}/{digest(ballot_id)}"
                if position > self.place and index.may_concern(key, self._person):
                    ahead[position] = ballot_id
            cursor = page.cursor
            if not cursor:
                return sorted(ahead.items())


async def _list(runtime: Runtime, person: Principal, wanted: _Filter) -> Json:
    """One page of approvals. It can be short, or empty, and still have a next."""
    whose = _whose_list(runtime, person, wanted)
    only_open = wanted.status == "open"
    prefix = index.index_prefix(person.tenant_id, whose, only_open=only_open)
    place = _place_in(wanted.cursor, prefix)
    storage = runtime.records.storage
    ballots = _OpenBallots(storage, prefix, place, whose) if only_open else _AllBallots(storage, prefix, place)

    items: list[Json] = []
    reads = 0
    while len(items) < wanted.limit and reads < _MAX_READS:
        ballot_ids = await ballots.take(wanted.limit - len(items))
        reads += max(len(ballot_ids), _MIN_READS_A_ROUND)
        stages = await _read_stages(runtime, ballot_ids)
        for request, ballot in stages:
            if wanted.accepts(request, ballot) and _may_see(runtime, person, request, ballot):
                items.append(stage_view(request, ballot))
        if not ballots.place or any(wanted.wants_nothing_after(ballot) for _, ballot in stages):
            return {"items": items, "next": None}
    return {"items": items, "next": _as_cursor(ballots.place, prefix)}


def _whose_list(runtime: Runtime, person: Principal, wanted: _Filter) -> str:
    """The shortest list that has all that they may see and have asked for."""
    if _is_auditor(runtime, person):
        return wanted.requester or wanted.approver or index.EVERYONE
    return person.object_id


async def _read_stages(runtime: Runtime, ballot_ids: list[str]) -> list[_Stage]:
    """Those that are still stored, in the same order."""
    found = await asyncio.gather(*(_read_stage(runtime, ballot_id) for ballot_id in ballot_ids))
    return [stage for stage in found if stage]


async def _read_stage(runtime: Runtime, ballot_id: str) -> _Stage | None:
    request_id, _, name = ballot_id.partition("-")
    request = await read_request(runtime.records, request_id)
    if request is None:
        return None
    ballot = request.entry(name)
    return (request, ballot) if isinstance(ballot, Ballot) else None


def _as_cursor(place: str, prefix: str) -> str:
    return base64.urlsafe_b64encode(f"{prefix}{place}".encode()).decode()


def _place_in(cursor: str | None, prefix: str) -> str:
    """The place that a cursor names. It must be from the list with this prefix."""
    if not cursor:
        return ""
    try:
        text = base64.urlsafe_b64decode(cursor).decode()
    except ValueError:
        text = ""
    if not text.startswith(prefix) or not (text.isascii() and text.isprintable()):
        raise Refused("AK504", "The cursor is not one that this list gave out.", 400)
    return text.removeprefix(prefix)
