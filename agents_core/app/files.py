"""Fetches the files that come with a message. Their addresses are a client's word, and are treated so."""

import base64
import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from urllib.parse import unquote_to_bytes

import aiohttp
from yarl import URL

from agents_core.errors import ChannelError, Declined
from agents_core.schema.activity import Attachment, ConversationReference
from agents_core.schema.base import dig_text
from agents_core.services import Services

MAX_FILES = 20
MAX_REDIRECTS = 3
TEAMS_FILE = "application/vnd.microsoft.teams.file.download.info"
TRANSFER_TIMEOUT = aiohttp.ClientTimeout(total=120, sock_connect=5, sock_read=30)
SHAREPOINT_HOSTS = ("sharepoint.com", "sharepoint.us", "sharepoint-mil.us", "svc.ms")
# Anybody can own a name under these, so they never get a token.
_FILE_HOSTS = (*SHAREPOINT_HOSTS, "blob.core.windows.net", "blob.core.usgovcloudapi.net", "asm.skype.com")
_CONNECTOR_FILE = re.compile(r"(/[\w-]+){0,3}/v3/attachments/[\w-]+/views/\w+", re.ASCII)
_AUTHORITY = re.compile(r"[^/?#]*/[\t\r\n]*/([^/?#]*)")
_MAX_AUTHORITY = 300  # more than any host name and port


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file or a pasted image that came with a message."""

    name: str
    """With no folder in it. A pasted image has none."""
    content_type: str
    content: bytes = field(repr=False)


async def download_files(
    services: Services,
    reference: ConversationReference,
    attachments: Sequence[Attachment],
    max_bytes: int,
    hosts: Sequence[str],
) -> list[InputFile]:
    """Fetches each attachment that has an address, up to `max_bytes` in all."""
    wanted = [attachment for attachment in attachments if _address_of(attachment)]
    if len(wanted) > MAX_FILES:
        raise Declined("AK410", f"That is too many files. Send at most {MAX_FILES} at a time.")
    download = _Download(services, reference, max_bytes, hosts)
    files = []
    for attachment in wanted:
        name = PureWindowsPath(attachment.name or "").name.strip(". ")
        content, served_as = await download.fetch(_address_of(attachment))
        types = (attachment.content_type, mimetypes.guess_file_type(name)[0], served_as)
        known = (one for one in types if one and one != TEAMS_FILE and "*" not in one)
        files.append(InputFile(name, next(known, "application/octet-stream"), content))
    return files


def _address_of(attachment: Attachment) -> str:
    if attachment.content_type == TEAMS_FILE:
        return dig_text(attachment.content, "downloadUrl")
    return attachment.content_url or ""


def _parse_url(address: str) -> URL:
    # Encoding a host name takes quadratic time, so its length is checked first.
    authority = _AUTHORITY.match(address)
    if authority and len(authority[1]) > _MAX_AUTHORITY:
        raise ValueError("The host name is too long")
    return URL(address, encoded=address.isascii() and " " not in address)


def checked_url(services: Services, address: str, hosts: Sequence[str], base: URL | None = None) -> URL:
    """The address as a URL, if it is https on one of `hosts`, or on a host that replies may go to."""
    try:
        url = (base or URL()).join(_parse_url(address))
        listed = any(f".{url.host}".lower().endswith(f".{host.lower()}") for host in hosts)
        plain = re.fullmatch(r"[\w.:\[\]-]+", url.raw_authority, re.ASCII)
        public = listed and url.scheme == "https" and url.port == 443 and not services.settings.anonymous
        if plain and (public or services.rest.trusts(str(url.origin()))):
            return url
    except ValueError:
        pass
    raise Declined("AK411", "That file is in a place that I do not connect to. Attach it to the message instead.")


class _Download:
    """The downloads of one message, which share a limit on their size."""

    def __init__(
        self, services: Services, reference: ConversationReference, max_bytes: int, hosts: Sequence[str]
    ) -> None:
        self._services = services
        self._reference = reference
        self._hosts = (*_FILE_HOSTS, *hosts)
        self._limit = max_bytes
        self._left = max_bytes

    async def fetch(self, address: str) -> tuple[bytes, str]:
        """The content at an address, and the type that it was served as."""
        if address[:5].lower() == "data:":
            return self._decode(address[5:])
        with self._services.telemetry.hiding_urls():  # the address is itself a credential
            return await self._download(checked_url(self._services, address, self._hosts))

    async def _download(self, url: URL) -> tuple[bytes, str]:
        headers = await self._authorization(url)
        try:
            for _ in range(MAX_REDIRECTS + 1):
                get = self._services.http.get(url, headers=headers, allow_redirects=False, timeout=TRANSFER_TIMEOUT)
                async with get as answer:
                    if answer.status == 200:
                        return await self._read(answer), answer.content_type
                    if answer.status not in (301, 302, 303, 307, 308):
                        break
                    url = checked_url(self._services, answer.headers.get("Location", ""), self._hosts, url)
                    headers = {}  # the token does not follow a redirect
        except (aiohttp.ClientError, TimeoutError) as cause:
            # Only the kind of error is kept: its text can quote the address, which is itself a credential.
            raise ChannelError(f"A download from {url.host} failed ({type(cause).__name__}).") from None
        raise ChannelError(f"A download from {url.host} was answered {answer.status}.", status=answer.status)

    async def _authorization(self, url: URL) -> dict[str, str]:
        """Only an attachment on this conversation's own connector gets the token: no other host, and no other path."""
        origin = str(url.origin())
        ours = f"{self._reference.service_url}/".startswith(f"{origin}/") and self._services.rest.trusts(origin)
        if not ours or not _CONNECTOR_FILE.fullmatch(url.raw_path):
            return {}
        return await self._services.connector(self._reference).headers(origin)

    async def _read(self, answer: aiohttp.ClientResponse) -> bytes:
        self._check(answer.content_length or 0)
        chunks = [self._spend(chunk) async for chunk in answer.content.iter_any()]
        return b"".join(chunks)

    def _decode(self, uri: str) -> tuple[bytes, str]:
        kind, _, text = uri.partition(",")
        data = unquote_to_bytes(text)
        try:
            content = base64.b64decode(data + b"==") if kind.lower().endswith(";base64") else data
        except ValueError:
            raise Declined("AK412", "That file is damaged. Send it again.") from None
        return self._spend(content), kind.partition(";")[0]

    def _spend(self, data: bytes) -> bytes:
        self._check(len(data))
        self._left -= len(data)
        return data

    def _check(self, size: int) -> None:
        if size > self._left:
            raise Declined("AK410", f"That is too large. The files of one message can be {self._limit:,} bytes in all.")
