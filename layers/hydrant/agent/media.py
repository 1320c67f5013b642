"""Which images and PDFs a request carries. The journal holds references, and bytes are loaded per request."""

import asyncio
from collections.abc import Iterable
from typing import Protocol

from msgspec.structs import replace

from hydrant.agent.journal import Journal
from hydrant.agent.turn import Turn
from hydrant.config.models import ModelConfig
from hydrant.domain.transcript import Medium, UserMessage
from hydrant.ports.blobs import Blobs
from hydrant.ports.models import ModelRequest

# With a third added by base64, the bytes stay under the 20 MB that Bedrock and Gemini allow a request.
MOST_FILES, MOST_BYTES, MOST_TOKENS = 20, 12_000_000, 150_000


class Desk(Protocol):
    async def take_in(self, journal: Journal, turn: Turn, model: ModelConfig) -> None:
        """Record what became of the turn's next attachment, and tell the user if it cannot be used."""

    async def speak(self, journal: Journal, turn: Turn, text: str, deadline: float) -> None: ...


def carried(turns: Iterable[Turn], model: ModelConfig) -> dict[int, Medium]:
    """By the seq of their entries. What no model took before its turn ended may be why the turn failed."""
    return {
        seq: event.medium
        for turn in turns
        if turn.ending != "rejected"
        for seq, event in turn.attached.items()
        if event.medium and model.takes(event.medium.mime) and seq not in turn.left_out
        if turn.ending is None or seq < turn.answered
    }


def within_bounds(media: dict[int, Medium], turn: Turn) -> set[int]:
    """The newest that fit. Older ones then keep only half the room, so that the prefix seldom moves."""
    if _load(media.values()) <= 1:
        return set(media)
    kept: dict[int, Medium] = {}
    for seq in reversed(media):
        event = turn.attached.get(seq)
        wanted = event and (not event.call or seq > turn.answered)
        if _load([*kept.values(), media[seq]]) <= (1 if wanted else 0.5):
            kept[seq] = media[seq]
    return set(kept)


def _load(media: Iterable[Medium]) -> float:
    sizes = [(each.size, each.tokens) for each in media]
    size, tokens = sum(each[0] for each in sizes), sum(each[1] for each in sizes)
    return max(len(sizes) / MOST_FILES, size / MOST_BYTES, tokens / MOST_TOKENS)


async def with_bytes(request: ModelRequest, blobs: Blobs) -> ModelRequest:
    said = (message for message in request.messages if isinstance(message, UserMessage))
    if not (keys := [each.blob for message in said for each in message.media]):
        return request
    found = dict(zip(keys, await asyncio.gather(*map(blobs.get, keys)), strict=True))

    def loaded(message: UserMessage) -> UserMessage:
        lost = "".join(
            f"\n[{each.name} is no longer stored.]" for each in message.media if not found[each.blob]
        )
        media = tuple(replace(each, data=data) for each in message.media if (data := found[each.blob]))
        return UserMessage(message.text + lost, media)

    messages = [loaded(each) if isinstance(each, UserMessage) else each for each in request.messages]
    return replace(request, messages=messages)
