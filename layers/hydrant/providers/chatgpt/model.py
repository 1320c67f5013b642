"""The Responses wire, under the rules for a ChatGPT plan."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing

import httpx2

from hydrant.config.models import ModelConfig
from hydrant.domain.records import encode
from hydrant.domain.transcript import AssistantMessage, ModelReply
from hydrant.ports.models import ModelError, ModelRequest
from hydrant.providers.chatgpt.access import SIGN_IN, Access
from hydrant.providers.chatgpt.store import Tokens
from hydrant.providers.failures import from_connection, from_response
from hydrant.providers.responses import ResponsesReader, ResponsesWire
from hydrant.providers.streaming import Json, StreamingModel
from hydrant.providers.transport import HEADERS, http_client, read_events

_NAMESPACE = "hydrant"
_BYTES_PER_TOKEN = 4


class PlanModel:
    def __init__(self, config: ModelConfig, url: str, headers: Mapping[str, str], access: Access) -> None:
        self._config = config
        self._endpoint = _Endpoint(url, headers, access)

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> ModelReply:
        wire = _Wire(self._config, request.max_output_tokens or self._config.max_output_tokens)
        return await StreamingModel(wire, self._endpoint).complete(request, on_text)

    async def close(self) -> None:
        await self._endpoint.close()


class _Wire:
    def __init__(self, config: ModelConfig, limit: int | None) -> None:
        self._responses = ResponsesWire(config)
        self._limit = limit

    def body(self, request: ModelRequest) -> Json:
        body = self._responses.body(request)
        body.pop("max_output_tokens", None)
        if system := body.pop("instructions", ""):
            body["input"].insert(0, {"role": "developer", "content": system})
        if tools := body.get("tools"):
            group = {"type": "namespace", "name": _NAMESPACE, "description": "Your tools.", "tools": tools}
            body["tools"] = [group]
        for item in body["input"]:
            if item.get("type") == "function_call":
                item.setdefault("namespace", _NAMESPACE)
        return body

    def reader(self) -> "_Reader":
        return _Reader(self._limit)


class _Reader:
    """A plan takes no output limit, so this hangs up on an answer that has grown past it."""

    def __init__(self, limit: int | None) -> None:
        self.finished = False
        self._responses = ResponsesReader()
        self._room = limit * _BYTES_PER_TOKEN if limit else float("inf")
        self._text: list[str] = []

    def feed(self, event: Json) -> str:
        if isinstance(delta := event.get("delta"), str):
            self._room -= len(delta.encode(errors="replace"))
        if self._room < 0:
            self.finished = True
            raise ModelError("unavailable", "the answer passed its limit")  # ends the stream, not the reply
        self._text.append(self._responses.feed(event))
        self.finished = self._responses.finished
        return self._text[-1]

    def reply(self) -> ModelReply:
        if self._room < 0:
            return ModelReply(AssistantMessage("".join(self._text)), "length")
        return self._responses.reply()


class _Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str], access: Access) -> None:
        self._url = url
        self._http = http_client(url)
        self._headers = HEADERS | {name.lower(): value for name, value in headers.items()}
        self._access = access

    async def events(self, body: Json) -> AsyncGenerator[Json, None]:
        tokens = await self._access.tokens()
        response = await self._post(body, tokens)
        if response.status_code == httpx2.codes.UNAUTHORIZED:
            # Only a refresh tells a stale token from an app that was disconnected.
            response = await self._post(body, await self._access.tokens(refused=tokens.access))
        if response.status_code == httpx2.codes.UNAUTHORIZED:
            raise ModelError("denied", f"OpenAI does not accept the ChatGPT sign-in, so {SIGN_IN}; HTTP 401")
        if not response.is_success:
            raise from_response(response)
        response.headers.setdefault("content-type", "text/event-stream")  # it is reported to send none
        async with aclosing(read_events(response)) as events:
            async for event in events:
                yield event

    async def _post(self, body: Json, tokens: Tokens) -> httpx2.Response:
        if tokens.api_url != self._url:
            raise ModelError("denied", f"the ChatGPT sign-in was made for another base_url, so {SIGN_IN}")
        headers = self._headers | {"authorization": f"Bearer {tokens.access}"}
        request = self._http.build_request(
            "POST", f"{self._url}/responses", content=encode(body), headers=headers
        )
        try:
            response = await self._http.send(request, stream=True)
            if not response.is_success:
                await response.aread()
        except httpx2.RequestError as error:
            raise from_connection(error, request) from None
        return response

    async def close(self) -> None:
        await self._http.aclose()
