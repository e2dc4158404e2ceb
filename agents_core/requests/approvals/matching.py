"""Pairs the stages that a request has with the stages of the code that is running. Nothing here does I/O."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from agents_core.app.policy import Approval
from agents_core.app.request import Stage

type _Test = Callable[[int, int], bool]
"""Whether the request's stage with this number is the code's stage at this position."""


@dataclass(frozen=True)
class Match:
    numbers: dict[int, int]
    """By position in the code, the number of the request's stage. A position that is not here is new to it."""
    retired: list[int]
    missing: list[int]
    """The request's stages that the code has neither kept nor retired."""


def match_stages(
    stages: Mapping[int, Stage],
    policies: Sequence[Approval],
    retired: Sequence[str | Approval],
    same_people: Mapping[int, set[int]],
) -> Match:
    """Stages pair by name, then by who approves, then by position.

    `stages` are by number. `same_people` gives, for one that has opened, the positions that name its approvers today.
    """
    left = _Unpaired(stages, policies, same_people)
    left.pair(left.same_name)
    left.pair(left.same_quorum, left.same_approvers)
    left.pair(left.same_quorum)
    left.pair(left.same_rule)
    left.pair(left.same_approvers)
    given_up = left.remove(lambda stage: any(_is(stage, one) for one in retired))
    has_room = len(left.ours) <= len(left.theirs)
    left.pair(left.same_position, left.can_be_guessed)
    # Format 1 kept nothing of a stage but its position, so any retirement may be of it, and any stage may be it.
    if retired:
        given_up += left.remove(lambda stage: not stage.who)
    elif has_room:
        left.pair(left.is_blank, left.can_be_guessed)
    return Match(left.numbers, given_up, list(left.ours))


class _Unpaired:
    """The stages of the request (ours, by number) and of the code (theirs, by position) that have no partner yet."""

    def __init__(
        self, stages: Mapping[int, Stage], policies: Sequence[Approval], same_people: Mapping[int, set[int]]
    ) -> None:
        self.ours = dict(stages)
        self.theirs = {position: policy.as_stage(position) for position, policy in enumerate(policies)}
        self.numbers: dict[int, int] = {}
        self._same_people = same_people
        self._has_several = len(stages) > 1 or len(policies) > 1

    def pair(self, *tests: _Test) -> None:
        for number in list(self.ours):
            fitting = [position for position in self.theirs if all(test(number, position) for test in tests)]
            if fitting:
                self.numbers[fitting[0]] = number
                del self.ours[number], self.theirs[fitting[0]]

    def remove(self, test: Callable[[Stage], bool]) -> list[int]:
        numbers = [number for number, stage in self.ours.items() if test(stage)]
        for number in numbers:
            del self.ours[number]
        return numbers

    def same_name(self, number: int, position: int) -> bool:
        return bool(self.ours[number].name) and self.ours[number].name == self.theirs[position].name

    def same_rule(self, number: int, position: int) -> bool:
        return self._may_be_same(number, position) and self.ours[number].who == self.theirs[position].who

    def same_quorum(self, number: int, position: int) -> bool:
        return self.same_rule(number, position) and self.ours[number].need == self.theirs[position].need

    def same_approvers(self, number: int, position: int) -> bool:
        return self._may_be_same(number, position) and position in self._same_people.get(number, ())

    def same_position(self, number: int, position: int) -> bool:
        ours = self.ours[number]
        return not ours.name and not self.theirs[position].name and ours.position == position

    def is_blank(self, number: int, _: int) -> bool:
        return not self.ours[number].who

    def can_be_guessed(self, number: int, position: int) -> bool:
        """The votes of a blank stage could be taken for another stage's, so its partner is never guessed."""
        has_opened = number in self._same_people
        return not (self.is_blank(number, position) and has_opened and self._has_several)

    def _may_be_same(self, number: int, position: int) -> bool:
        return not (self.ours[number].name and self.theirs[position].name)


def is_in_doubt(stage: Stage, policies: Sequence[Approval]) -> bool:
    """Whether it takes a look at today's approvers to find this stage in the code."""
    keys = [policy.as_stage(position) for position, policy in enumerate(policies)]
    if stage.name and any(key.name == stage.name for key in keys):
        return False
    return sum(key.who == stage.who for key in keys) != 1


def _is(stage: Stage, retired: str | Approval) -> bool:
    if isinstance(retired, str):
        return bool(retired) and stage.name == retired
    if stage.name and retired.name:
        return stage.name == retired.name
    return stage.who == retired.as_stage(0).who
