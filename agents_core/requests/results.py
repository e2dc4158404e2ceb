"""What an action returns: the value that is kept, and the message that is sent."""

from pydantic_core import to_json

from agents_core.errors import StateError
from agents_core.schema.activity import Activity, Attachment, card_message
from agents_core.schema.base import WireModel, dig
from agents_core.schema.invoke import ADAPTIVE_CARD

MAX_RESULT_BYTES = 400_000


def as_message(result: object) -> Activity | None:
    """Text, an activity, an attachment or an Adaptive Card is sent. Other data is only kept."""
    if isinstance(result, Activity):
        return result
    if isinstance(result, Attachment):
        return Activity(type="message", attachments=[result])
    if isinstance(result, dict) and dig(result, "type") == "AdaptiveCard":
        return card_message(ADAPTIVE_CARD, result)
    if isinstance(result, str) and result:
        return Activity(type="message", text=_encodable(result))
    return None


def as_json(result: object) -> str:
    """Raises `StateError` if it cannot be kept."""
    if isinstance(result, WireModel):
        result = result.to_wire()
    try:
        value = _encodable(result) if isinstance(result, str) else result
        data = to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=str)
    except ValueError as error:
        raise StateError("AK512", f"What an action returned cannot be kept: {error}.") from None
    if len(data) > MAX_RESULT_BYTES:
        raise StateError("AK512", f"An action returned {len(data):,} bytes, and can return {MAX_RESULT_BYTES:,}.")
    return data.decode()


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
