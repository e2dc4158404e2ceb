"""The app package for Teams and Microsoft 365 Copilot."""

import json
from pathlib import Path
from typing import Any

from agents_core.errors import AgentsError
from agents_core.schema.base import Json, dig
from agents_dev.deploy import icons
from agents_dev.deploy.kit import zipped
from agents_dev.host.local_settings import read_json

_VERSION = "1.29"
_LONGEST = {
    ("name", "short"): 30,
    ("description", "short"): 80,
    ("description", "full"): 4000,
    ("developer", "name"): 32,
}


def default_manifest(name: str, bot_id: str, url: str, sign_in_client_id: str) -> Json:
    manifest: Json = {
        "$schema": f"https://developer.microsoft.com/json-schemas/teams/v{_VERSION}/MicrosoftTeams.schema.json",
        "manifestVersion": _VERSION,
        "version": "1.0.0",
        "id": bot_id,
        "name": {"short": name},
        "description": {"short": f"Chat with {name}", "full": f"{name} answers messages and asks for approvals."},
        "developer": {"name": name[:32], "websiteUrl": url, "privacyUrl": url, "termsOfUseUrl": url},
        "icons": {"color": "color.png", "outline": "outline.png"},
        "accentColor": icons.ACCENT,
        "bots": [{"botId": bot_id, "scopes": ["personal", "team", "groupChat", "copilot"]}],
        "copilotAgents": {"customEngineAgents": [{"id": bot_id, "type": "bot"}]},
        "supportsChannelFeatures": "tier1",
        "validDomains": ["token.botframework.com"],
    }
    if sign_in_client_id:
        manifest["webApplicationInfo"] = {"id": sign_in_client_id, "resource": sign_in_resource(bot_id)}
    return manifest


def sign_in_resource(bot_id: str) -> str:
    """The manifest, the registration and the bot's OAuth connection must all have this."""
    return f"api://botid-{bot_id}"


def build(manifest: Json, own: Path) -> bytes:
    """The zip. `own` is a folder that may hold icons, and a manifest.json of changes to `manifest`."""
    path = own / "manifest.json"
    if path.exists():
        # The ids differ between environments, so the file can name them.
        changes = json.dumps(read_json(path, "AK914")).replace("${AGENT_BOT_ID}", manifest["id"])
        manifest = _merge(manifest, json.loads(changes))
    for place, longest in _LONGEST.items():
        text = dig(manifest, *place)
        if not isinstance(text, str) or not 0 < len(text.strip()) <= len(text) <= longest:
            raise AgentsError(
                "AK914", f"Teams takes 1 to {longest} characters for {'.'.join(place)}. Set it in {path}."
            )
    files = {"manifest.json": json.dumps(manifest, indent=2).encode()}
    return zipped(files | {name: _icon(own / name) for name in icons.SIDES})


def _merge(base: Any, changes: Any) -> Any:
    """Null removes a key. A list replaces a list, but each object in it is merged with the one in its place."""
    if isinstance(base, dict) and isinstance(changes, dict):
        merged = base | {key: _merge(base.get(key), value) for key, value in changes.items()}
        return {key: value for key, value in merged.items() if value is not None}
    if isinstance(base, list) and isinstance(changes, list):
        return [*map(_merge, base, changes), *changes[len(base) :]]
    return changes


def _icon(path: Path) -> bytes:
    if not path.is_file():
        return icons.draw(path.name)
    data = path.read_bytes()
    if not icons.fits(path.name, data):
        side = icons.SIDES[path.name]
        raise AgentsError("AK915", f"{path} is not a PNG of {side} by {side} pixels. Teams takes no other.")
    return data
