"""What it takes to approve something."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from agents_core.app.request import Stage
from agents_core.app.traits import logic_of, traits_of
from agents_core.errors import DefinitionError
from agents_core.settings import split_list
from agents_core.storage.base import digest

MAX_APPROVERS = 500
MAX_REMINDERS = 400

type Rule[T] = Callable[..., T | Awaitable[T]]
"""A function whose parameters name arguments of the action, or `context`."""

type Approvers = Iterable[str] | Rule[Iterable[str]]


@dataclass(frozen=True, kw_only=True)
class Approval:
    """One stage of approval. One rejection ends it, and the requester never has a vote.

    Example:
        Approval(name="finance", by=listed_in("FINANCE"), need=2, when=lambda amount: amount > 10_000)
    """

    by: Approvers
    """Entra object ids, or a rule that returns them. They are frozen when the stage opens."""
    name: str = ""
    """What waiting requests know the stage by. Without one it is known by `by`, and then by its position."""
    need: int = 1
    within: timedelta = timedelta(days=7)
    remind: timedelta | None = None
    when: Rule[bool] | None = None
    """The stage is skipped if this returns False."""
    escalate_to: Approvers = ()
    escalate_after: timedelta | None = None
    in_chat: bool | str = False
    """Post one card instead of one each: in the requester's chat if True, or in the conversation with this id."""

    def __post_init__(self) -> None:
        for field in ("by", "escalate_to"):
            approvers = getattr(self, field)
            if not callable(approvers):
                object.__setattr__(self, field, object_ids(approvers))
        zero = timedelta(0)
        problems = {
            "need must be 1 or more": self.need < 1,
            "within must be longer than zero": self.within <= zero,
            f"remind must be longer than zero, and give at most {MAX_REMINDERS} reminders": (
                self.remind is not None and self.remind * MAX_REMINDERS < self.within
            ),
            "escalate_to and escalate_after go together": bool(self.escalate_to) != (self.escalate_after is not None),
            "escalate_after must fall inside within": (
                self.escalate_after is not None and not zero < self.escalate_after < self.within
            ),
        }
        found = [problem for problem, present in problems.items() if present]
        if found:
            raise DefinitionError("AK210", f"This Approval cannot work: {'; '.join(found)}.")

    @property
    def rules(self) -> list[Rule[object]]:
        return [rule for rule in (self.by, self.when, self.escalate_to) if callable(rule)]

    @cached_property
    def _who(self) -> str:
        return digest(*traits_of(self.by)) if callable(self.by) else digest(*sorted(self.by))

    @cached_property
    def _condition(self) -> str:
        return digest(self.name, self._who, *logic_of(self.when))

    def condition(self, position: int) -> str:
        """What tells this stage's `when`, at this position, from any other."""
        return digest(str(position), self._condition) if self.when else ""

    def as_stage(self, position: int) -> Stage:
        return Stage(name=self.name, who=self._who, need=self.need, position=position)


def object_ids(ids: Iterable[str]) -> tuple[str, ...]:
    """Each person once, however their id was typed."""
    cleaned = (str(one).strip().lower() for one in (split_list(ids) if isinstance(ids, str) else ids))
    people = tuple(dict.fromkeys(filter(None, cleaned)))
    if any("@" in one for one in people):
        raise DefinitionError("AK210", "Approvers are named by Entra object id, since a vote carries no mail address.")
    return people
