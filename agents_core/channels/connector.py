"""Where replies go: the Bot Connector, or the HTTP response."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, Protocol

from agents_core.auth.identities import is_agentic
from agents_core.channels.rest import Rest, segment
from agents_core.errors import ChannelError
from agents_core.schema.activity import Activity, ChannelAccount, ConversationReference
from agents_core.schema.base import Json, dig_text
from agents_core.telemetry import Telemetry
from agents_core.telemetry.labels import activity_labels

STREAM_INTERVAL_SECONDS = 0.1
_NOT_IN_AGENTIC_IDS = str.maketrans("/\\#?", "____")

reply_listener: ContextVar[Callable[[Json], object] | None] = ContextVar("reply_listener", default=None)
"""Set for a turn whose inline replies are streamed as they are made."""


class Channel(Protocol):
    """One conversation, as the agent writes to it."""

    async def send(self, activity: Activity) -> str | None:
        """Returns the id of what was sent, if the channel gives one."""

    async def update(self, activity_id: str, activity: Activity) -> None: ...

    async def delete(self, activity_id: str) -> None: ...


class Connector:
    """Speaks as whichever identity the conversation was addressed to."""

    def __init__(self, rest: Rest, reference: ConversationReference) -> None:
        self._rest = rest
        self.reference = reference

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        operation: str = "request",
        query: Mapping[str, str] | None = None,
        repeatable: bool | None = None,
    ) -> Any:
        """Any operation under the conversation's service URL. See `Rest.call`."""
        return await self._rest.call(
            method,
            self.reference.service_url,
            path,
            body,
            operation=f"connector.{operation}",
            query=query,
            identity=self._rest.identities.for_conversation(self.reference),
            repeatable=repeatable,
        )

    async def headers(self, address: str) -> dict[str, str]:
        """What authorises a request of your own to `address`. Raises unless its host may have the token."""
        self._rest.check(address.partition("?")[0])
        return await self._rest.headers(self._rest.identities.for_conversation(self.reference))

    @property
    def conversation_path(self) -> str:
        conversation_id = self.reference.conversation.id
        if is_agentic(self.reference.bot) and self.reference.channel == "agents":
            # An email's id is too long for the service's URLs. It reads the whole id from the body.
            conversation_id = conversation_id[: self._rest.settings.agentic_id_length].translate(_NOT_IN_AGENTIC_IDS)
        return f"v3/conversations/{segment(conversation_id)}"

    def _path(self, activity_id: str | None) -> str:
        path = f"{self.conversation_path}/activities"
        return f"{path}/{segment(activity_id)}" if activity_id else path

    async def send(self, activity: Activity) -> str | None:
        activity = activity.addressed_to(self.reference)
        operation = "reply_to_activity" if activity.reply_to_id else "send_to_conversation"
        path = self._path(activity.reply_to_id)
        sent = await self.call("POST", path, activity.to_json(), operation=operation, query=_targeting(activity))
        count_activity(self._rest.telemetry, "sent", activity)
        return dig_text(sent, "id") or None

    async def update(self, activity_id: str, activity: Activity) -> None:
        activity = activity.addressed_to(self.reference)
        activity.id = activity_id
        path = self._path(activity_id)
        await self.call("PUT", path, activity.to_json(), operation="update_activity", query=_targeting(activity))
        count_activity(self._rest.telemetry, "updated", activity)

    async def delete(self, activity_id: str) -> None:
        await self.call("DELETE", self._path(activity_id), operation="delete_activity")
        self._rest.telemetry.count("agents.activities.deleted")

    async def create(self, parameters: Json, *, repeatable: bool = False) -> ConversationReference:
        """A new conversation. `parameters` have their wire names; the agent and the tenant are filled in."""
        body: Json = {"bot": self.reference.bot.to_wire(), **parameters}
        tenant = self.reference.conversation.tenant_id
        if tenant:
            body |= {"tenantId": tenant, "channelData": {"tenant": {"id": tenant}, **body.get("channelData", {})}}
        created = await self.call(
            "POST", "v3/conversations", body, operation="create_conversation", repeatable=repeatable
        )
        conversation_id = dig_text(created, "id")
        if not conversation_id:
            raise ChannelError("The connector created a conversation and did not say its id.", may_have_landed=True)
        reference = self.reference.elsewhere(conversation_id)
        reference.activity_id = dig_text(created, "activityId") or None
        if body.get("isGroup"):
            reference.conversation = reference.conversation.model_copy(update={"is_group": True})
        service_url = dig_text(created, "serviceUrl")
        if self._rest.trusts(service_url):
            reference.service_url = service_url
        return reference

    async def direct_chat(self, member_id: str) -> ConversationReference:
        """The agent's one-to-one chat with a member, named by channel id or Entra object id."""
        # There is one such chat a person, so asking twice is safe.
        chat = await self.create({"members": [{"id": member_id}], "isGroup": False}, repeatable=True)
        chat.user = ChannelAccount(id=member_id)
        return chat


def count_activity(telemetry: Telemetry, what: str, activity: Activity) -> None:
    telemetry.count(f"agents.activities.{what}", lambda: activity_labels(activity.type, activity.channel_id))


def _targeting(activity: Activity) -> dict[str, str] | None:
    """Without this, a Teams message that is meant for one member is shown to all."""
    targeted = activity.entities and any(
        one.type == "activityTreatment" and one.get("treatment") == "targeted" for one in activity.entities
    )
    return {"isTargetedActivity": "true"} if targeted else None


class InlineReplies:
    """Collects the replies that go back in the HTTP response."""

    def __init__(self, reference: ConversationReference, telemetry: Telemetry) -> None:
        self._reference = reference
        self._telemetry = telemetry
        self._replies: dict[str, Json] = {}
        self._sent = 0
        self._listener = reply_listener.get()
        if self._listener:
            self.stream_interval = STREAM_INTERVAL_SECONDS

    @property
    def body(self) -> Json:
        return {"activities": list(self._replies.values())}

    async def send(self, activity: Activity) -> str:
        self._sent += 1
        activity_id = f"inline-{self._sent}"
        activity = activity.addressed_to(self._reference)
        count_activity(self._telemetry, "sent", activity)
        reply = activity.to_wire()
        if self._listener:
            reply["id"] = activity_id
            self._listener(reply)
        if not (self._listener and activity.type == "typing"):  # a repeat of the request needs no partial text
            self._replies[activity_id] = reply
        return activity_id

    async def update(self, activity_id: str, activity: Activity) -> None:
        reply = activity.addressed_to(self._reference).to_wire()
        if self._listener:
            reply["id"] = activity_id
            self._listener(reply | {"type": "messageUpdate"})
        self._replies[activity_id] = reply

    async def delete(self, activity_id: str) -> None:
        self._replies.pop(activity_id, None)
        if self._listener:
            self._listener(Activity(type="messageDelete", id=activity_id).addressed_to(self._reference).to_wire())
