"""A kind of activity, described once for the decorators and for the `on_*` methods."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Concatenate, Protocol, Self, Unpack, get_origin, get_type_hints, overload

from pydantic import TypeAdapter, ValidationError

from agents_core.app.context import TurnContext
from agents_core.app.routing import Pattern, Rank, Route, RouteOptions, Router, any_matcher, check_async
from agents_core.app.state import TurnState
from agents_core.errors import Declined, DefinitionError, describe
from agents_core.schema.activity import Activity

type DataHandler = Callable[Concatenate[TurnContext, ...], Awaitable[object]]


class RouteGroup:
    """Each `Kind` in the body of a subclass becomes a decorator."""

    def __init__(self, router: Router) -> None:
        self.router = router


class _Decorator(Protocol):
    def __call__[H: DataHandler](self, handler: H, /) -> H: ...


class _Declaration(Protocol):
    def __call__(self, *patterns: Pattern, **options: Unpack[RouteOptions]) -> _Decorator: ...


@dataclass(frozen=True)
class Kind:
    type: str
    name: str = ""
    test: Callable[[Activity], object] = lambda _: True
    key: Callable[[Activity], str] | None = None
    """The text that a route's patterns are matched against."""
    data: Callable[[Activity], object] = lambda activity: activity.value
    shape: Any = Any
    """The type of the data, unless the handler's parameter has its own."""
    data_for: Mapping[Any, Callable[[Activity], object]] = field(default_factory=dict, hash=False)
    """In place of `data`, for a parameter of one of these types."""
    answer: Callable[[Any], object] = lambda result: result
    """Makes the invoke's answer of what the handler returned."""

    def takes(self, activity: Activity) -> bool:
        named = not self.name or self.name.lower() == (activity.name or "").lower()
        return activity.type == self.type and named and bool(self.test(activity))

    @overload
    def __get__(self, group: None, owner: object) -> Self: ...
    @overload
    def __get__(self, group: RouteGroup, owner: object) -> _Declaration: ...
    def __get__(self, group: RouteGroup | None, owner: object) -> Any:
        if group is None:
            return self
        return lambda *patterns, **options: self._decorator(group.router, patterns, options)

    def _decorator(self, router: Router, patterns: tuple[Pattern, ...], options: RouteOptions) -> _Decorator:
        matches = any_matcher(patterns)
        key = self.key
        if patterns and not key:
            raise DefinitionError("AK222", "This route takes no patterns.")
        if key and not patterns:
            options.setdefault("rank", Rank.LAST - 1)  # a fallback, but narrower than message() or invoke()
        options["invoke"] = self.type == "invoke"

        def select(context: TurnContext) -> object:
            return self.takes(context.activity) and (matches(key(context.activity)) if key and patterns else True)

        def register[H: DataHandler](handler: H, /) -> H:
            router.add(Route(select, self._bind(handler), name=check_async(handler), **options))
            return handler

        return register

    def _bind(self, handler: DataHandler) -> Callable[[TurnContext], Awaitable[object]]:
        name = check_async(handler)
        parameters = [one for one in inspect.signature(handler).parameters.values() if one.default is one.empty]
        if not 1 <= len(parameters) <= 3:
            raise DefinitionError("AK209", f"{name} must take (context), (context, data) or (context, state, data).")

        @lru_cache(1)  # at first use, when the names in its annotations exist
        def shapes() -> list[Any]:
            hints = get_type_hints(handler, include_extras=True) if inspect.isroutine(handler) else {}
            found = [hints.get(one.name, TurnState if one.name == "state" else self.shape) for one in parameters[1:]]
            return [TurnState, found[1]] if len(found) == 2 else found

        async def run(context: TurnContext) -> object:
            given = [
                context.state if (get_origin(one) or one) is TurnState else self._read(one, context.activity)
                for one in shapes()
            ]
            return self.answer(await handler(context, *given))

        return run

    def _read(self, shape: Any, activity: Activity) -> Any:
        return parse(shape, self.data_for.get(shape, self.data)(activity))


_adapter: Callable[[Any], TypeAdapter[Any]] = lru_cache(256)(TypeAdapter)


def parse(shape: Any, data: object) -> Any:
    """Client data as that type. A card sends "" for an input left blank, which counts as absent where it must."""
    try:
        try:
            return _adapter(shape).validate_python(data)
        except ValidationError as error:
            blanks = [
                one["loc"] for one in error.errors() if isinstance(one["input"], str) and not one["input"].strip()
            ]
            return _adapter(shape).validate_python(_without(deepcopy(data), blanks))
    except ValidationError as error:
        raise Declined("AK221", f"That cannot be used. {describe(error)}.") from None


def _without(data: Any, places: list[tuple[int | str, ...]]) -> Any:
    for place in places:
        parent = data
        for step in place:
            if isinstance(parent, dict):
                parent = parent.pop(step) if isinstance(parent.get(step), str) else parent.get(step)
    return data
