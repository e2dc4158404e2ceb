"""Requests that go on only when the person they are for says yes."""

import secrets
from typing import Any

from agents_core.app.action import Action
from agents_core.app.application import AgentApplication
from agents_core.app.context import Context, execution_of
from agents_core.app.request import Request
from agents_core.errors import Declined
from agents_core.requests.cards import card_activity
from agents_core.requests.mailbox import REQUESTER, SentCard
from agents_core.requests.questions.format_1 import move_stored_confirmations
from agents_core.requests.questions.question import CONFIRM, confirmation
from agents_core.requests.record import RequestRecord
from agents_core.requests.store import read_request
from agents_core.turns.runtime import runtime_of

MAX_WAITING = 5
_ASKED_HERE = "questions"


class Confirmations:
    """Asks users to agree to an action's arguments before it goes to its gates."""

    def __init__(self, agent: AgentApplication) -> None:
        self.agent = agent

    async def ask[**P](self, context: Context, action: Action[P, Any], /, *args: P.args, **kwargs: P.kwargs) -> Request:
        """As `context.start`, once this user has seen the arguments and agreed. It needs a route with state."""
        request = action.new_request(execution_of(context), action.arguments.by_name(args, kwargs))
        return await start_with_confirmation(context, request)


async def start_with_confirmation(context: Context, request: Request) -> Request:
    execution = execution_of(context)
    _ = context.state.conversation  # raises where the count below would not be saved
    waiting = await _still_waiting(context)
    if len(waiting) >= MAX_WAITING:
        raise Declined("AK720", f"{MAX_WAITING} requests are waiting to be confirmed. Answer those first.")
    # A turn that is run again may ask for something else, and the first run's card must not confirm that.
    request = request.model_copy(update={"id": secrets.token_hex(16), "instance": ""})
    record = RequestRecord.model_validate(dict(request))
    has_own_prompt = context.reference.service_url.startswith("kit:")
    record.add(confirmation(record), with_card=not has_own_prompt)
    if not has_own_prompt:
        # Sent by the turn itself, since some clients hear only what comes in its response.
        card_id = await context.send_activity(card_activity(record, REQUESTER))
        can_rewrite = execution.sender.is_on_connector
        record.mailbox.cards[REQUESTER] = SentCard(
            activity_id=card_id if can_rewrite else None, shows=record.progress(REQUESTER)
        )
    execution.start(record)
    execution.kit_state[_ASKED_HERE] = " ".join([*waiting, request.id])
    return request


async def _still_waiting(context: Context) -> list[str]:
    """The ids of this conversation's open questions. They are looked up only when they may be at the limit."""
    execution = execution_of(context)
    asked = execution.kit_state.get(_ASKED_HERE, "").split() + await move_stored_confirmations(context)
    if len(asked) < MAX_WAITING:
        return asked
    waiting = []
    for request_id in asked:
        request = await read_request(runtime_of(context).records, request_id)
        question = request.entry(CONFIRM) if request else None
        is_unstored = any(job.id == request_id for job in execution.outbox + execution.unstarted)
        if is_unstored or (question and question.outcome is None):
            waiting.append(request_id)
    return waiting
