"""Sends the app's messages to one conversation."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from agents_core.channels.connector import Channel, InlineReplies
from agents_core.errors import ChannelError, DefinitionError
from agents_core.replies.deferring import Deferred
from agents_core.replies.typing_indicator import TypingIndicator
from agents_core.schema.activity import Activity, ConversationReference, as_activity
from agents_core.services import Services

type Hook[T] = Callable[[T, Callable[[], Awaitable[Any]]], Awaitable[object]]
"""Called with what is going out, and a function to await if it should go."""

logger = logging.getLogger(__name__)


class Sender:
    """Passes each message through the app's hooks to the channel."""

    def __init__(self, services: Services, reference: ConversationReference, answering: Activity | None) -> None:
        self.services = services
        self.reference = reference
        self.answering = answering
        """The incoming activity, in a turn."""
        self.channel: Channel = services.channel(reference)
        self.responded = False
        self.invoke_response: Activity | None = None
        """An invoke's answer, if it was sent as an activity."""
        self.deferred = Deferred()
        self._lost_an_id = False
        """An outage left a message with no id, so the app may ask to change one that it cannot name."""
        self._stand_in: str | None = None
        """The id of the message that was sent in place of an update to that one."""
        self._stand_in_is_last = False
        """That message is the last of `deferred`."""
        self.on_send: Sequence[Hook[list[Activity]]] = ()
        self.on_update: Sequence[Hook[Activity]] = ()
        self.on_delete: Sequence[Hook[ConversationReference]] = ()
        self._typing: TypingIndicator | None = None

    @property
    def is_on_connector(self) -> bool:
        """Whether messages go to a channel's service, and not into an HTTP response or to a part of the kit."""
        return not isinstance(self.channel, InlineReplies) and not self.reference.service_url.startswith("kit:")

    def start_typing(self) -> None:
        if self.is_on_connector and not self.reference.caller:
            self._typing = TypingIndicator(self.services, self.channel, self.reference.channel_id)

    def stop_typing(self) -> None:
        if self._typing:
            self._typing.stop()
            self._typing = None

    async def send(self, activity: Activity | str, *, strict: bool = False) -> str | None:
        ids = await self.send_all([activity], strict=strict)
        return ids[0] if ids else None

    async def send_all(self, activities: Sequence[Activity | str], *, strict: bool = False) -> list[str | None]:
        outgoing = [as_activity(activity) for activity in activities]
        if self.on_send:
            outgoing = [activity.model_copy(deep=True) for activity in outgoing]  # a hook may edit them
        ids: list[str | None] = []

        async def send_each() -> list[str | None]:
            for activity in outgoing:
                ids.append(await self._send_one(activity, strict=strict))
            return ids

        await _through(self.on_send, outgoing, send_each)
        return ids

    async def _send_one(self, activity: Activity, *, strict: bool) -> str | None:
        if activity.type == "invokeResponse" and self.answering:
            self.invoke_response = activity
            return None
        if activity.type == "trace" and self.reference.channel != "emulator":
            return None
        if activity.type == "message":
            self.stop_typing()
        if self.deferred and not strict and self._defer(activity):  # so that messages keep their order
            return None
        try:
            sent = await self.channel.send(activity)
        except ChannelError as error:
            if strict:
                raise
            if error.may_have_landed:
                # The user may have read it, so dropping the turn's changes could make it a lie.
                logger.warning("A reply may not have arrived, and is not sent again. %s", error)
                self._lost_an_id = True
            elif error.retryable and self._defer(activity):
                logger.error("A reply could not be sent, and is kept to be tried again. %s", error)
            else:
                raise
            return None
        self.responded |= activity.type == "message"
        return sent

    def _defer(self, activity: Activity) -> bool:
        """False if it cannot be kept."""
        if not self.deferred.send(activity):
            return False
        self._lost_an_id = True
        self._stand_in_is_last = False
        self.responded |= activity.type == "message"
        return True

    async def update(self, activity: Activity | str, activity_id: str | None = None, *, strict: bool = False) -> None:
        activity = as_activity(activity)
        target = activity_id or activity.id or self._stand_in
        if not target:
            await self._send_in_place_of_update(activity)
            return
        updated = activity.model_copy(update={"id": target}, deep=bool(self.on_update))
        now = partial(self.channel.update, target, updated)
        later = partial(self.deferred.update, target, updated)
        await _through(self.on_update, updated, now if strict else partial(self._change, now, later))

    async def _send_in_place_of_update(self, activity: Activity) -> None:
        if not self._lost_an_id:
            raise DefinitionError("AK206", "update_activity needs the id that send_activity returned.")
        if self._stand_in_is_last:
            self.deferred.drop_last()
        waiting = len(self.deferred.activities)
        self._stand_in = await self.send(activity)
        self._stand_in_is_last = len(self.deferred.activities) > waiting

    async def delete(self, activity_id: str) -> None:
        if not activity_id and self._lost_an_id:
            return
        if not activity_id:
            raise DefinitionError("AK206", "delete_activity needs the id that send_activity returned.")
        place = self.reference.model_copy(update={"activity_id": activity_id})
        now = partial(self.channel.delete, activity_id)
        later = partial(self.deferred.delete, activity_id)
        await _through(self.on_delete, place, partial(self._change, now, later))

    async def _change(self, now: Callable[[], Awaitable[object]], later: Callable[[], bool]) -> None:
        """Updates or deletes a message. Behind deferred messages, or in an outage, that is deferred too."""
        self._stand_in_is_last = False
        if self.deferred and later():
            return
        try:
            await now()
        except ChannelError as error:
            if not (error.retryable and later()):
                raise
            logger.error("A message could not be changed, and that is kept to be tried again. %s", error)


def _through[T](hooks: Sequence[Hook[T]], outgoing: T, last: Callable[[], Awaitable[Any]]) -> Awaitable[Any]:
    if not hooks:
        return last()
    return hooks[0](outgoing, lambda: _through(hooks[1:], outgoing, last))
