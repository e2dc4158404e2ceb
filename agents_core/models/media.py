"""Which media may reach a model."""

import re
from collections.abc import Awaitable, Callable
from weakref import WeakKeyDictionary

from agents_core.app.application import AgentApplication
from agents_core.app.context import TurnContext
from agents_core.app.files import TEAMS_FILE
from agents_core.errors import Declined
from agents_core.models.content import Media
from agents_core.models.links import is_public_link
from agents_core.turns.runtime import runtime_of

MAX_MEDIA = 20
MAX_DOWNLOAD_BYTES = 20_000_000
_DATA_URI = re.compile(r"data:[^,]{0,200},", re.IGNORECASE | re.ASCII)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")

type MediaResolver = Callable[[TurnContext, Media], Awaitable[Media | None]]

_resolvers: WeakKeyDictionary[AgentApplication, MediaResolver] = WeakKeyDictionary()


def media_resolver[R: MediaResolver](agent: AgentApplication) -> Callable[[R], R]:
    """Registers the function that decides on media which is neither a public link nor a data URI.

    It is given a file handle, a private link or a link of another scheme. It returns allowed media, or None to refuse.
    """

    def register(resolver: R) -> R:
        _resolvers[agent] = resolver
        return resolver

    return register


async def attached_media(context: TurnContext) -> list[Media]:
    """A model cannot open what is pasted or uploaded in Teams, so the kit fetches that from Microsoft for it."""
    attachments = context.activity.attachments
    if context.reference.channel == "msteams" and any(
        one.content_type in (TEAMS_FILE, "image/*") for one in attachments
    ):
        files = await context.download_files(max_bytes=MAX_DOWNLOAD_BYTES)
        return [Media.from_bytes(file.content, file.content_type, file.name) for file in files]
    linked = [
        Media(uri=one.content_url, media_type=one.content_type or "", name=one.name or "")
        for one in attachments
        if one.content_url
    ]
    return await admit_media(context, linked)


async def admit_media(context: TurnContext, media: list[Media]) -> list[Media]:
    """The media as a model may be given it. Raises `Declined` if any of it is not allowed."""
    if len(media) > MAX_MEDIA:
        raise Declined("AK710", f"A message can have {MAX_MEDIA} attachments. Send fewer.")
    return [await _admit(context, one.model_copy(update={"uri": one.uri.strip()})) for one in media]


async def _admit(context: TurnContext, media: Media) -> Media:
    if _is_allowed(media.uri):
        return media
    resolver = _resolvers.get(runtime_of(context).agent)
    resolved = await resolver(context, media) if resolver else None
    if not resolved or not _is_allowed(resolved.uri):
        raise Declined("AK711", "That attachment cannot be used. Send the file itself, or a public https link.")
    return resolved


def _is_allowed(uri: str) -> bool:
    if _DATA_URI.match(uri):
        return True
    return is_public_link(uri) and not _CONTROL_CHARACTER.search(uri)
