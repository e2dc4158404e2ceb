"""Finds out whom, and which conversation, each stored record is about."""

import asyncio
import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

# Each of these defines a kind of record, which has to be loaded to be recognised.
import agents_core.agui.thread
import agents_core.calling.calls
import agents_core.messages.transcripts
import agents_core.proactive.references
import agents_core.triggers.sweep  # noqa: F401
from agents_core.errors import StateError
from agents_core.requests.format_1 import StoredBallot
from agents_core.requests.record import RequestRecord
from agents_core.schema.activity import base_channel
from agents_core.schema.principal import Principal
from agents_core.storage.ledger import LOCKS, Ledger
from agents_core.storage.owner import Owner
from agents_core.storage.records import Mark, NewerRecord, Record, Records, record_types

_AT_ONCE = 32


class Id(NamedTuple):
    """A user's or a conversation's."""

    id_namespace: str
    id: str


def namespace_of(channel: str, caller: str) -> str:
    return Principal(channel=base_channel(channel), caller=caller).id_namespace


TEAMS = namespace_of("msteams", "")
AGUI = namespace_of("agui", "")


class Trace(NamedTuple):
    """One owner of one record."""

    key: str
    kind: type[Record]
    owner: Owner
    named_people: frozenset[str] = frozenset()
    """The object ids of others whom its audit trail names."""

    @property
    def user(self) -> Id:
        return Id(self.owner.id_namespace, self.owner.user_id)

    @property
    def conversation(self) -> Id:
        return Id(self.owner.id_namespace, self.owner.conversation_id)


@dataclass
class Subject:
    """Who and what is to be forgotten."""

    users: set[Id] = field(default_factory=set)
    object_ids: set[str] = field(default_factory=set)
    conversations: set[Id] = field(default_factory=set)

    def is_user_of(self, trace: Trace) -> bool:
        return trace.user in self.users or trace.owner.object_id in self.object_ids

    def owns(self, trace: Trace) -> bool:
        return self.is_user_of(trace) or trace.conversation in self.conversations

    def learn(self, traces: list[Trace]) -> None:
        """Adds the user's other ids, and their own chats with the agent."""
        self.object_ids |= {trace.owner.object_id for trace in filter(self.is_user_of, traces)} - {""}
        for trace in filter(self.is_user_of, traces):
            if trace.user.id:
                self.users.add(trace.user)
            if trace.owner.is_personal:
                self.conversations.add(trace.conversation)
        self.users |= {Id(AGUI, object_id) for object_id in self.object_ids}


class Scanner:
    """Reads every record in the store that could name somebody, each only once."""

    def __init__(self, records: Records) -> None:
        self.keys: set[str] = set()
        self.unreadable: dict[str, str] = {}
        """What could not be looked into, and why."""
        self.unowned: set[str] = set()
        """The keys of ledgers that have state and do not say whose."""
        self._records = records

    async def scan(self) -> list[Trace]:
        """The traces in records that have appeared since the last scan."""
        keys = [key async for key in self._records.keys("") if key not in self.keys and kind_of(key) is not Mark]
        self.keys.update(keys)
        traces: list[Trace] = []
        for batch in itertools.batched(keys, _AT_ONCE, strict=False):
            traces += itertools.chain(*await asyncio.gather(*map(self._traces_in, batch)))
        return traces

    async def _traces_in(self, key: str) -> list[Trace]:
        kind = kind_of(key)
        if kind is None:
            self.unreadable[key.partition("/")[0] + "/"] = "No loaded part of the app knows these. Name it with --app."
            return []
        stored = None if key.startswith(LOCKS) else await self._records.storage.read(key)
        if stored is None:
            return []
        try:
            record = kind.parse(key, stored.data)
            owners = record.owners()
        except (StateError, NewerRecord, ValueError):
            self.unreadable[key] = "It is damaged, or from a later release, so whose it is cannot be told."
            return []
        if isinstance(record, Ledger) and not owners and record.has_state:
            self.unowned.add(key)
        return [Trace(key, kind, owner, _named_people(record)) for owner in owners]


def kind_of(key: str) -> type[Record] | None:
    first, second, *_ = [*key.split("/"), ""]
    return record_types.get(f"{first}/{second}/") or record_types.get(f"{first}/")


def _named_people(record: Record) -> frozenset[str]:
    if isinstance(record, RequestRecord):
        return frozenset().union(*(entry.named_people() for entry in record.journal))
    if isinstance(record, StoredBallot):
        return frozenset([*record.approvers, *record.escalate_to, *(one.person for one in record.refusals)])
    return frozenset()
