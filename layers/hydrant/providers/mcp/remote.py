"""One connection for each order, since a worker keeps nothing between two invocations."""

import asyncio
import contextlib
import logging
from functools import partial
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from msgspec.structs import replace
from pydantic import ValidationError

from hydrant.domain.errors import first_of
from hydrant.domain.records import encode
from hydrant.ports.backend import Backend
from hydrant.ports.mcp import (
    MAX_PAGES,
    MAX_TOOLS,
    Answer,
    Endpoint,
    Line,
    Link,
    Order,
    SignInNeeded,
    fingerprint,
)
from hydrant.providers.mcp.resuming import Resuming
from hydrant.providers.mcp.sign_in import SignIn
from hydrant.providers.mcp.transport import MAX_BYTES, Bounded

_GREETING_SECONDS = 25
_CONNECT_SECONDS = 10
_LINE_BYTES = 4000

# It logs whole answers and URLs, with tracebacks, for failures that are reported here anyway.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class SdkRemote:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def ask(self, endpoint: Endpoint, order: Order) -> Answer:
        answer = await self._exchange(endpoint, order)
        # The list comes first, so a session that the server has forgotten shows before the order is sent.
        if order.line and answer.tools is None and not answer.sent:
            return await self._exchange(endpoint, replace(order, line=None))
        return answer

    async def _exchange(self, endpoint: Endpoint, order: Order) -> Answer:
        has_key = any(name.lower() == "authorization" for name in endpoint.headers)
        sign_in, exchange = SignIn(self._backend, endpoint), _Exchange(endpoint, order)
        try:
            await exchange.run(None if has_key else sign_in.auth)
        except Exception as raised:  # noqa: BLE001 (a server's answer can make the SDK raise anything)
            if isinstance(error := first_of(raised), oauth.AuthorizationRequiredError):
                raise SignInNeeded(partial(sign_in.begin, error.challenge)) from None
            return exchange.after(error)
        return exchange.answer

    async def begin_sign_in(self, endpoint: Endpoint) -> Link:
        return await SignIn(self._backend, endpoint).begin()

    async def finish_sign_in(self, endpoint: Endpoint, returned: str) -> None:
        await SignIn(self._backend, endpoint).finish(returned)

    async def sign_out(self, endpoint: Endpoint) -> None:
        await SignIn(self._backend, endpoint).end()


class _Exchange:
    def __init__(self, endpoint: Endpoint, order: Order) -> None:
        self._endpoint = endpoint
        self._order = order
        self._answers = list(order.answers)
        self._trouble: list[str] = []
        self._last: dict[str, Any] = {}
        self._done = False
        self.answer = Answer()

    async def run(self, auth: httpx2.Auth | None) -> None:
        endpoint, order = self._endpoint, self._order
        limit = asyncio.timeout(_GREETING_SECONDS)
        wire = Resuming(self._wire(), endpoint.url, order.line)
        async with self._http(auth, wire) as http, limit, self._client(http, auth) as client:
            able = client.server_capabilities.model_dump(exclude_none=True)
            self._note(protocol=client.protocol_version, capabilities=tuple(able))
            if order.expect or order.line or not order.method:
                self._note(tools=await self._tools(client) if "tools" in able else [])
            line = Line(wire.session, self.answer.protocol, self.answer.capabilities)
            if order.method and line.session and "tools" in able and len(encode(line)) <= _LINE_BYTES:
                self._note(line=line)
            offered = (fingerprint(each) for each in self.answer.tools or () if isinstance(each, dict))
            if order.method and (not order.expect or order.expect in offered):
                limit.reschedule(asyncio.get_running_loop().time() + endpoint.seconds)
                self._note(sent=True)
                self._note(result=await self._result(client))
            self._done = True
            # Saying goodbye must not cost the answer.
            limit.reschedule(asyncio.get_running_loop().time() + 2)

    def after(self, error: Exception) -> Answer:
        if self._done:
            return self.answer
        match error:
            case TimeoutError() | httpx2.TimeoutException():
                fault = "it did not answer in time"
            case MCPError() if not (self._trouble or isinstance(error, ConnectionClosedError)):
                data = encode(error.error.data).decode() if error.error.data else ""
                return replace(self.answer, refusal=f"{error.error.message} {data}".strip())
            case MCPError():
                fault = ", ".join([*self._trouble, error.error.message])
            case httpx2.HTTPError() | oauth.OAuthError() | RuntimeError():
                fault = (self._trouble or [str(error) or type(error).__name__])[0]
            case _:
                fault = f"its answer makes no sense ({type(error).__name__})"
        return replace(self.answer, fault=fault, line=None)

    def _note(self, **fields: Any) -> None:
        self.answer = replace(self.answer, **fields)

    def _wire(self) -> Bounded:
        return Bounded(self._endpoint.private_hosts, self._trouble)

    def _http(self, auth: httpx2.Auth | None, wire: httpx2.AsyncBaseTransport) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            transport=wire,
            headers=dict(self._endpoint.headers),
            auth=auth,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )

    def _client(self, http: httpx2.AsyncClient, auth: httpx2.Auth | None) -> Client:
        url = self._endpoint.url
        if self._endpoint.sse:
            make: Any = lambda **_: self._http(auth, self._wire())  # noqa: E731
            transport = sse_client(url, httpx_client_factory=make, max_sse_event_size=MAX_BYTES)
        else:
            transport = streamable_http_client(
                url, http_client=http, terminate_on_close=not self._order.method, max_sse_event_size=MAX_BYTES
            )
        return Client(
            transport,
            mode="legacy" if self._endpoint.sse or self._order.line else "auto",
            client_info=types.Implementation(name="Hydrant", version="1"),
            elicitation_callback=self._elicit,
            elicitation_capabilities=types.ElicitationCapability(form=types.FormElicitationCapability()),
            validate_tool_results=False,  # that would run the server's own patterns here
            middleware=[self._keep],
            cache=None,
        )

    async def _keep(self, message: Any, call_next: Any) -> Any:
        """The SDK refuses a whole list for one odd tool, so it sees only what it needs for its headers."""
        result = await call_next(message)
        if message.method in ("tools/list", self._order.method):
            self._last = dict(result)
        if message.method != "tools/list":
            return result
        called = (each for each in result.get("tools") or () if isinstance(each, dict))
        called = (each for each in called if fingerprint(each) == self._order.expect)
        return {**result, "tools": [each for each in called if b"x-mcp-header" in encode(each)]}

    async def _tools(self, client: Client) -> list[Any]:
        found: list[Any] = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            found += self._last.get("tools") or ()
            if page.next_cursor in (None, "", cursor) or len(found) > MAX_TOOLS:
                break
            cursor = page.next_cursor
        return found

    async def _result(self, client: Client) -> dict[str, Any]:
        """As the server gave it, even if the SDK finds fault with a part."""
        params = self._order.params
        requests: dict[str, Any] = {
            "tools/call": client.call_tool,
            "resources/list": client.list_resources,
            "resources/templates/list": client.list_resource_templates,
            "resources/read": client.read_resource,
            "prompts/list": client.list_prompts,
            "prompts/get": client.get_prompt,
        }
        self._last = {}
        with contextlib.suppress(ValidationError):
            await requests[self._order.method](**params)
        return self._last

    async def _elicit(self, context: object, params: types.ElicitRequestParams) -> Any:
        if self._answers:
            return types.ElicitResult(action="accept", content=self._answers.pop(0))
        self._note(question=self.answer.question or params.model_dump(mode="json", by_alias=True))
        if self._last.get("resultType") == "input_required":  # then the request is not sent again
            return types.ErrorData(code=types.INVALID_REQUEST, message="It needs input that it did not get.")
        return types.ElicitResult(action="cancel")
