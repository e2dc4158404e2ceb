"""The connection to an OpenAI-compatible server. The `openai` package loads at the first call."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from agents_core.errors import AgentsError, Declined, SettingsError
from agents_core.models.content import Message, Text, ToolCall, new_id
from agents_core.schema.base import Json
from agents_core.settings import normalise
from agents_core.turns.runtime import Runtime

if TYPE_CHECKING:
    from openai import AsyncOpenAI
    from openai.types.chat.chat_completion_chunk import ChoiceDelta

AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"
SILENCE_SECONDS = 90
MAX_ANSWER_CHARACTERS = 100_000

_clients: WeakKeyDictionary[Runtime, "AsyncOpenAI"] = WeakKeyDictionary()


class Provider:
    """One assistant's model, and the options that go with each request to it."""

    def __init__(self, client: "AsyncOpenAI | None", model: str, options: Mapping[str, object]) -> None:
        self._client = client
        self._model = model
        self._options = dict(options)

    async def stream(self, runtime: Runtime, request: Json) -> AsyncGenerator[Message]:
        """One answer, as updates to merge. It raises unless the answer is whole, so that half a call never runs."""
        settings = normalise(runtime.environ)
        name = "AZURE_OPENAI_DEPLOYMENT" if "AZURE_OPENAI_ENDPOINT" in settings else "OPENAI_MODEL"
        model = self._model or settings.get(name)
        if not model:
            raise _unset()
        client = self._client or _clients.get(runtime) or await _connect(runtime, settings)
        reader = _Reader()
        ending = None
        try:
            chunks: Any = await client.chat.completions.create(
                model=model, stream=True, extra_body=self._options, **request
            )
            async with chunks:
                async for chunk in chunks:
                    for choice in (chunk.choices or [])[:1]:  # Azure's filter reports have none
                        ending = choice.finish_reason or ending
                        if choice.delta:
                            yield reader.read(choice.delta)
        except Exception as error:
            if getattr(error, "code", None) != "content_filter":
                raise
            ending = "content_filter"
        if ending == "content_filter":
            raise Declined("AK703", "The model's content filter stopped that. Try other words.")
        if ending == "length":
            raise Declined("AK704", "The answer was cut short at the model's length limit. Ask for less at once.")
        if not ending:
            raise AgentsError("AK702", "The model's stream ended before its answer did. Check the model's server.")


class _CallIds(NamedTuple):
    theirs: str | None
    ours: str


class _Reader:
    """Gives each piece an id of ours: servers repeat their own, or send none."""

    def __init__(self) -> None:
        self._id = new_id()
        self._calls: dict[int, _CallIds] = {}
        self._size = 0

    def read(self, delta: "ChoiceDelta") -> Message:
        update = Message(id=self._id, role="assistant")
        text = delta.content or delta.refusal
        if text:
            update.contents.append(Text(id=self._id, text=text))
            self._size += len(text)
        for piece in delta.tool_calls or []:
            known = self._calls.get(piece.index)
            if not known or (piece.id and piece.id != known.theirs):
                known = _CallIds(theirs=piece.id, ours=new_id())
                self._calls[piece.index] = known
            call = ToolCall(id=known.ours)
            if piece.function:
                call.name = piece.function.name or ""
                call.arguments = piece.function.arguments or ""
            update.contents.append(call)
            self._size += max(1, len(call.name) + len(call.arguments))  # or empty pieces could come without end
        if self._size > MAX_ANSWER_CHARACTERS:
            raise Declined("AK704", f"The answer passed {MAX_ANSWER_CHARACTERS:,} characters. Ask for less at once.")
        return update


def _unset() -> SettingsError:
    return SettingsError(
        "AK701",
        "No model is set. Set AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_DEPLOYMENT, or OPENAI_BASE_URL and OPENAI_MODEL.",
    )


async def _connect(runtime: Runtime, settings: Mapping[str, str]) -> "AsyncOpenAI":
    async def own_token() -> str:
        return (await runtime.credential().token(AZURE_SCOPE)).token

    key: str | Callable[[], Awaitable[str]]
    endpoint = settings.get("AZURE_OPENAI_ENDPOINT")
    if endpoint:
        url = f"{endpoint.rstrip('/').removesuffix('/openai/v1')}/openai/v1/"
        key = settings.get("AZURE_OPENAI_API_KEY") or own_token
        if key is own_token and runtime.settings.anonymous:
            raise SettingsError("AK701", "Without credentials the agent has no identity. Set AZURE_OPENAI_API_KEY.")
    elif "OPENAI_BASE_URL" in settings or "OPENAI_API_KEY" in settings:
        url = settings.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
        key = settings.get("OPENAI_API_KEY", "none")
    else:
        raise _unset()
    client = await asyncio.to_thread(_new_client, url, key)
    if _clients.setdefault(runtime, client) is client:
        runtime.spawn(_close_with(runtime))
    return _clients[runtime]


def _new_client(url: str, key: str | Callable[[], Awaitable[str]]) -> "AsyncOpenAI":
    """In a thread, since the imports would hold up every other turn for about a second."""
    try:
        from openai import AsyncOpenAI  # noqa: PLC0415
    except ImportError:
        raise SettingsError("AK701", "An Assistant needs the openai package. Add it to requirements.txt.") from None
    client = AsyncOpenAI(base_url=url, api_key=key, timeout=SILENCE_SECONDS)
    _ = client.chat.completions
    return client


async def _close_with(runtime: Runtime) -> None:
    """A runtime cancels its tasks when it closes."""
    try:
        await asyncio.Event().wait()
    finally:
        await _clients.pop(runtime).close()
