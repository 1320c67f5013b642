"""OpenAI's two audio calls, which Groq and local Whisper servers answer too."""

from typing import Any

import msgspec

from hydrant.ports.models import ModelError
from hydrant.providers.plain_calls import bearer, decoded, post
from hydrant.providers.transport import http_client


class _Transcription(msgspec.Struct):
    text: str


class OpenAISpeech:
    def __init__(self, base_url: str, model: str, key: str | None) -> None:
        self._client = http_client(base_url)
        self._url = f"{base_url.rstrip('/')}/audio"
        self._model = model
        self._headers = bearer(key)

    async def transcribe(self, name: str, audio: bytes) -> str:
        answer = await self._post(
            "transcriptions", data={"model": self._model}, files={"file": (name, audio)}
        )
        return decoded(answer, _Transcription).text

    async def speak(self, text: str, voice: str) -> bytes:
        body = {"model": self._model, "input": text, "voice": voice, "response_format": "opus"}
        if not (audio := await self._post("speech", json=body)).startswith(b"OggS"):
            raise ModelError("unavailable", "the server sent no Ogg Opus audio")
        return audio

    async def close(self) -> None:
        await self._client.aclose()

    async def _post(self, path: str, **content: Any) -> bytes:
        return await post(self._client, f"{self._url}/{path}", headers=self._headers, **content)
