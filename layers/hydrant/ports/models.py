"""A language model. An adapter makes one attempt per call: retries belong to the agent."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from hydrant.config.models import ModelConfig
from hydrant.domain.errors import HydrantError
from hydrant.domain.records import Record
from hydrant.domain.transcript import ModelReply, ToolSpec, TranscriptMessage

# unavailable: worth another try (connection, time-out, rate limit, 5xx, a broken stream).
# denied: only the owner can mend it (key, credit, permission, unknown model).
# rejected: the provider refuses this request as it stands. overflow: the request is too large.
Failure = Literal["unavailable", "denied", "rejected", "overflow"]

_OUTPUT_TOKENS = 16_384


class ModelError(HydrantError):
    def __init__(
        self,
        failure: Failure,
        message: str,
        retry_after: float | None = None,
        *,
        billed: bool = False,
        blames_limit: bool = False,
    ) -> None:
        super().__init__(message)
        self.failure = failure
        self.retry_after = retry_after
        self.billed = billed  # the model may have set to work, so the attempt may have cost something
        self.blames_limit = blames_limit  # the refusal speaks of the output limit


class ModelRequest(Record, frozen=True):
    system: str
    tools: tuple[ToolSpec, ...]
    messages: Sequence[TranscriptMessage]
    cache_key: str = ""  # the same for every request of a session
    max_output_tokens: int | None = None  # takes the place of the configured limit
    start_seconds: float | None = None  # a stream that has not begun by then is an outage


def output_limit(config: ModelConfig) -> int:
    """The limit for when there has to be one: a budget needs it, and so does the Messages wire."""
    room = max(1, config.context_window // 8) if config.context_window else _OUTPUT_TOKENS
    return config.max_output_tokens or min(_OUTPUT_TOKENS, room)


class Speech(Protocol):
    """Both calls raise `ModelError`."""

    async def transcribe(self, name: str, audio: bytes) -> str: ...

    async def speak(self, text: str, voice: str) -> bytes:
        """Opus in Ogg, which chats play as a voice note."""

    async def close(self) -> None: ...


class Model(Protocol):
    async def complete(self, request: ModelRequest, on_text: Callable[[str], None]) -> ModelReply:
        """Stream one reply, passing visible text to `on_text` as it comes. May be cancelled at any point."""

    async def close(self) -> None: ...
