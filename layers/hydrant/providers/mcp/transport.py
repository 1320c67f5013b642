"""HTTP to an MCP server or to the services that it names: guarded, and bounded in size."""

from collections.abc import AsyncIterator, Collection

import httpx2

from hydrant.outbound.guard import Guard, NotFetched

MAX_BYTES = 12_000_000


class Bounded(httpx2.AsyncBaseTransport):
    """The SDK hides why a request failed, so `trouble` keeps that."""

    def __init__(self, private_hosts: Collection[str], trouble: list[str]) -> None:
        self._guard = Guard(private_hosts)
        self._trouble = trouble
        self._size = 0

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # The limit could not count what a small compressed body grows to.
        request.headers["Accept-Encoding"] = "identity"
        try:
            response = await self._guard.handle_async_request(request)
        except NotFetched as error:
            raise self._failure(str(error)) from None
        if response.headers.get("content-encoding", "identity") != "identity":
            await response.aclose()
            raise self._failure("its answer is compressed, which was not asked for")
        if request.method == "POST":
            self._trouble[:] = [] if response.status_code < 300 else [f"HTTP {response.status_code}"]
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Counted(response.stream, self)
        return response

    async def aclose(self) -> None:
        await self._guard.aclose()

    def count(self, size: int) -> None:
        """Over all its answers, or a list could bring as much again with each of its pages."""
        self._size += size
        if self._size > MAX_BYTES:
            raise self._failure(f"its answer is larger than {MAX_BYTES:,} bytes")

    def _failure(self, reason: str) -> httpx2.TransportError:
        self._trouble[:] = [reason]
        return httpx2.TransportError(reason)


class _Counted(httpx2.AsyncByteStream):
    def __init__(self, inner: httpx2.AsyncByteStream, transport: Bounded) -> None:
        self._inner = inner
        self._transport = transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._inner:
            self._transport.count(len(chunk))
            yield chunk

    async def aclose(self) -> None:
        await self._inner.aclose()
