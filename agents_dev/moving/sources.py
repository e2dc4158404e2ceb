"""Reads the Agents SDK's Blob and Cosmos DB layouts. Nothing here writes."""

import codecs
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from azure.cosmos.aio import ContainerProxy
from azure.cosmos.partition_key import NonePartitionKeyValue
from azure.storage.blob.aio import ContainerClient
from pydantic_core import from_json

MAX_BLOB_BYTES = 4_000_000


class SdkRecord(NamedTuple):
    """One record in the Agents SDK's store, not yet read."""

    key: str
    written: float
    """In epoch seconds."""
    load: Callable[[], Awaitable[object]]
    """Raises `ValueError` if it cannot be read as JSON."""


async def blob_records(container: ContainerClient) -> AsyncIterator[SdkRecord]:
    async def load(name: str, size: int) -> object:
        if size > MAX_BLOB_BYTES:
            raise ValueError(f"it is {size:,} bytes")
        download = await container.download_blob(name) if size else None
        return from_json((await download.readall()).removeprefix(codecs.BOM_UTF8) if download else b"")

    async for blob in container.list_blobs():
        key = blob.name if "/" in blob.name else unquote_plus(blob.name)  # the .NET SDK encodes its keys
        yield SdkRecord(key, blob.last_modified.timestamp(), partial(load, blob.name, blob.size))


async def cosmos_records(container: ContainerProxy) -> AsyncIterator[SdkRecord]:
    by_id = (await container.read())["partitionKey"]["paths"] == ["/id"]

    async def load(name: str) -> object:
        partition: Any = name if by_id else NonePartitionKeyValue
        return (await container.read_item(name, partition)).get("document")

    # An id is escaped, and may have a suffix or be cut short. `realId` is the key as it was.
    async for item in container.query_items("SELECT c.id, c.realId, c._ts FROM c"):
        yield SdkRecord(str(item.get("realId") or item["id"]), item["_ts"], partial(load, item["id"]))
