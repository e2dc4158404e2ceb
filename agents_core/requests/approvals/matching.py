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
    stages: Sequence[Stage],
    policies: Sequence[Approval],
    retired: Sequence[str | Approval],
    same_people: Mapping[int, set[int]],
) -> Match:
    """Stages pair by name, then by who approves, then by position.

    `same_people` gives, for the number of a stage that has opened, the positions whose rules name its approvers today.
    """
    ours = dict(enumerate(stages, 1))
    theirs = {position: policy.as_stage(position) for position, policy in enumerate(policies)}
    numbers: dict[int, int] = {}

    def pair(test: _Test) -> None:
        for number in list(ours):
            position = next((position for position in theirs if test(number, position)), None)
            if position is not None:
                numbers[position] = number
                del ours[number], theirs[position]

    def same_name(number: int, position: int) -> bool:
        return bool(ours[number].name) and ours[number].name == theirs[position].name

    def may_be_same(number: int, position: int) -> bool:
        return not (ours[number].name and theirs[position].name)

    def same_rule(number: int, position: int) -> bool:
        return may_be_same(number, position) and ours[number].who == theirs[position].who

    def same_quorum(number: int, position: int) -> bool:
        return same_rule(number, position) and ours[number].need == theirs[position].need

    def same_approvers(number: int, position: int) -> bool:
        return may_be_same(number, position) and position in same_people.get(number, ())

    def same_position(number: int, position: int) -> bool:
        return not ours[number].name and not theirs[position].name and ours[number].position == position

    pair(same_name)
    pair(lambda number, position: same_quorum(number, position) and same_approvers(number, position))
    for test in (same_quorum, same_rule, same_approvers):
        pair(test)
    given_up = [number for number, stage in ours.items() if any(_is(stage, one) for one in retired)]
    for number in given_up:
        del ours[number]
    pair(same_position)
    # Format 1 kept nothing of a stage but its position, so any retirement may be of it.
    given_up += [number for number, stage in ours.items() if retired and not stage.who]
    return Match(numbers, given_up, [number for number in ours if number not in given_up])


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
