"""Confirmations as format 1 stored them: in their conversation's ledger, with no request until they were answered."""

from pydantic import Field

from agents_core.app.context import Context, TurnContext, execution_of
from agents_core.app.request import Request
from agents_core.requests.clicks import answer_in_turn
from agents_core.requests.mailbox import REQUESTER, SentCard
from agents_core.requests.questions.question import CONFIRM, DECLINE, confirmation
from agents_core.requests.record import RequestRecord
from agents_core.schema.base import dig, dig_text
from agents_core.storage.records import Versioned
from agents_core.turns.outbox import launch
from agents_core.turns.runtime import runtime_of

STORED_CONFIRMATIONS = "confirmations"


class _Stored(Versioned):
    waiting: dict[str, RequestRecord] = Field(default_factory=dict)
    cards: dict[str, str] = Field(default_factory=dict)


async def move_stored_confirmations(context: Context) -> list[str]:
    """Makes a request of each that is waiting in the context's open conversation. Returns their ids."""
    text = execution_of(context).kit_state.pop(STORED_CONFIRMATIONS, None)
    if text is None:
        return []
    stored = _Stored.parse(STORED_CONFIRMATIONS, text.encode())
    jobs = []
    for request_id, old in stored.waiting.items():
        request = RequestRecord(**{name: getattr(old, name) for name in Request.model_fields if name != "format"})
        request.add(confirmation(request), with_card=False)
        if request_id in stored.cards:
            card = SentCard(activity_id=stored.cards[request_id], shows=request.progress(REQUESTER))
            request.mailbox.cards[REQUESTER] = card
        jobs.append(request.as_job())
    await launch(runtime_of(context), jobs)
    return list(stored.waiting)


async def answer_stored_card(context: TurnContext) -> None:
    """A click on one of their cards."""
    value = context.activity.value
    await move_stored_confirmations(context)
    verb = CONFIRM if dig(value, "confirmed") is True else DECLINE
    await answer_in_turn(context, verb, {"entry": f"{dig_text(value, 'agentsKitConfirmation')}-{CONFIRM}"})
