"""A row's payload: in the row when small, in a blob when large."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from hydrant.domain.inbox import Item
from hydrant.domain.records import FORMAT
from hydrant.domain.sessions import fresh_key
from hydrant.ports.blobs import Blobs
from hydrant.ports.table import Row, Value

# A hundred of these fit one DynamoDB transaction.
INLINE_BYTES = 32_000

_decode_item = msgspec.json.Decoder(Item).decode

T = TypeVar("T")


async def pack(blobs: Blobs, session: str, data: bytes) -> dict[str, Value]:
    if len(data) <= INLINE_BYTES:
        return {"data": data}
    # A fresh key each time, so that a worker that has lost its lease overwrites nothing.
    key = fresh_key(session)
    await blobs.put(key, data)
    return {"blob": key}


async def unpack(blobs: Blobs, row: Row) -> bytes:
    """Empty if the payload is gone, or in a format that this release does not know."""
    if row.get("v") != FORMAT:
        return b""
    data = await blobs.get(row["blob"]) if isinstance(row.get("blob"), str) else row.get("data")
    return data if isinstance(data, bytes) else b""


async def load(blobs: Blobs, row: Row, decode: Callable[[bytes], T]) -> T | None:
    """None if the payload is gone or damaged."""
    try:
        return decode(await unpack(blobs, row))
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


async def load_item(blobs: Blobs, row: Row) -> Item | None:
    return await load(blobs, row, _decode_item)
