"""An agent with every kind of route, whose own code cannot fail, and a well-formed activity for each route."""

import json
from decimal import Decimal

from pydantic import BaseModel

from agents_core import teams
from agents_core.agui import client_data, share_state
from agents_core.app.kinds import Kind
from agents_core.messages.transcripts import TranscriptLoggerMiddleware
from agents_core.proactive import keep_references
from support.programs import ROOT
from support.shop import shop

_ACCOUNT = {"id": "29:ana", "name": "Ana", "aadObjectId": "a"}
_CARD = {"contentType": "application/vnd.microsoft.card.adaptive", "content": {"type": "AdaptiveCard"}}
_QUERY = {"commandId": "c", "parameters": [{"name": "q", "value": "v"}], "queryOptions": {"skip": 0, "count": 5}}
_ACTION = {"commandId": "c", "data": {"a": 1}, "botActivityPreview": [{"type": "message", "attachments": [_CARD]}]}
_UPLOAD = {"name": "a.txt", "uploadUrl": "https://a.invalid/", "contentUrl": "https://a.invalid/", "uniqueId": "u"}
_FEEDBACK = {"reaction": "like", "feedback": '{"feedbackText": "Good"}'}
_SIGNED = {"state": "123456", "authentication": {"id": "1", "connectionName": "graph", "token": "made-up"}}
_INVOKES = [
    *((f"composeExtension/{name}", _QUERY) for name in ("query", "querySettingUrl", "setting", "selectItem")),
    *((f"composeExtension/{name}", _ACTION) for name in ("fetchTask", "submitAction", "onCardButtonClicked")),
    *((f"composeExtension/{name}", {"url": "https://a.invalid/"}) for name in ("queryLink", "anonymousQueryLink")),
    *(("composeExtension/submitAction", _ACTION | {"botMessagePreviewAction": one}) for one in ("edit", "send")),
    *((name, {"data": {"verb": "v"}}) for name in ("task/fetch", "task/submit", "config/fetch", "config/submit")),
    *(("fileConsent/invoke", {"action": one, "context": {}, "uploadInfo": _UPLOAD}) for one in ("accept", "decline")),
    ("composeExtension/query", _QUERY | _SIGNED | {"commandId": "private"}),
    ("message/submitAction", {"actionName": "feedback", "actionValue": _FEEDBACK}),
    ("message/fetchTask", {"data": {"actionName": "feedback", "actionValue": _FEEDBACK}}),
    ("actionableMessage/executeAction", {"a": 1}),
    ("application/search", {"queryText": "a", "dataset": "d", "queryOptions": {"skip": 0, "top": 5}}),
    ("handoff/action", {"continuation": "c"}),
    ("adaptiveCard/action", {"action": {"type": "Action.Execute", "verb": "form", "data": {"amount": "1", "n": ""}}}),
    ("adaptiveCard/action", {"action": {"type": "Action.Execute", "verb": "private"}} | _SIGNED),
    ("signin/verifyState", {"state": "123456"}),
    ("signin/tokenExchange", _SIGNED["authentication"]),
    ("signin/failure", {"code": "c", "message": "m"}),
]
_EVENTS = [
    ("tokens/response", _SIGNED["authentication"]),
    ("application/vnd.microsoft.readReceipt", {"lastReadMessageId": "1"}),
    ("application/vnd.microsoft.meetingEnd", {"Id": "m", "Title": "t", "EndTime": "2027-01-01T00:00:00Z"}),
    ("application/vnd.microsoft.meetingParticipantJoin", {"members": [{"user": _ACCOUNT, "meeting": {"role": "r"}}]}),
]
FIELDS = [
    *({"type": "invoke", "name": name, "value": value} for name, value in _INVOKES),
    *({"type": "event", "name": name, "value": value} for name, value in _EVENTS),
    *({"text": text} for text in ("hello", "refund 120", "me", "123456", "slow", "files")),
    *({"text": "hello", "deliveryMode": mode} for mode in ("expectReplies", "stream")),
    *(
        {"text": text, "attachments": [{"contentType": "image/*", "contentUrl": "data:image/png;base64,AAAA"}]}
        for text in ("files", "look")
    ),
    {"value": {"verb": "form", "amount": "1", "n": "2"}},
    {"type": "endOfConversation", "code": "userCancelled"},
    {"type": "conversationUpdate", "channelData": {"eventType": "channelCreated", "channel": {"id": "c", "name": "n"}}},
]
"""To lay over a person's activity."""

CLOUD = "<cloud>"
"""Stands for the stand-ins' address until the damage is done, which so cannot make another port of it."""

SAMPLES = [
    json.loads(path.read_text("utf-8").replace("http://127.0.0.1:1/", CLOUD))
    for path in sorted((ROOT / "tests/samples/activities").glob("*.json"))
]


class Form(BaseModel):
    amount: Decimal
    n: int = 0


async def _take(context, data):
    return None


async def _note(context):
    context.state.conversation["last"] = context.activity.type[:100]
    teams.mentioned(context.activity)
    await context.send_activity("Noted")


def every_route():
    app = shop(a2ui=True)
    agent = app.agent.use(TranscriptLoggerMiddleware())
    keep_references(agent)
    extension = teams.TeamsAgentExtension(agent)
    extension.message_extensions.query("private", sign_in="graph")(_take)
    agent.adaptive_card.action_execute("private", sign_in="graph")(_take)
    for group in (agent, agent.adaptive_card, *vars(extension).values()):
        for name in dir(type(group)):
            if isinstance(getattr(type(group), name), Kind):
                getattr(group, name)()(_take)

    @agent.adaptive_card.action_execute("form")
    @agent.adaptive_card.action_submit("form")
    async def form(context, data: Form):
        await context.start(app.refund, amount=data.amount)

    @agent.message(r"^refund (?P<amount>.+)$")
    async def refund(context):
        await context.start(app.refund, amount=context.match["amount"])

    @agent.message("files")
    async def files(context):
        await context.download_files()

    @agent.message("share")
    async def share(context):
        await share_state(context, client_data(context).state)

    agent.message("me", sign_in="graph")(_note)
    agent.message("slow", long_running=True)(_note)
    agent.invoke()(_nothing)
    agent.activity()(_note)
    return agent


async def _nothing(context):
    return None
