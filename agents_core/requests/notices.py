"""The kit's messages about a request. Each says which request it means, and leads to its card."""

from urllib.parse import quote

from agents_core.requests.card_text import as_shown, without_hidden
from agents_core.requests.mailbox import REQUESTER, OwedMessage
from agents_core.requests.record import RequestRecord
from agents_core.schema.activity import Activity, ConversationReference, plain_message

_SUMMARY_CHARACTERS = 80


def as_activity(request: RequestRecord, message: OwedMessage, place: ConversationReference | None = None) -> Activity:
    """With the `place` that it is going to, a notice points to the reader's card there."""
    if message.notice is None:
        return Activity.from_json(message.activity_json)
    requester = request.requester.name or "the agent"
    text = message.notice.in_words(request=named(request), requester=requester, why=request.why)
    card = request.mailbox.cards.get(message.reader)
    if not (place and card and card.activity_id):
        return plain_message(text)
    person = request.requester.object_id if message.reader == REQUESTER else message.reader
    activity = plain_message(f"{text}\n{_link(place, person, card.activity_id)}".strip())
    activity.reply_to_id = card.activity_id
    return activity


def named(request: RequestRecord) -> str:
    """A request as a sentence refers to it: its title, the start of its arguments, and the label on its card."""
    arguments = ", ".join(f"{name}: {as_shown(value)}" for name, value in request.arguments.items())
    summary = without_hidden(" ".join(arguments.split())[: _SUMMARY_CHARACTERS + 1])
    if len(summary) > _SUMMARY_CHARACTERS:
        summary = summary[:_SUMMARY_CHARACTERS] + "…"
    return f'"{request.title}" ({"; ".join(filter(None, [summary, request.label]))})'


def _link(place: ConversationReference, person: str, activity_id: str) -> str:
    """Teams does not show what a message in a chat replies to. In a channel, the reply is in the card's thread."""
    chat = place.conversation.id
    if place.channel != "msteams" or "@thread.tacv2" in chat or ".us/" in place.service_url:
        return ""
    if not chat.startswith("19:"):  # a bot knows its chat with one person by another id than links do
        chat = f"19:{person}_{place.bot.id.removeprefix('28:')}@unq.gbl.spaces"
    context = quote('{"contextType":"chat"}')
    path = f"{quote(chat, safe=':@')}/{quote(activity_id, safe='')}"
    return f"https://teams.microsoft.com/l/message/{path}?context={context}"
