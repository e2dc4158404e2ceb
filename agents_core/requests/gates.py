"""The order of an action's gates: sign-in, each stage, the delay, and sign-in again. Each becomes a journal entry."""

from typing import Any

from agents_core import clock
from agents_core.app.action import Action
from agents_core.app.request import Outcome
from agents_core.errors import ChannelError
from agents_core.requests.app_code import Failed, Held, call_rule, reason_for
from agents_core.requests.approvals.ballot import Ballot
from agents_core.requests.approvals.matching import Match
from agents_core.requests.approvals.stages import open_next_stage
from agents_core.requests.journal import Entry
from agents_core.requests.run import Run
from agents_core.requests.sign_in.entry import SignInEntry, new_sign_in
from agents_core.requests.timers import DELAY, Timer
from agents_core.requests.wording import because

_MAX_SIGN_INS = 20


async def open_next_gate(run: Run, action: Action[..., Any], match: Match) -> bool:
    """Adds the next entry that the request has to wait for. False if there is none, so that the body may run."""
    has_waited = any(isinstance(entry, Ballot | Timer) for entry in run.request.journal)
    if not has_waited and await _open_sign_in(run, action, is_late=False):
        return True  # nobody is asked to approve what its requester will not sign in for
    if await open_next_stage(run, action, match) or await _open_delay(run, action):
        return True
    return has_waited and await _open_sign_in(run, action, is_late=True)


async def _open_delay(run: Run, action: Action[..., Any]) -> bool:
    """The delay follows the last stage, so a stage that a deploy adds starts it again."""
    waits = [entry for entry in run.request.journal if _is_delay(entry) or (isinstance(entry, Ballot) and entry.votes)]
    if not action.after or (waits and _is_delay(waits[-1])) or run.request.status != "waiting":
        return False
    earlier = sum(map(_is_delay, waits))
    delay = await call_rule(run, action, action.after) if callable(action.after) else action.after
    now = clock.now()
    try:
        timer = Timer(name=f"{DELAY}-{earlier + 1}" if earlier else DELAY, opened_at=now, deadline=now + delay)
    except (TypeError, OverflowError) as error:
        raise Failed(reason_for(run.request, error)) from None
    run.change(lambda request: request.add(timer))
    return True


def _is_delay(entry: Entry) -> bool:
    return entry.name.startswith(DELAY)


def pass_needless_sign_ins(run: Run, action: Action[..., Any]) -> None:
    """Closes any wait for a connection that the action no longer uses."""
    now = clock.now()
    for entry in run.request.open_entries:
        if isinstance(entry, SignInEntry) and entry.sign_in != action.sign_in:
            run.update(entry, lambda latest: latest.close(Outcome.APPROVED, now))


async def _open_sign_in(run: Run, action: Action[..., Any], *, is_late: bool) -> bool:
    request = run.request
    if not action.sign_in:
        return False
    try:
        if await run.runtime.user_tokens(request.requester, action.sign_in).get():
            return False
    except ChannelError as error:
        if error.retryable or is_late:  # no trouble with the token service may undo an approval
            raise Held(because("outage", cause=error.message)) from None
        raise Failed(reason_for(request, error)) from None
    earlier = sum(isinstance(entry, SignInEntry) for entry in request.journal)
    if earlier >= _MAX_SIGN_INS:
        raise Failed(because("not_signed_in"))
    entry = new_sign_in(request, action.sign_in, earlier + 1, is_late=is_late)
    run.change(lambda latest: latest.add(entry))
    return True
