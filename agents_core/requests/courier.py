"""Delivers what a request's mailbox holds, paced under Teams' limits.

What fails stays in the mailbox, to be tried again. A duplicate is better than a loss: a second card cannot vote twice.
"""

import asyncio
import itertools
import logging
from datetime import datetime, timedelta

from agents_core import clock
from agents_core.channels.retries import NEVER, may_pass, pause_after, retrying
from agents_core.errors import ChannelError, Unreachable, explained
from agents_core.requests.cards import card_activity
from agents_core.requests.mailbox import REQUESTER, OwedMessage, Retry, SentCard, chat_of
from agents_core.requests.notices import as_activity
from agents_core.requests.record import RequestRecord
from agents_core.requests.run import Run
from agents_core.requests.wording import because
from agents_core.schema.activity import ConversationReference

GIVE_UP_AFTER = timedelta(days=7)
REPORT_AFTER = timedelta(minutes=15)
_READERS_AT_ONCE = 50
_PASS_SECONDS = 10

logger = logging.getLogger(__name__)


class Courier:
    """One pass over everything that is due. A long one stops early, and leaves the rest due."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._runtime = run.runtime

    async def deliver(self) -> None:
        await self._run.save()
        untidy = [entry for entry in self._run.request.journal if entry.needs_tidying]
        done = await asyncio.gather(self._serve_all(), *(one.tidy(self._run) for one in untidy), return_exceptions=True)
        for result in done:
            if isinstance(result, BaseException):
                raise result

    async def _serve_all(self) -> None:
        request = self._run.request
        deadline = clock.monotonic() + _PASS_SECONDS
        with_card_due = [reader for reader in request.mailbox.cards if _has_come(request.card_due_at(reader))]
        readers = dict.fromkeys([*request.mailbox.next_messages(), *with_card_due])
        for number, batch in enumerate(itertools.batched(readers, _READERS_AT_ONCE, strict=False)):
            if number:
                await self._run.save()
                if clock.monotonic() > deadline:
                    return
            with retrying(NEVER):
                await asyncio.gather(*map(self._serve, batch))
        self._run.change(_report_missed_cards)

    async def _serve(self, reader: str) -> None:
        """A new card comes before the messages that point to it. A rewrite notifies nobody, so it comes last."""
        card = self._run.mailbox.cards.get(reader)
        if card and not card.shows and _has_come(self._run.request.card_due_at(reader)):
            await self._write_card(reader)
        for name, message in list(self._run.mailbox.messages.items()):
            if message.reader == reader and not await self._send_message(name, message):
                break
        if card and card.shows and _has_come(self._run.request.card_due_at(reader)):
            await self._write_card(reader)

    async def _place(self, reader: str, conversation_id: str) -> ConversationReference:
        request = self._run.request
        home = request.reference
        if home and reader == REQUESTER:
            return home
        on_teams = home if home and home.channel == "msteams" else None
        teams = on_teams or self._runtime.teams_reference(request.requester.tenant_id)
        if conversation_id:
            return teams.elsewhere(conversation_id)
        await self._runtime.pacer.wait(teams.elsewhere(""), "create")
        return teams.elsewhere((await self._runtime.connector(teams).direct_chat(reader)).conversation.id)

    async def _write_card(self, reader: str) -> None:
        card = self._run.mailbox.cards[reader].model_copy()
        try:
            place = await self._place(reader, card.conversation_id)
            card.conversation_id = place.conversation.id
            await self._runtime.pacer.wait(place, "update" if card.activity_id else "send")
            request = self._run.request
            shows = request.progress(reader)
            if card.activity_id:
                await self._runtime.channel(place).update(card.activity_id, card_activity(request, reader))
            else:
                card.activity_id = await self._runtime.channel(place).send(card_activity(request, reader))
        except ChannelError as error:
            logger.warning("The card of %s for %s was not written. %s", self._run.request.id, reader, error)
            self._note_failure(reader, card, error)
        else:
            card.shows = shows
            card.retry = None
        self._run.change(lambda latest: latest.mailbox.cards.update({reader: card.model_copy()}))

    def _note_failure(self, reader: str, card: SentCard, error: ChannelError) -> None:
        is_deleted = bool(card.activity_id) and error.reason == "ActivityNotFoundInConversation"
        card.retry = None if is_deleted else _next_retry(card.retry, error)
        if card.retry:
            return
        request = self._run.request
        if not card.activity_id:
            card.unreachable = True
        elif any(entry.card_part(request, reader).buttons for entry in request.open_entries):
            card.shows = ""  # they have something to answer, so they get a new card
        card.activity_id = None  # the old one stays as it is, and a click on it is told the truth

    async def _send_message(self, name: str, message: OwedMessage) -> bool:
        """False if it is still owed, so that the reader's later ones must wait."""
        if message.retry and not _has_come(message.retry.at):
            return False
        card = self._run.mailbox.cards.get(message.reader)
        retry = None
        is_refused = False
        try:
            place = await self._place(message.reader, card.conversation_id if card else "")
            await self._runtime.pacer.wait(place, "send")
            await self._runtime.channel(place).send(as_activity(self._run.request, message, place))
        except ChannelError as error:
            retry = _next_retry(message.retry, error)
            is_refused = not may_pass(error)
            self._log_failure(error, will_retry=retry is not None)

        def note(request: RequestRecord) -> None:
            if is_refused and message.activity_json:
                request.mailbox.messages[name] = OwedMessage(notice=because("result_refused"))
            elif retry is None:
                request.mailbox.messages.pop(name, None)
            elif name in request.mailbox.messages:
                request.mailbox.messages[name].retry = retry

        self._run.change(note)
        return name not in self._run.mailbox.messages

    def _log_failure(self, error: ChannelError, *, will_retry: bool) -> None:
        request_id = self._run.request.id
        if will_retry or isinstance(error, Unreachable):
            logger.warning("A message about %s was not delivered. %s", request_id, error)
        else:
            logger.error(explained("AK402", f"A message about {request_id} could never be sent. {error.message}"))


def _has_come(time: datetime | None) -> bool:
    return time is not None and time <= clock.now()


def _next_retry(earlier: Retry | None, error: ChannelError) -> Retry | None:
    """None if it is not worth another try."""
    now = clock.now()
    since = earlier.since if earlier else now
    if isinstance(error, Unreachable) or not may_pass(error) or now - since > GIVE_UP_AFTER:
        return None
    failures = earlier.failures + 1 if earlier else 1
    return Retry(failures=failures, since=since, at=now + timedelta(seconds=pause_after(failures, error)))


def _report_missed_cards(request: RequestRecord) -> None:
    """Owes the requester the names of those who have no card."""
    missed: dict[str, list[str]] = {"unreachable": [], "not_yet_reached": []}
    for reader, card in request.mailbox.cards.items():
        is_overdue = card.retry is not None and _has_come(card.retry.since + REPORT_AFTER)
        if reader != REQUESTER and not card.shows and not card.reported and (card.unreachable or is_overdue):
            card.reported = True
            name = "the approvers' chat" if chat_of(reader) else reader
            missed["unreachable" if card.unreachable else "not_yet_reached"].append(name)
    for code, people in missed.items():
        if people and request.reference:
            notice = because(code, people=", ".join(people))
            request.mailbox.owe(f"{code} {people[0]}", OwedMessage(notice=notice))
