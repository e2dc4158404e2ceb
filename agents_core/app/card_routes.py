"""`agent.adaptive_card`: what a card's buttons and search boxes send."""

from collections.abc import Iterable, Mapping
from itertools import islice

from pydantic import Field

from agents_core.app.kinds import Kind, RouteGroup
from agents_core.schema.base import LenientModel, dig, dig_text
from agents_core.schema.invoke import CARD_ACTION, InvokeResponse, card_action_response

MAX_CHOICES = 100


class SearchOptions(LenientModel):
    skip: int = Field(default=0, ge=0)
    top: int = Field(default=15, ge=0)


class Search(LenientModel):
    query_text: str = ""
    dataset: str = ""
    query_options: SearchOptions = Field(default_factory=SearchOptions)


def _choices(found: InvokeResponse | Mapping[str, str] | Iterable[str] | None) -> InvokeResponse:
    """Titles, or values by title."""
    if isinstance(found, InvokeResponse):
        return found
    pairs = found.items() if isinstance(found, Mapping) else ((title, title) for title in found or ())
    results = [{"title": title, "value": value} for title, value in islice(pairs, MAX_CHOICES)]
    return card_action_response(200, "search.searchResponse", {"results": results})


class CardRoutes(RouteGroup):
    action_execute = Kind(
        "invoke",
        CARD_ACTION,
        key=lambda activity: dig_text(activity.value, "action", "verb"),
        data=lambda activity: dig(activity.value, "action", "data") or {},
    )
    action_submit = Kind(
        "message",
        test=lambda activity: not activity.text and isinstance(activity.value, dict),
        key=lambda activity: dig_text(activity.value, "verb"),
    )
    search = Kind(
        "invoke", "application/search", key=lambda a: dig_text(a.value, "dataset"), shape=Search, answer=_choices
    )
