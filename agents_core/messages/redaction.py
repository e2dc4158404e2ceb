"""Takes secrets out of an activity's JSON."""

import re
from collections.abc import Collection
from typing import Any

from agents_core.schema.base import Json, dig_text

HIDDEN = "[redacted]"
_SECRET_KEY = re.compile(
    r"(token|secret|password|passcode|api[-_]?key|authorization|authentication"
    r"|signInLink|sasUrl|downloadUrl|uploadUrl|magicCode)$",
    re.IGNORECASE,
)
_SECRET_TEXT = re.compile(
    r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JWT
    r"|(?P<kept>\bBearer |[?&](?:amp;)?(?:t|sig|code|tempauth|\w{0,20}token)=)[\w.~+/=%-]{16,}",
    re.IGNORECASE,
)
_SIGN_IN_CARDS = ("application/vnd.microsoft.card.oauth", "application/vnd.microsoft.card.signin")


def redacted(activity: Json, known: Collection[str]) -> Json:
    """A copy of an activity with its secrets hidden. `known` are secrets to remove wherever they appear."""
    clean: Json = _clean(activity, known)
    name = dig_text(activity, "name")
    value = clean.get("value")
    if name.startswith("signin/") or name == "tokens/response":
        clean["value"] = HIDDEN
    elif activity["type"] == "invoke" and isinstance(value, dict) and value.get("state"):
        value["state"] = HIDDEN  # where cards and message extensions carry a sign-in code
    return clean


def _clean(value: Any, known: Collection[str]) -> Any:
    if isinstance(value, list):
        return [_clean(item, known) for item in value]
    if isinstance(value, dict):
        hidden = {key for key in value if _SECRET_KEY.search(key[-20:])}
        if value.get("contentType") in _SIGN_IN_CARDS or value.get("type") == "signin":
            hidden |= {"content", "value"}
        return {key: HIDDEN if key in hidden else _clean(item, known) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    for secret in known:
        value = value.replace(secret, HIDDEN)
    return _SECRET_TEXT.sub(rf"\g<kept>{HIDDEN}", value)
