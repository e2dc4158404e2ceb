"""The three scopes of state that a handler sees."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from agents_core.errors import DefinitionError, StateError, describe

MAX_STATE_BYTES = 500_000
_SURELY_SHALLOW = 100
_MASK = b'"**********"'  # all that pydantic saves of a secret


class StateShape:
    """Turns stored JSON into a scope's model or dict, and back."""

    def __init__(self, scope: str, model: Any) -> None:
        if model is not dict and not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise DefinitionError("AK201", f"{scope}= takes dict or a pydantic model, not {model!r}.")
        fields = getattr(model, "model_fields", {})
        if required := [name for name, field in fields.items() if field.is_required()]:
            raise DefinitionError("AK201", f"{scope} state starts empty. Give defaults to: {', '.join(required)}.")
        self._scope = scope
        self._model: Any = model

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        if self._model is dict:
            return TypeAdapter(dict[str, JsonValue], config=ConfigDict(allow_inf_nan=False))
        return TypeAdapter(self._model)

    def load(self, stored: str) -> Any:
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
        """Refuses what the next turn could not load. Keys in `stored` that the model does not know are kept."""
        try:
            if self._model is dict:
                data = self._dump(self._adapter.validate_python(value))
            else:
                data = self._dump(value)
                if stored != "{}" and (known := self._dump(self.load(stored))) != stored.encode():
                    data = self._with_unknown(from_json(stored), from_json(known), data)
                if _MASK in data and "Secret" in repr(self._adapter.core_schema):
                    raise StateError("AK203", f"The {self._scope} state was not saved: it cannot hold a secret.")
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

    def _with_unknown(self, stored: Any, known: Any, data: bytes) -> bytes:
        """A renamed field's old key looks unknown, but the model reads it. Kept, it would undo every later change."""
        changed = from_json(data)
        meant = self._reread(data)
        unknown: set[str] = set()

        def merged(keep: Callable[[str], object]) -> bytes:
            return to_json(_keep_unknown(stored, known, changed, keep))

        def note(name: str) -> bool:
            unknown.add(name)
            return True

        def harmless(names: list[str]) -> set[str]:
            """Halves the names that do harm together, so that a few among thousands are found in a few tries."""
            if self._reread(merged(set(names).__contains__)) == meant:
                return set(names)
            middle = len(names) // 2
            return harmless(names[:middle]) | harmless(names[middle:]) if middle else set()

        everything = merged(note)
        if not unknown or self._reread(everything) == meant:
            return everything
        return merged(harmless(sorted(unknown)).__contains__)

    def _reread(self, data: bytes) -> bytes | None:
        try:
            return self._dump(self._adapter.validate_json(data, by_name=True))
        except ValidationError:
            return None


def _keep_unknown(stored: Any, known: Any, changed: Any, keep: Callable[[str], object]) -> Any:
    """`changed`, plus the keys to `keep` that `stored` has and the model's reading of it, `known`, lacks."""
    if isinstance(stored, dict) and isinstance(known, dict) and isinstance(changed, dict):
        merged = {key: _keep_unknown(stored.get(key), known.get(key), value, keep) for key, value in changed.items()}
        return {key: value for key, value in stored.items() if key not in known and keep(key)} | merged
    if isinstance(stored, list) and isinstance(known, list) and isinstance(changed, list) and len(stored) == len(known):
        # An item that is unchanged is found wherever it moved. An edited one is taken to have kept its place.
        unclaimed: dict[bytes, list[int]] = {}
        for index, item in reversed(list(enumerate(known))):
            unclaimed.setdefault(to_json(item), []).append(index)
        origins = [places.pop() if (places := unclaimed.get(to_json(item))) else None for item in changed]
        edited = set(range(len(known))) - set(origins) if len(changed) >= len(known) else set()
        origins = [index if origin is None and index in edited else origin for index, origin in enumerate(origins)]
        return [
            item if origin is None else _keep_unknown(stored[origin], known[origin], item, keep)
            for origin, item in zip(origins, changed, strict=True)
        ]
    return changed


class Scope:
    """One scope during one turn. It is parsed when first used."""

    __slots__ = ("_shape", "_stored", "_value")

    def __init__(self, shape: StateShape, stored: str) -> None:
        self._shape = shape
        self._stored = stored
        self._value: Any = None

    def get(self) -> Any:
        if self._value is None:
            self._value = self._shape.load(self._stored)
        return self._value

    def replace(self, value: Any) -> None:
        self._stored = "{}"
        self._value = self._shape.load("{}") if value is None else value

    def dump(self) -> str:
        """Its JSON as it now stands."""
        return self._stored if self._value is None else self._shape.save(self._value, self._stored)


class TurnState[C = Any, U = Any]:
    """The `conversation`, `user` and `temp` scopes. Assigning to one replaces all that it held. `del` empties it."""

    __slots__ = ("_conversation", "_user", "temp")

    def __init__(self) -> None:
        self._conversation: Scope | None = None
        self._user: Scope | None = None
        self.temp: dict[str, Any] = {}

    @property
    def is_open(self) -> bool:
        return self._conversation is not None

    def open(self, conversation: Scope, user: Scope | None) -> None:
        self._conversation = conversation
        self._user = user

    def close(self) -> None:
        self._conversation = None
        self._user = None

    def check(self) -> None:
        """Raises now what saving it would raise."""
        for scope in filter(None, (self._conversation, self._user)):
            scope.dump()

    def _open(self, scope: Scope | None) -> Scope:
        if self._conversation is None:
            raise DefinitionError(
                "AK205",
                "State is not open here. Selectors and state=False routes have none, an action needs state=True, "
                "and it closes when the handler returns.",
            )
        if scope is None:
            raise DefinitionError(
                "AK204",
                "context.state.user is not set up. Pass user=YourModel to AgentApplication; "
                "the activity must also name its sender.",
            )
        return scope

    @property
    def conversation(self) -> C:
        return cast("C", self._open(self._conversation).get())

    @conversation.setter
    def conversation(self, value: C) -> None:
        self._open(self._conversation).replace(value)

    @conversation.deleter
    def conversation(self) -> None:
        self._open(self._conversation).replace(None)

    @property
    def user(self) -> U:
        return cast("U", self._open(self._user).get())

    @user.setter
    def user(self, value: U) -> None:
        self._open(self._user).replace(value)

    @user.deleter
    def user(self) -> None:
        self._open(self._user).replace(None)
