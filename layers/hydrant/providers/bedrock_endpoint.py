"""Requests to Claude on Amazon Bedrock, through the anthropic SDK."""

from collections.abc import AsyncGenerator, Mapping
from typing import Any, cast
from urllib.parse import quote

import anthropic
import httpx2
from botocore.eventstream import ParserError
from botocore.exceptions import BotoCoreError, ClientError

from hydrant.config.models import ModelConfig
from hydrant.ports.models import ModelError
from hydrant.providers.anthropic_endpoint import post
from hydrant.providers.bedrock_place import NO_CREDENTIALS, place_of
from hydrant.providers.failures import UNREADABLE, from_connection, from_error
from hydrant.providers.streaming import Json
from hydrant.providers.transport import http_client, own_headers


class BedrockEndpoint:
    """Signs with the AWS credentials of the process, unless there is a Bedrock API key."""

    def __init__(self, config: ModelConfig, key: str | None, headers: Mapping[str, str]) -> None:
        region, base_url = place_of(config)
        self._client = anthropic.AsyncAnthropicBedrock(
            aws_region=region,
            base_url=base_url,
            max_retries=0,
            open_telemetry=False,
            http_client=http_client(base_url),
        )
        self._client.api_key = key  # also displaces a token that the SDK found in the environment
        self._path = f"/model/{quote(config.model, safe=':')}/invoke-with-response-stream"
        self._headers = own_headers(self._client.default_headers, anthropic.omit, None, headers)
        # Bedrock reads betas from the body.
        betas = httpx2.Headers(headers).get_list("anthropic-beta", split_commas=True)
        self._headers["anthropic-beta"] = anthropic.omit
        self._betas = {"anthropic_beta": betas} if betas else {}

    async def events(self, body: Json) -> AsyncGenerator[Json, None]:
        try:
            response = await post(self._client, self._path, self._betas | body, self._headers)
        except (BotoCoreError, ClientError, RuntimeError) as error:  # the last is the SDK's "none found"
            raise ModelError("denied", NO_CREDENTIALS) from error
        # The SDK's stream unpacks AWS's frames. With `object`, it leaves the events as plain JSON.
        client = cast(anthropic.AsyncAnthropic, self._client)
        try:
            async for event in anthropic.AsyncStream[Any](cast_to=object, response=response, client=client):
                yield event
        except anthropic.APIStatusError as error:
            raise from_error(error.body) from None
        except anthropic.APIConnectionError as error:
            raise from_connection(error.__cause__, response.request) from error
        except (ParserError, ValueError) as error:
            raise ModelError("unavailable", UNREADABLE) from error
        finally:
            await response.aclose()

    async def close(self) -> None:
        await self._client.close()
