"""A model is a wire, which knows the format, and an endpoint, which knows the SDK."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, Protocol

from hydrant.domain.text import well_formed
from hydrant.domain.transcript import ModelReply
from hydrant.ports.models import ModelError, ModelRequest
from hydrant.providers.failures import UNREADABLE, from_error

Json = dict[str, Any]

# After its last word a stream is read on, for late usage and so that the connection can be used again.
_LINGER_SECONDS = 3
_WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError)


class Reader(Protocol):
    """Puts one reply together."""

    finished: bool

    def feed(self, event: Json) -> str:
        """Take in an event, and return the visible text that it adds."""

    def reply(self) -> ModelReply: ...


class Wire(Protocol):
    def body(self, request: ModelRequest) -> Json: ...

    def reader(self) -> Reader: ...


class Endpoint(Protocol):
    def events(self, body: Json) -> AsyncGenerator[Json, None]:
        """Send one request. Raises ModelError, and nothing of the SDK's."""

    async def close(self) -> None: ...


class StreamingModel:
    def __init__(self, wire: Wire, endpoint: Endpoint) -> None:
        self._wire = wire
        self._endpoint = endpoint

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> ModelReply:
        reader, begun = self._wire.reader(), False
        try:
            async with (
                asyncio.timeout(request.start_seconds) as limit,
                aclosing(self._endpoint.events(self._wire.body(request))) as events,
            ):
                async for event in events:
                    if text := _feed(reader, event):
                        on_text(text)
                    begun = True
                    linger = asyncio.get_running_loop().time() + _LINGER_SECONDS
                    limit.reschedule(linger if reader.finished else None)
        except TimeoutError:
            if not reader.finished:
                silence = f"no answer began within {request.start_seconds} s"
                raise ModelError("unavailable", silence, billed=True) from None
        except ModelError as error:
            if not reader.finished:
                error.billed |= begun
                raise
        if not reader.finished:
            raise ModelError("unavailable", "the answer broke off before its end", billed=begun)
        try:
            return reader.reply()
        except _WRONG_SHAPE as error:
            raise ModelError("unavailable", UNREADABLE, billed=True) from error

    async def close(self) -> None:
        await self._endpoint.close()


def _feed(reader: Reader, event: Json) -> str:
    try:
        if event.get("error") or event.get("type") == "error":
            raise from_error(event)
        return well_formed(reader.feed(event))
    except _WRONG_SHAPE as error:
        raise ModelError("unavailable", UNREADABLE) from error
