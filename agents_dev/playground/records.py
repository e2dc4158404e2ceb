"""The agent's stored records, as the page shows them. It only reads."""

import heapq
from collections.abc import Callable
from datetime import datetime

from cachetools import LRUCache
from pydantic_core import from_json

from agents_core.requests.journal import Happening
from agents_core.requests.record import RequestRecord
from agents_core.requests.store import read_request
from agents_core.schema.base import Json
from agents_core.schema.principal import Principal
from agents_core.storage.ledger import Ledger, conversation_key, user_key
from agents_core.storage.records import Records
from agents_dev.cloud.people import Directory

REQUESTS_READ = 2000
REQUESTS_SHOWN = 50


class RecordViews:
    def __init__(self, records: Callable[[], Records], directory: Directory) -> None:
        """`records` is asked each time, since a reload replaces them."""
        self._records = records
        self._directory = directory
        self._asked: LRUCache[str, datetime] = LRUCache(REQUESTS_READ)

    async def state(self, user_id: str, chat_id: str) -> Json:
        id_namespace = Principal(channel="msteams").id_namespace
        keys = {"conversation": conversation_key(id_namespace, chat_id), "user": user_key(id_namespace, user_id)}
        ledgers = {scope: await self._records().get(Ledger, key) for scope, key in keys.items()}
        return {scope: ledger and from_json(ledger.state) for scope, ledger in ledgers.items()}

    async def requests(self) -> list[Json]:
        """Newest first."""
        keys, _ = await self._records().storage.list(RequestRecord.PREFIX, None, REQUESTS_READ)
        names = (key.removeprefix(RequestRecord.PREFIX) for key in keys)
        asked = [(at, name) for name in names if (at := await self._asked_at(name))]
        views = [await self._request(name) for _, name in heapq.nlargest(REQUESTS_SHOWN, asked)]
        return list(filter(None, views))

    async def _asked_at(self, name: str) -> datetime | None:
        if name not in self._asked and (request := await self._records().get(RequestRecord, name)):
            self._asked[name] = request.created_at
        return self._asked.get(name)

    async def _request(self, name: str) -> Json | None:
        request = await read_request(self._records(), name)
        if request is None:
            return None
        events = [_event("asked", f"{request.requester.name or 'The agent'} asked", request.created_at)]
        for entry in request.journal:
            events += [self._happening(one, entry.deadline) for one in entry.history(request)]
        if request.outcome:
            detail = request.result if isinstance(request.result, str) else request.why
            events.append(_event(request.outcome, request.outcome.capitalize(), None, detail))
        elif request.is_held:
            events.append(_event("waiting", "On hold", None, request.why))
        elif not request.open_entries:
            events.append(_event("waiting", "Running", None))
        return {
            "id": name,
            "title": request.title,
            "arguments": request.arguments,
            "status": request.standing,
            "events": events,
        }

    def _happening(self, happening: Happening, deadline: datetime) -> Json:
        names = self._names(happening.people)
        is_comment = "{people}" in happening.text
        detail = happening.detail if is_comment else happening.detail.replace("{people}", names)
        event = _event(happening.kind, happening.text.replace("{people}", names), happening.at, detail)
        return event | {"until": deadline} if happening.kind == "waiting" else event

    def _names(self, object_ids: list[str]) -> str:
        names = [member.name.title() if (member := self._directory.find(one)) else one for one in object_ids[:8]]
        return ", ".join(names) + (f" and {len(object_ids) - 8} more" if len(object_ids) > 8 else "")


def _event(kind: str, text: str, at: datetime | None, detail: str = "") -> Json:
    return {"kind": kind, "text": text, "at": at, "detail": detail}
