"""The HTTP client under both SDKs, and the events in a response.

Requests go through an SDK's `post` as bytes and come back raw. Its typed methods would walk the whole
transcript on every call and build a pydantic model for every chunk.
"""

import json
import ssl
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import TypeVar

import httpx2

from hydrant.domain.errors import ConfigError
from hydrant.ports.models import ModelError
from hydrant.providers.failures import UNREADABLE, from_connection
from hydrant.providers.streaming import Json

_Omit = TypeVar("_Omit")

HEADERS = {"accept": "application/json", "content-type": "application/json", "user-agent": "hydrant"}
_LARGEST_EVENT = 16 * 2**20  # the last event of the Responses wire repeats the whole reply


def http_client(base_url: str) -> httpx2.AsyncClient:
    try:
        usable = (httpx2.URL(base_url).port or 0) < 2**16
    except httpx2.InvalidURL:
        usable = False
    if not usable:
        raise ConfigError("The model's base_url has an invalid host or port.")
    return httpx2.AsyncClient(
        # Plain HTTP never uses the context, so it is spared loading the certificates.
        verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if base_url.startswith("http://") else True,
        timeout=httpx2.Timeout(300, connect=10),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=60),
        # A redirect would carry the configured headers to a host that nobody named.
        follow_redirects=False,
    )


def own_headers(
    defaults: Iterable[str], omit: _Omit, key: str | None, headers: Mapping[str, str]
) -> dict[str, str | _Omit]:
    """Switches off the default headers of an SDK, which mixes in values from the environment."""
    return {
        **{name.lower(): omit for name in defaults},
        **HEADERS,
        "authorization": f"Bearer {key}" if key else omit,
        **{name.lower(): value for name, value in headers.items()},
    }


async def read_events(response: httpx2.Response) -> AsyncGenerator[Json, None]:
    """Server-sent events, or the whole body as one event if the server did not stream.

    The standard library parses them, since it lets half a surrogate pair through.
    """
    try:
        if response.headers.get("content-type", "").startswith("text/event-stream"):
            async for event in httpx2.EventSource(response, _LARGEST_EVENT):
                if event.data:
                    yield {"done": True} if event.data == "[DONE]" else json.loads(event.data)
        else:
            yield json.loads(await response.aread())
    except httpx2.RequestError as error:
        raise from_connection(error, response.request) from error
    except ValueError as error:
        raise ModelError("unavailable", UNREADABLE) from error
    finally:
        await response.aclose()
        if response.headers.get("server") == "llama.cpp":
            # It promises keep-alive and then hangs up, which the next request could run into.
            await response.extensions["network_stream"].aclose()
