"""The decorators that declare routes."""

from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Unpack

from pydantic.alias_generators import to_camel

from agents_core.app.kinds import Kind, RouteGroup
from agents_core.app.routing import (
    AnyHandler,
    Pattern,
    Rank,
    Route,
    RouteOptions,
    Router,
    Selector,
    any_matcher,
    as_handler,
    check_async,
)
from agents_core.schema.activity import Activity
from agents_core.schema.base import dig_text

if TYPE_CHECKING:
    from agents_core.app.card_routes import CardRoutes


def event_type(activity: Activity) -> str:
    return dig_text(activity.channel_data, "eventType")


def installation_action(activity: Activity) -> str:
    """An upgrade that adds or removes the agent says `add-upgrade` or `remove-upgrade`."""
    return (activity.action or "").lower().removesuffix("-upgrade")


def _listing(kind: str, field: str) -> Kind:
    return Kind(kind, test=attrgetter(field), data=attrgetter(field))


class Registration:
    """A decorator that adds a route and leaves the function as it is."""

    def __init__(self, router: Router, selector: Selector, options: RouteOptions) -> None:
        self._router = router
        self._selector = selector
        self._options = options

    def __call__[H: AnyHandler](self, handler: H) -> H:
        self._router.add(Route(self._selector, as_handler(handler), name=check_async(handler), **self._options))
        return handler


class Routes(RouteGroup):
    """One route runs: invokes first, then agentic routes, then the rest; by rank, then as registered."""

    members_added = _listing("conversationUpdate", "members_added")
    members_removed = _listing("conversationUpdate", "members_removed")
    message_reaction_added = _listing("messageReaction", "reactions_added")
    message_reaction_removed = _listing("messageReaction", "reactions_removed")
    message_update = Kind("messageUpdate", key=event_type)
    message_delete = Kind("messageDelete", key=event_type)
    installation_update = Kind("installationUpdate", key=installation_action, data=installation_action)
    end_of_conversation = Kind("endOfConversation", key=lambda activity: activity.code or "")
    handoff = Kind("invoke", "handoff/action", data=lambda activity: dig_text(activity.value, "continuation"))

    def __init__(self) -> None:
        super().__init__(Router())

    @cached_property
    def adaptive_card(self) -> "CardRoutes":
        from agents_core.app.card_routes import CardRoutes  # noqa: PLC0415

        return CardRoutes(self.router)

    def route(self, selector: Selector, **options: Unpack[RouteOptions]) -> Registration:
        """Takes whatever `selector` accepts. A selector sees the activity and no state."""
        return Registration(self.router, selector, options)

    def add_route(self, selector: Selector, handler: AnyHandler, **options: Unpack[RouteOptions]) -> None:
        self.route(selector, **options)(handler)

    def activity(self, *types: str, **options: Unpack[RouteOptions]) -> Registration:
        """Takes every activity of these types, or with none given of any type, that no other route took."""
        wanted = {kind.lower() for kind in types}
        options.setdefault("rank", Rank.LAST if types else Rank.LAST + 1)
        return self.route(lambda context: not wanted or context.activity.type.lower() in wanted, **options)

    def message(self, *patterns: Pattern, **options: Unpack[RouteOptions]) -> Registration:
        """Takes a message whose text matches. With no pattern it is the fallback."""
        return self._matching("message", lambda activity: activity.text, patterns, options)

    def event(self, *names: Pattern, **options: Unpack[RouteOptions]) -> Registration:
        return self._matching("event", lambda activity: activity.name or "", names, options)

    def invoke(self, *names: Pattern, **options: Unpack[RouteOptions]) -> Registration:
        """The handler returns the answer: a body, an `InvokeResponse`, or None for an empty 200."""
        return self._matching("invoke", lambda activity: activity.name or "", names, options | {"invoke": True})

    def conversation_update(self, *events: Pattern, **options: Unpack[RouteOptions]) -> Registration:
        """An event is `membersAdded`, `membersRemoved`, or an `eventType` of Teams."""
        return self._changing("conversationUpdate", events, options)

    def message_reaction(self, *events: Pattern, **options: Unpack[RouteOptions]) -> Registration:
        """An event is `reactionsAdded` or `reactionsRemoved`."""
        return self._changing("messageReaction", events, options)

    def _changing(self, kind: str, events: tuple[Pattern, ...], options: RouteOptions) -> Registration:
        if not events:
            return self.activity(kind, **options)
        matches = any_matcher(events)

        def changed(activity: Activity) -> bool:
            lists = ("members_added", "members_removed", "reactions_added", "reactions_removed")
            names = [event_type(activity), *(to_camel(name) for name in lists if getattr(activity, name))]
            return any(map(matches, names))

        return self.route(lambda context: context.activity.type == kind and changed(context.activity), **options)

    def _matching(
        self, kind: str, read: Callable[[Activity], str], patterns: tuple[Pattern, ...], options: RouteOptions
    ) -> Registration:
        if not patterns:
            return self.activity(kind, **options)
        matches = any_matcher(patterns)
        return self.route(lambda context: context.activity.type == kind and matches(read(context.activity)), **options)
