"""A stand-in for the Bot Connector."""

import itertools
from dataclasses import dataclass

from aiohttp import web

from agents_core import clock
from agents_core.schema.base import Json, dig_text
from agents_dev.cloud.people import Chat, Directory
from agents_dev.cloud.teams import TeamsStandIn

STREAM_SECONDS = 120
_ids = itertools.count(1)


def refusal(status: int, code: str, message: str = "") -> web.Response:
    return web.json_response({"error": {"code": code, "message": message or code}}, status=status)


def _stream_refusal(message: str) -> web.Response:
    return refusal(403, "ContentStreamNotAllowed", message)


@dataclass
class _Stream:
    opened: float
    sequence: int = 0
    text: str = ""
    done: bool = False


class ConnectorStandIn:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._streams: dict[str, _Stream] = {}

    def routes(self) -> list[web.RouteDef]:
        activities = "/v3/conversations/{chat:[^/]+}/activities"
        return [
            web.post("/v3/conversations", self._create),
            web.post(activities, self._send),
            web.post(activities + "/{id:[^/]+}", self._send),
            web.put(activities + "/{id:[^/]+}", self._change),
            web.delete(activities + "/{id:[^/]+}", self._change),
            *TeamsStandIn(self._directory).routes(),
        ]

    def _chat(self, request: web.Request) -> Chat:
        chat_id = request.match_info["chat"]
        return self._directory.chats.setdefault(chat_id, Chat(chat_id, "groupChat", []))

    async def _create(self, request: web.Request) -> web.Response:
        body = await request.json()
        channel = self._directory.chats.get(dig_text(body, "channelData", "channel", "id"))
        if channel:
            first = body["activity"] | {"id": f"m{next(_ids)}", "timestamp": clock.now().isoformat()}
            thread = Chat(f"{channel.id};messageid={first['id']}", "channel", channel.members, channel.title, [first])
            self._directory.chats[thread.id] = thread
            return web.json_response({"id": thread.id, "activityId": first["id"]}, status=201)
        member = self._directory.find(dig_text(next(iter(body.get("members") or ()), None), "id"))
        if not member:
            return refusal(403, "BotNotInConversationRoster")
        return web.json_response({"id": self._directory.personal_chat(member).id}, status=201)

    async def _send(self, request: web.Request) -> web.Response:
        chat = self._chat(request)
        if chat.kind == "personal" and self._directory.member(chat.members[0]).blocked:
            return refusal(403, "ConversationBlockedByUser")
        activity: Json = await request.json() | {"id": f"m{next(_ids)}", "timestamp": clock.now().isoformat()}
        info = next((one for one in activity.get("entities", ()) if one.get("type") == "streaminfo"), None)
        if info and activity.get("channelId") == "msteams":
            return self._stream(chat, activity, info)
        chat.activities.append(activity)
        # Teams splits text and a card into two messages, and then gives no id.
        split = activity.get("text") and activity.get("attachments") and activity["type"] == "message"
        return web.Response(status=202) if split else web.json_response({"id": activity["id"]}, status=201)

    def _stream(self, chat: Chat, activity: Json, info: Json) -> web.Response:
        """Teams' rules. A stream is one activity in the chat; setting `stopped` on it is pressing Stop."""
        text = activity.get("text", "")
        is_final = info["streamType"] == "final"
        if not (text or activity.get("attachments")) or is_final == ("streamSequence" in info):
            return refusal(400, "BadRequest")
        stream_id = info.get("streamId")
        if not stream_id:
            if info.get("streamSequence") != 1:
                return refusal(400, "BadRequest")
            stream_id = activity["id"]
            self._streams[stream_id] = _Stream(clock.seconds())
            chat.activities.append(activity)
        shown = chat.find(stream_id)
        stream = self._streams.get(stream_id)
        if not shown or not stream or stream.done:
            return _stream_refusal("Content stream is not allowed on an already completed streamed message")
        if shown.get("stopped"):
            return _stream_refusal("Content stream was canceled by user.")
        if clock.seconds() - stream.opened > STREAM_SECONDS:
            return _stream_refusal("Content stream finished due to exceeded streaming time.")
        if not is_final and info["streamSequence"] <= stream.sequence:
            return refusal(202, "ContentStreamSequenceOrderPreConditionFailed")
        if info["streamType"] != "informative":
            if not text.startswith(stream.text):
                return _stream_refusal("Request streamed content should contain the previously streamed content")
            stream.text = text
        stream.sequence = info.get("streamSequence", 0)
        stream.done = is_final
        chat.activities[chat.activities.index(shown)] = activity | {"id": stream_id}
        return (
            web.json_response({"id": stream_id}, status=201) if shown is activity else web.json_response({}, status=202)
        )

    async def _change(self, request: web.Request) -> web.Response:
        chat = self._chat(request)
        activity = chat.find(request.match_info["id"])
        if not activity:
            return refusal(404, "ActivityNotFoundInConversation")
        if request.method == "DELETE":
            chat.activities.remove(activity)
            return web.Response()
        updated = await request.json() | {"id": activity["id"], "timestamp": activity["timestamp"]}
        chat.activities[chat.activities.index(activity)] = updated
        return web.json_response({"id": activity["id"]})
