"""The made-up people of the stand-in tenant, and their chats."""

import uuid
from dataclasses import dataclass, field
from typing import Literal

from agents_core.schema.base import Json

TENANT = "00000000-0000-4000-8000-0000000000aa"
AGENT = {"id": "28:agent", "name": "Agent"}
MANAGERS = ("ana", "ben", "cy")
CAST = ("dana", *MANAGERS, "eve")


def object_id(name: str) -> str:
    """The same for a name on every machine, so that a test can write it into a policy."""
    return str(uuid.uuid5(uuid.UUID(TENANT), name.lower()))


@dataclass
class Member:
    name: str
    manager: str | None = None
    blocked: bool = False
    """They have blocked the agent, so nothing can be sent to them."""
    roles: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return f"29:{self.name}"

    @property
    def object_id(self) -> str:
        return object_id(self.name)

    @property
    def account(self) -> Json:
        return {"id": self.id, "name": self.name.title(), "aadObjectId": self.object_id}


@dataclass
class Chat:
    id: str
    kind: Literal["personal", "groupChat", "channel"]
    members: list[str]
    title: str = ""
    activities: list[Json] = field(default_factory=list)
    """Both sides', oldest first, as they stand after updates and deletions."""

    @property
    def account(self) -> Json:
        group = {} if self.kind == "personal" else {"isGroup": True, "name": self.title}
        return {"id": self.id, "conversationType": self.kind, "tenantId": TENANT} | group

    def find(self, activity_id: str) -> Json | None:
        return next((activity for activity in reversed(self.activities) if activity["id"] == activity_id), None)


class Directory:
    def __init__(self) -> None:
        self.members: dict[str, Member] = {}
        self.chats: dict[str, Chat] = {}
        self.groups: dict[str, list[str]] = {}
        """Entra groups: the names in each, by its id."""
        for name in CAST:
            self.member(name).manager = None if name in MANAGERS else MANAGERS[0]

    def member(self, name: str) -> Member:
        """Anyone who is asked for exists."""
        name = name.lower()
        if name not in self.members:
            self.members[name] = Member(name)
            self.chats[f"a:{name}"] = Chat(f"a:{name}", "personal", [name])
        return self.members[name]

    def find(self, any_id: str) -> Member | None:
        return next((member for member in self.members.values() if any_id in (member.id, member.object_id)), None)

    def personal_chat(self, member: Member) -> Chat:
        return self.chats[f"a:{member.name}"]

    def group_chat(self, title: str, kind: Literal["groupChat", "channel"] = "groupChat") -> Chat:
        chat_id = f"19:{title.lower()}@thread.{'v2' if kind == 'groupChat' else 'tacv2'}"
        return self.chats.setdefault(chat_id, Chat(chat_id, kind, list(self.members), title))
