"""How one scope of state is read from JSON and saved as JSON, with no stored key lost."""

from collections import deque
from collections.abc import Callable, Container
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from agents_core.errors import DefinitionError, StateError, describe
from agents_core.schema.base import Json

MAX_STATE_BYTES = 500_000
_SURELY_SHALLOW = 100
_MASK = b'"**********"'  # all that pydantic saves of a secret
# The search for keys that a model reads parses the state this many times, or this many bytes if that is more.
_SEARCH_TRIES = 256
_SEARCH_BYTES = 20_000_000
_CONTAINERS = frozenset({dict, list})


class StateShape:
    """Turns stored JSON into a scope's model or dict, and back."""

    def __init__(self, scope: str, model: Any) -> None:
        if model is not dict and not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise DefinitionError("AK201", f"{scope}= takes dict or a pydantic model, not {model!r}.")
        fields = getattr(model, "model_fields", {})
        required = [name for name, field in fields.items() if field.is_required()]
        if required:
            raise DefinitionError("AK201", f"{scope} state starts empty. Give defaults to: {', '.join(required)}.")
        self._scope = scope
        self._model: Any = model

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        if self._model is dict:
            return TypeAdapter(dict[str, JsonValue], config=ConfigDict(allow_inf_nan=False))
        return TypeAdapter(self._model)

    def load(self, stored: str) -> Any:
        """The model or dict that stored JSON stands for."""
        try:
            return self._adapter.validate_json(stored, by_name=True)
        except ValidationError as error:
            raise StateError(
                "AK202",
                f"The stored {self._scope} state does not fit its model ({describe(error)}). "
                "It is left as it is. Make the model accept it, or assign new state.",
            ) from None

    def _dump(self, value: Any) -> bytes:
        return self._adapter.dump_json(value, by_alias=False, round_trip=True, warnings=False)

    def save(self, value: Any, stored: str) -> str:
        """The JSON to store. It refuses what the next turn could not load, and keeps keys that the model lacks."""
        try:
            if self._model is dict:
                data = self._dump(self._adapter.validate_python(value))
            else:
                data = self._dump_model(value, stored)
            if len(data) > MAX_STATE_BYTES:
                cause = f"it is {len(data):,} bytes and the limit is {MAX_STATE_BYTES:,}"
            else:
                # A dict was validated above, so only its depth could keep it from loading.
                if self._model is not dict or data.count(b"[") + data.count(b"{") > _SURELY_SHALLOW:
                    self._adapter.validate_json(data, by_name=True)
                return data.decode()
        except ValidationError as error:
            cause = describe(error)
        except PydanticSerializationError as error:
            cause = str(error)
        raise StateError("AK203", f"The {self._scope} state was not saved: {cause}.")

    def _dump_model(self, value: Any, stored: str) -> bytes:
        data = self._dump(value)
        if stored != "{}":
            known = self._dump(self.load(stored))
            if known != stored.encode():
                data = self._with_unknown(stored, known, data)
        if _MASK in data and "Secret" in repr(self._adapter.core_schema):
            raise StateError("AK203", f"The {self._scope} state was not saved: it cannot hold a secret.")
        return data

    def _with_unknown(self, stored: str, known: bytes, data: bytes) -> bytes:
        """`data`, plus the stored keys that the model does not know.

        A renamed field's old key looks unknown, but the model reads it. Kept, it would undo every later change.
        """
        unknown = _UnknownKeys(from_json(stored), from_json(known), from_json(data))
        if not unknown.names:
            return data
        intended = self._reread(data)
        everything = unknown.merged(unknown.names)
        if self._reread(everything) == intended:
            return everything

        def is_ignored(names: list[str]) -> bool:
            return self._reread(unknown.merged(set(names))) == intended

        tries = max(_SEARCH_TRIES, _SEARCH_BYTES // len(everything))
        return unknown.merged(self._find_ignored(sorted(unknown.names), is_ignored, tries))

    def _find_ignored(self, names: list[str], is_ignored: Callable[[list[str]], bool], tries: int) -> set[str]:
        """The names that the model does not read. It bisects, so a few among thousands are found in a few tries."""
        ignored: set[str] = set()
        groups = deque(_halves(names))
        while groups and tries:
            group = groups.popleft()
            tries -= 1
            if is_ignored(group):
                ignored.update(group)
            else:
                groups.extend(_halves(group))
        if groups:
            cause = "its model reads too many old keys to tell them from those that it must keep. Assign a new value"
            raise StateError("AK203", f"The {self._scope} state was not saved: {cause}.")
        return ignored

    def _reread(self, data: bytes) -> bytes | None:
        try:
            return self._dump(self._adapter.validate_json(data, by_name=True))
        except ValidationError:
            return None


def _halves(names: list[str]) -> list[list[str]]:
    middle = len(names) // 2
    return [names[:middle], names[middle:]] if middle else []


class _UnknownKeys:
    """The keys of stored JSON that a model dropped, and where each belongs in the JSON that is about to be saved.

    Args:
        stored: The JSON as it was loaded.
        known: The model's reading of it.
        changed: The model as the turn left it. `merged` edits this in place.
    """

    def __init__(self, stored: Any, known: Any, changed: Any) -> None:
        self.names: set[str] = set()
        self._changed = changed
        self._places: list[tuple[Json, Json, Json]] = []
        """Each object in `changed` that lost keys, with a copy of its own keys, and those that it lost."""
        self._fingerprints: dict[int, int] = {}
        self._numbers: dict[object, int] = {}
        self._compare(stored, known, changed)

    def merged(self, names: Container[str]) -> bytes:
        """The changed JSON, with the unknown keys of these names put back."""
        for target, own, lost in self._places:
            target.clear()
            for name in lost:
                if name in names:
                    target[name] = lost[name]
            target.update(own)
        return to_json(self._changed)

    def _compare(self, stored: Any, known: Any, changed: Any) -> None:
        if isinstance(stored, dict) and isinstance(known, dict) and isinstance(changed, dict):
            lost = {name: value for name, value in stored.items() if name not in known}
            if lost:
                self.names.update(lost)
                self._places.append((changed, dict(changed), lost))
            for name, value in changed.items():
                if type(value) in _CONTAINERS:
                    self._compare(stored.get(name), known.get(name), value)
        elif isinstance(stored, list) and isinstance(known, list) and isinstance(changed, list):
            if len(stored) != len(known):
                return
            for origin, item in zip(self._origins(known, changed), changed, strict=True):
                if origin is not None:
                    self._compare(stored[origin], known[origin], item)

    def _origins(self, known: list[Any], changed: list[Any]) -> list[int | None]:
        """Where in `known` each item of `changed` came from.

        An item that is unchanged is found wherever it moved. An edited one is taken to have kept its place.
        """
        unclaimed: dict[object, list[int]] = {}
        for index in reversed(range(len(known))):
            unclaimed.setdefault(self._fingerprint(known[index]), []).append(index)
        origins: list[int | None] = []
        for item in changed:
            indexes = unclaimed.get(self._fingerprint(item))
            origins.append(indexes.pop() if indexes else None)
        edited = set(range(len(known))) - set(origins) if len(changed) >= len(known) else set()
        return [index if origin is None and index in edited else origin for index, origin in enumerate(origins)]

    def _fingerprint(self, value: Any) -> object:
        """A key that is equal for equal JSON. It is remembered for nested values, so depth adds nothing to the cost."""
        if type(value) not in _CONTAINERS:
            return to_json(value)
        if id(value) in self._fingerprints:
            return self._fingerprints[id(value)]
        is_object = isinstance(value, dict)
        children = value.values() if is_object else value
        if _CONTAINERS.isdisjoint(map(type, children)):
            return to_json(value)
        names = tuple(value) if is_object else None
        content = (names, *map(self._fingerprint, children))
        number = self._numbers.setdefault(content, len(self._numbers))
        self._fingerprints[id(value)] = number
        return number
