"""Brings a client's messages level with its thread's."""

from ag_ui import core as ui

from agents_core.agui.event_writer import EventWriter
from agents_core.agui.thread import Thread
from agents_core.schema.base import Json


def catch_up(writer: EventWriter, before: Thread, now: Thread, sent: list[ui.Message]) -> None:
    """`before` is the thread as the run found it. A client that only lacks the newest messages is sent just those."""
    held = {message.id: message for message in sent}
    shared = [index for index, message in enumerate(before.messages) if message["id"] in held]
    cut_short = any(
        message["role"] == "assistant" and (held[message["id"]].content or None) != message.get("content")
        for message in map(before.messages.__getitem__, shared)
    )
    if before.messages and (not shared or cut_short):
        writer.show_all(snapshot(now, sent))
    writer.held.update(held, (message["id"] for message in before.messages[: shared[-1] if shared else 0]))
    for message in now.messages:
        writer.show(message)


def snapshot(thread: Thread, sent: list[ui.Message]) -> list[Json]:
    """The client keeps what is older than the thread's memory, and its own messages with their media."""
    ours = {message["id"]: message for message in thread.messages}
    older = True
    kept = []
    for message in sent:
        older &= message.id not in ours
        if message.role == "user" and message.id in ours:
            ours[message.id] = message.model_dump(mode="json", by_alias=True)
        elif message.id not in ours and (older or message.role in ("system", "developer")):
            kept.append(message.model_dump(mode="json", by_alias=True))
    return [*kept, *ours.values()]
