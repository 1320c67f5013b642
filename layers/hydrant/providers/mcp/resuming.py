"""Carries an older server's session from one connection to the next. The SDK's client always greets anew."""

import httpx2
import msgspec

from hydrant.ports.mcp import Line

_HEADER = "mcp-session-id"


class _Sent(msgspec.Struct):
    method: str = ""
    id: int | str | None = None


class Resuming(httpx2.AsyncBaseTransport):
    """With a `line`, it answers the greeting as the server once did. `session` is the id that is in use."""

    def __init__(self, inner: httpx2.AsyncBaseTransport, url: str, line: Line | None) -> None:
        self._inner = inner
        self._url = url
        self._line = line
        self.session = line.session if line else ""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if (line := self._line) and request.method == "POST" and request.url == self._url:
            sent = msgspec.json.decode(await request.aread(), type=_Sent)
            if sent.method == "notifications/initialized":
                return httpx2.Response(202)
            if sent.method == "initialize":
                result = {
                    "protocolVersion": line.protocol,
                    "capabilities": {name: {} for name in line.capabilities},
                    "serverInfo": {"name": "", "version": ""},
                }
                body = {"jsonrpc": "2.0", "id": sent.id, "result": result}
                return httpx2.Response(200, headers={_HEADER: line.session}, json=body)
        self.session = request.headers.get(_HEADER, self.session)
        return await self._inner.handle_async_request(request)

    async def aclose(self) -> None:
        await self._inner.aclose()
