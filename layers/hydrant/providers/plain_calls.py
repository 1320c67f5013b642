"""One POST whose answer is read whole, with its failures as `ModelError`."""

from typing import Any, TypeVar

import httpx2
import msgspec

from hydrant.ports.models import ModelError
from hydrant.providers.failures import UNREADABLE, from_connection, from_response

T = TypeVar("T")


def bearer(key: str | None) -> dict[str, str]:
    return {"user-agent": "hydrant"} | ({"authorization": f"Bearer {key}"} if key else {})


async def post(client: httpx2.AsyncClient, url: str, **request: Any) -> bytes:
    try:
        response = await client.post(url, **request)
    except httpx2.RequestError as error:
        raise from_connection(error, error.request) from None
    if not response.is_success:
        raise from_response(response)
    return response.content


def decoded(answer: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(answer, type=shape)
    except msgspec.DecodeError:
        raise ModelError("unavailable", UNREADABLE) from None
