"""Reads and upgrades requests of format 1, which kept each ballot and each sign-in in a record of its own."""

from datetime import datetime, timedelta
from typing import ClassVar

from pydantic import Field

from agents_core.app.request import Outcome, Request
from agents_core.requests.approvals import index
from agents_core.requests.approvals.ballot import Ballot
from agents_core.requests.approvals.votes import Refusal, Vote
from agents_core.requests.mailbox import REQUESTER, OwedMessage, SentCard, chat_reader
from agents_core.requests.record import RequestRecord
from agents_core.requests.results import as_json
from agents_core.requests.sign_in.entry import LATE_CARDS, SignInEntry
from agents_core.requests.sign_in.waiter import Waiter
from agents_core.requests.timers import DELAY, Timer
from agents_core.requests.wording import Reason, because
from agents_core.schema.activity import ConversationReference
from agents_core.schema.principal import Principal
from agents_core.storage.base import digest, newest_first
from agents_core.storage.ledger import lock_key
from agents_core.storage.owner import Owner
from agents_core.storage.records import Mark, Part, Record, Records, WriteConflict
from agents_core.turns.hand_over import short_wait
from agents_core.turns.runtime import Runtime
from agents_core.turns.waits import nudge


class _Card(Part):
    reached: bool = True
    conversation_id: str = ""
    activity_id: str | None = None


class StoredBallot(Record):
    """One stage, with a copy of what its request asked for."""

    FORMAT: ClassVar[int] = 2
    """It is marked as format 2 while it is being moved, so that no older worker counts a vote in it."""
    PREFIX: ClassVar[str] = "ballot/"

    id: str
    stage: int
    title: str
    arguments_json: str
    requester: Principal
    reference: ConversationReference | None
    approvers: list[str]
    need: int
    opened_at: datetime
    deadline: datetime
    remind: timedelta | None = None
    escalate_to: list[str] = Field(default_factory=list)
    escalate_at: datetime | None = None
    chat: str = ""
    votes: list[Vote] = Field(default_factory=list)
    refusals: list[Refusal] = Field(default_factory=list)
    outcome: Outcome | None = None
    detail: str = ""
    closed_at: datetime | None = None
    escalated: bool = False
    reminders: int = 0
    cards: dict[str, _Card] = Field(default_factory=dict)
    reported_unreachable: list[str] = Field(default_factory=list)
    indexed: str = ""

    def owners(self) -> list[Owner]:
        return [Owner.of(self.requester, self.reference)]

    @property
    def chat_reader(self) -> str:
        if self.reference and self.chat == self.reference.conversation.id:
            return REQUESTER
        return chat_reader(self.chat) if self.chat else ""

    @property
    def open_keys(self) -> list[str]:
        """Each person had a list of their open ballots."""
        people = dict.fromkeys([index.EVERYONE, self.requester.object_id, *self.approvers, *self.escalate_to])
        name = f"{newest_first(self.opened_at)}/{self.id}"
        return [f"index/{digest(self.requester.tenant_id, person)}/open/{name}" for person in people]


class _Progress(Part):
    """The fields of a request that the journal has replaced."""

    detail: str = ""
    stage: int = 1
    sign_ins: int = 0
    waiting_on: str = ""
    not_before: datetime | None = None
    last_word: str | None = None
    announced: bool = False


async def upgrade(runtime: Runtime, request_id: str) -> tuple[RequestRecord, str] | None:
    """Stores a request in today's format. Raises `Busy` while an older worker is running it."""
    records = runtime.records
    async with runtime.leases.hold(lock_key(request_id), "upgrade", short_wait()):
        found = await records.read(RequestRecord, request_id)
        while found and found[0].format == 1:
            try:
                return await _upgrade(runtime, *found)
            except WriteConflict as conflict:
                found = conflict.current
        return found


async def _upgrade(runtime: Runtime, request: RequestRecord, etag: str) -> tuple[RequestRecord, str]:
    records = runtime.records
    waiter = _Progress.model_validate(request.model_extra).waiting_on
    ballots = [
        await records.update(StoredBallot, ballot.id, lambda latest: setattr(latest, "format", 2))
        for ballot in await _ballots(records, request)
    ]
    await _complete(records, request, ballots)
    if request.due_at():
        await records.create(request.unfinished_key, Mark())
    if waiter:
        await nudge(runtime.waits, waiter)  # its orchestration ends, and the request's own takes over
    for ballot in ballots:
        if ballot.indexed != "closed":
            await index.delete_keys(records, ballot.open_keys)
    etag = await records.write(request.id, request, etag)
    for ballot in ballots:
        await records.delete(StoredBallot, ballot.id)
    return request, etag


async def complete(records: Records, request: RequestRecord) -> None:
    """Fills in the journal of a request that was just read. It writes nothing."""
    await _complete(records, request, await _ballots(records, request))


async def _ballots(records: Records, request: Request) -> list[StoredBallot]:
    found = [await records.get(StoredBallot, f"{request.id}-{stage.position + 1}") for stage in request.stages]
    return [ballot for ballot in found if ballot]


async def _complete(records: Records, request: RequestRecord, ballots: list[StoredBallot]) -> None:
    old = _Progress.model_validate(request.model_extra)
    for name in _Progress.model_fields:
        (request.model_extra or {}).pop(name, None)
    request.format = Request.FORMAT
    for ballot in ballots:
        _add_ballot(request, ballot)
    if old.not_before:
        name = f"retry-{request.failures}" if request.failures else DELAY
        request.journal.append(Timer(name=name, opened_at=request.created_at, deadline=old.not_before))
    waiter = await records.get(Waiter, old.waiting_on) if old.waiting_on else None
    if waiter and waiter.ending is None:
        request.journal.append(_sign_in(request, old, waiter))
    if request.outcome:
        _add_ending(request, old)
    elif request.reference and request.status == "waiting" and request.open_entries:
        request.mailbox.give_card(REQUESTER)


def _add_ballot(request: RequestRecord, old: StoredBallot) -> None:
    if not request.requester.channel:  # the request was forgotten, and its audit trail kept
        request.title = old.title
        request.arguments_json = old.arguments_json
        request.requester = old.requester
        request.reference = old.reference
    same_fields = {name: getattr(old, name) for name in Ballot.model_fields.keys() & StoredBallot.model_fields.keys()}
    is_indexed = old.indexed == "closed"
    moved = {"chat": old.chat_reader, "indexed": "closed" if is_indexed else "", "reason": _quoted(old.detail)}
    ballot = Ballot.model_validate(same_fields | moved | {"name": str(old.stage)})
    request.journal.append(ballot)
    for name, card in old.cards.items():
        request.mailbox.cards[old.chat_reader if name == "@chat" else name] = SentCard(
            conversation_id=card.conversation_id,
            activity_id=card.activity_id,
            shows="format 1" if card.reached else "",
            unreachable=not card.reached,
            reported=name in old.reported_unreachable,
        )
    if ballot.outcome is None:
        for reader in [ballot.chat] if ballot.chat else ballot.undecided:
            if reader not in old.cards and not (ballot.chat and "@chat" in old.cards):
                request.mailbox.cards.pop(reader, None)
                request.mailbox.give_card(reader)
    if not is_indexed:  # its own orchestration is still running
        request.instance = f"-{old.stage}"


def _sign_in(request: RequestRecord, old: _Progress, waiter: Waiter) -> SignInEntry:
    is_late = bool(request.journal) or old.stage > 1
    entry = SignInEntry(
        name="sign-in-1",
        opened_at=request.created_at,
        deadline=waiter.expires,
        sign_in=waiter.name,
        waiter=old.waiting_on,
        is_late=is_late,
        cards_left=max(LATE_CARDS - old.sign_ins + 1, 1) if is_late else 1,
    )
    if waiter.prompted:
        entry.ask_at = None
    return entry


def _add_ending(request: RequestRecord, old: _Progress) -> None:
    last = request.journal[-1] if request.journal else None
    request.ended_at = (last.closed_at if last else None) or request.created_at
    for entry in request.open_entries:
        passed = request.outcome is Outcome.APPROVED
        entry.close(Outcome.APPROVED if passed else Outcome.CANCELLED, request.ended_at)
    if request.outcome is not Outcome.APPROVED:
        request.reason = _quoted(old.detail)
    elif old.detail:
        request.result_json = as_json(old.detail)
    if old.last_word is not None:
        request.closing_messages = [OwedMessage(activity_json=old.last_word)] if old.last_word else []
    request.reported = old.announced
    if old.announced and not request.instance:
        for reader, card in request.mailbox.cards.items():
            card.shows = card.shows and request.progress(reader)


def _quoted(detail: str) -> Reason | None:
    return because("quoted", text=detail) if detail else None
