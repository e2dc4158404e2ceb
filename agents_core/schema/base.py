"""What every wire type has in common."""

from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

type Json = dict[str, Any]

MAX_LIST_ITEMS = 25_000  # as many as a team has members
Bounded = Field(max_length=MAX_LIST_ITEMS, fail_fast=True)
"""For a list that a client fills. Without `fail_fast`, each bad item would cost an error of its own."""

# Relays written in .NET send null where Teams leaves a field out.
NullAsText = BeforeValidator(lambda value: "" if value is None else value)
NullAsList = BeforeValidator(lambda value: [] if value is None else value)
NullAsObject = BeforeValidator(lambda value: {} if value is None else value)
NullAsAbsent = BeforeValidator(
    lambda value: {name: one for name, one in value.items() if one is not None} if isinstance(value, dict) else value
)


class WireModel(BaseModel):
    """The base of the protocol's types: snake_case in Python and camelCase on the wire.

    Unknown fields are kept, and readable as attributes.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="allow",
        defer_build=True,
        hide_input_in_errors=True,
    )

    def to_wire(self) -> Json:
        """The fields that were set, as JSON with camelCase names."""
        return self.model_dump(mode="json", exclude_unset=True)


class LenientModel(WireModel):
    """A payload in which a field may be null, or begin with a capital as in Teams' meeting events."""

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, fields: object) -> object:
        if isinstance(fields, dict):
            return {name[:1].lower() + name[1:]: value for name, value in fields.items() if value is not None}
        return {} if fields is None else fields


def dig(value: object, *path: str) -> Any:
    """The value at `path` in client JSON, or None where the JSON has another shape."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def dig_text(value: object, *path: str) -> str:
    """The text at `path` in client JSON, or "" where there is none."""
    found = dig(value, *path)
    return found if isinstance(found, str) else ""
