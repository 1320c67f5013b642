"""OpenAI's /embeddings call, which Gemini and local servers answer too."""

from collections.abc import Sequence

from msgspec import Struct

from hydrant.config.embeddings import EmbeddingConfig
from hydrant.ports.embeddings import Embedded
from hydrant.providers.plain_calls import bearer, decoded, post
from hydrant.providers.transport import http_client


class _Vector(Struct):
    embedding: list[float]
    index: int | None = None  # Gemini leaves out a zero


class _Usage(Struct):
    prompt_tokens: int | None = None


class _Answer(Struct):
    data: list[_Vector]
    usage: _Usage | None = None


class OpenAIEmbedder:
    def __init__(self, config: EmbeddingConfig, base_url: str, key: str | None) -> None:
        self._client = http_client(base_url)
        self._url = f"{base_url.rstrip('/')}/embeddings"
        self._headers = bearer(key)
        self._fields = {"model": config.model} | (
            {"dimensions": config.dimensions} if config.dimensions else {}
        )

    async def embed(self, texts: Sequence[str]) -> Embedded:
        body = self._fields | {"input": list(texts)}
        answer = decoded(await post(self._client, self._url, headers=self._headers, json=body), _Answer)
        vectors = [each.embedding for each in sorted(answer.data, key=lambda each: each.index or 0)]
        return Embedded(vectors, max(0, (answer.usage and answer.usage.prompt_tokens) or 0))

    async def close(self) -> None:
        await self._client.aclose()
