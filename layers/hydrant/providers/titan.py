"""Titan's text embeddings on Amazon Bedrock, which take one text per request."""

import asyncio
from collections.abc import Sequence
from urllib.parse import quote

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session
from msgspec import Struct

from hydrant.config.embeddings import EmbeddingConfig
from hydrant.domain.records import encode
from hydrant.ports.embeddings import Embedded
from hydrant.ports.models import ModelError
from hydrant.providers.bedrock_place import NO_CREDENTIALS, place_of
from hydrant.providers.plain_calls import bearer, decoded, post
from hydrant.providers.transport import http_client

_AT_ONCE = 8
_JSON = {"content-type": "application/json", "accept": "application/json"}


class _Answer(Struct, rename="camel"):
    embedding: list[float]
    input_text_token_count: int = 0


class TitanEmbedder:
    """Signs with the AWS credentials of the process, unless there is a Bedrock API key."""

    def __init__(self, config: EmbeddingConfig, key: str | None) -> None:
        self._region, base_url = place_of(config)
        self._client = http_client(base_url)
        self._url = f"{base_url.rstrip('/')}/model/{quote(config.model, safe='')}/invoke"
        self._key = key
        self._session = Session()
        self._fields = {"dimensions": config.dimensions} if config.dimensions else {}

    async def embed(self, texts: Sequence[str]) -> Embedded:
        answers: list[_Answer] = []
        for start in range(0, len(texts), _AT_ONCE):
            calls = map(self._one, texts[start : start + _AT_ONCE])
            outcomes = await asyncio.gather(*calls, return_exceptions=True)
            answers += (outcome for outcome in outcomes if isinstance(outcome, _Answer))
            for error in (outcome for outcome in outcomes if isinstance(outcome, BaseException)):
                if isinstance(error, ModelError) and answers:
                    error.billed = True
                raise error
        return Embedded([a.embedding for a in answers], sum(a.input_text_token_count for a in answers))

    async def close(self) -> None:
        await self._client.aclose()

    async def _one(self, text: str) -> _Answer:
        body = encode({"inputText": text, **self._fields})
        headers = _JSON | bearer(self._key) if self._key else await asyncio.to_thread(self._signed, body)
        return decoded(await post(self._client, self._url, headers=headers, content=body), _Answer)

    def _signed(self, body: bytes) -> dict[str, str]:
        request = AWSRequest("POST", self._url, _JSON, body)
        try:
            if not (credentials := self._session.get_credentials()):
                raise ModelError("denied", NO_CREDENTIALS)
            SigV4Auth(credentials.get_frozen_credentials(), "bedrock", self._region).add_auth(request)
        except (BotoCoreError, ClientError) as error:
            raise ModelError("denied", NO_CREDENTIALS) from error
        return dict(request.headers.items())
