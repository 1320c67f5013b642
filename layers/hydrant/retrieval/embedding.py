"""Makes vectors. Words never wait for them: a passage is stored first, and any failure here leaves it so."""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from hydrant.agent.context import Services
from hydrant.config.embeddings import MAX_DIMENSIONS, EmbeddingConfig
from hydrant.domain.errors import HydrantError
from hydrant.domain.inbox import Alarm
from hydrant.domain.sessions import derived_id
from hydrant.ports.embeddings import MAX_TEXTS, Embedded
from hydrant.ports.models import ModelError
from hydrant.retrieval import heads, vectors
from hydrant.retrieval.heads import Head
from hydrant.retrieval.metering import metered
from hydrant.retrieval.passages import Entry, Passage
from hydrant.retrieval.segments import Segment, Unreadable
from hydrant.retrieval.store import Store
from hydrant.retrieval.vectors import Probe

log = logging.getLogger(__name__)

CATCH_UP = "index.embed"  # the alarm handler
_CHARACTERS = 4000  # of a passage, which is about what the shortest hosted model reads
_SHORTEST_TRY = 200
_STEP = 2048  # passages, for which a segment is built again once
_STEP_SECONDS = 30
# While somebody waits.
_AT_ONCE = 16
_WAIT_SECONDS = 3
_BATCH_SECONDS = 60
_REST_SECONDS = 30
_NUDGE_SECONDS = 600

# In this process: by model, until when it is left alone after a failure, and by scope, the last nudge.
_resting: dict[str, float] = {}
_nudged: dict[str, str] = {}


class Embedding:
    def __init__(self, services: Services, person: str = "") -> None:
        self._services = services
        self._person = person
        self._config = services.config.embeddings
        self.model = _identity(self._config) if self._config else ""
        self.store = Store(services.backend.table, services.backend.blobs, self.model)

    async def probe(self, seen: Sequence[Head], text: str) -> Probe | None:
        if not self._config or self.is_resting:
            return None
        usable = any(head.unembedded(self.model) < head.count for head in seen)
        try:
            await asyncio.gather(*(self._nudge(head) for head in seen if head.unembedded(self.model)))
            return await self.probe_for(seen[0].contents.scope.agent, text) if usable else None
        except HydrantError as error:
            log.warning("Searching by words alone, as the embedding model failed: %s", error)
            return None

    async def probe_for(self, agent: str, text: str) -> Probe:
        assert self._config
        return Probe((await self._call(agent, [self._config.query_prefix + text], _WAIT_SECONDS))[0])

    async def vectors_for(self, agent: str, texts: Sequence[str], seconds: float) -> list[bytes]:
        """Of up to `MAX_TEXTS` texts that are kept outside the index."""
        return await self._vectors(agent, [self._text(Passage("", text, 0)) for text in texts], seconds)

    async def follow(self, head: Head) -> None:
        """After a write. A few vectors are made at once, and more than that in the background."""
        if not self._config or self.is_resting or not (lacking := head.unembedded(self.model)):
            return
        try:
            if lacking > _AT_ONCE and self._services.backend.is_served():
                await self._nudge(head)
            else:
                await self.catch_up(head, _AT_ONCE, _WAIT_SECONDS)
        except HydrantError as error:
            log.warning("New passages have no vectors yet, as the embedding model failed: %s", error)

    async def catch_up(self, head: Head, most: int = _STEP, seconds: float = _BATCH_SECONDS) -> Head:
        """One step. What was paid for is stored even if a later call fails."""
        if not self._config:
            return head
        scope, give_up = head.contents.scope, time.monotonic() + _STEP_SECONDS
        source, passages = await self._lacking(head)
        texts = list(dict.fromkeys(map(self._text, passages)))[:most]
        made: dict[str, bytes] = {}
        try:
            while len(made) < len(texts) and time.monotonic() < give_up:
                batch = texts[len(made) : len(made) + MAX_TEXTS]
                made |= zip(batch, await self._vectors(scope.agent, batch, seconds), strict=True)
        except HydrantError:
            if not made:
                raise

        async def touches(segment: Segment) -> bool:
            # A writer may have built those passages into a newer segment meanwhile.
            return segment.summary.name == source or segment.summary not in head.contents.segments

        def edit(pool: dict[str, Entry]) -> None:
            for name, entry in pool.items():
                if (vector := made.get(self._text(entry.passage))) is not None:
                    pool[name] = replace(entry, model=self.model, vector=vector)

        if source and not passages:
            await self.store.change(scope, _readable, edit)
        return await self.store.change(scope, touches, edit)

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < _resting.get(self.model, 0)

    async def _lacking(self, head: Head) -> tuple[str, list[Passage]]:
        """The fresh passages without a vector, and those of one segment, with its name."""
        entries, name = list(head.contents.fresh), ""
        for summary in reversed(head.contents.segments):
            if summary.model != self.model or summary.embedded < summary.count:
                name = summary.name
                try:
                    entries += await Segment(self._services.backend.blobs, summary).entries()
                except Unreadable:
                    return name, []
                break
        return name, [entry.passage for entry in entries if entry.model != self.model]

    def _text(self, passage: Passage) -> str:
        assert self._config
        said = f"{passage.speaker}: {passage.text}" if passage.speaker else passage.text
        return self._config.passage_prefix + (said.strip()[:_CHARACTERS] or ".")

    async def _vectors(self, agent: str, texts: Sequence[str], seconds: float) -> list[bytes]:
        """A text that the model refuses, even cut short, gets an empty one, so that it holds up no other."""
        try:
            return list(map(vectors.packed, await self._call(agent, texts, seconds)))
        except ModelError as error:
            if not _blames_text(error):
                raise
        await self._call(agent, ["test"], seconds)  # raises if it refuses everything
        if half := len(texts) // 2:
            parts = texts[:half], texts[half:]
            return [vector for part in parts for vector in await self._vectors(agent, part, seconds)]
        if len(texts[0]) < _SHORTEST_TRY:
            return [b""]
        return await self._vectors(agent, [texts[0][: len(texts[0]) // 2]], seconds)

    async def _call(self, agent: str, texts: Sequence[str], seconds: float) -> list[list[float]]:
        assert self._config
        call = partial(self._ask, texts, seconds)
        try:
            return (await metered(self._services, self._config, agent, self._person, texts, call)).vectors
        except ModelError as error:
            if not _blames_text(error):
                _resting[self.model] = time.monotonic() + _REST_SECONDS
            raise

    async def _ask(self, texts: Sequence[str], seconds: float) -> Embedded:
        assert self._config and self._services.embedder
        try:
            embedder = await self._services.embedder(self._config)
        except HydrantError as error:
            raise ModelError("denied", str(error)) from None
        try:
            async with asyncio.timeout(seconds):
                answer = await embedder.embed(texts)
        except TimeoutError:
            raise ModelError("unavailable", f"it did not answer in {seconds} s", billed=True) from None
        sizes = set(map(len, answer.vectors))
        if len(answer.vectors) != len(texts) or len(sizes) != 1 or not 0 < sizes.pop() <= MAX_DIMENSIONS:
            raise ModelError("unavailable", "it did not send one vector for each text", billed=True)
        return answer

    async def _nudge(self, head: Head) -> None:
        """Only use starts the background work, so an idle deployment calls no model."""
        scope, period = (
            heads.name_of(head.contents.scope),
            f"{self.model}.{time.time() // _NUDGE_SECONDS:.0f}",
        )
        once = f"{period}.{head.contents.segments[-1].name if head.contents.segments else ''}"
        if _nudged.get(scope) != once and self._services.backend.is_served():
            await _send(self._services, head, once)
            _nudged[scope] = once


async def go_on(services: Services, session: str, alarm: Alarm) -> None:
    """Another step follows only one that made progress."""
    embedding = Embedding(services)
    head = await heads.named(services.backend.table, alarm.data)
    if not head or not embedding.model or not (lacking := head.unembedded(embedding.model)):
        return
    try:
        after = await embedding.catch_up(head)
    except HydrantError as error:
        log.warning("%d passages are left without vectors until their next use: %s", lacking, error)
        return
    if after.unembedded(embedding.model) and after.revision > head.revision:
        await _send(services, after, after.token)


async def _send(services: Services, head: Head, once: str) -> None:
    """To a session of its own, where it holds up no chat. The scope's name does not say whose it is."""
    scope = head.contents.scope
    alarm = Alarm(derived_id(heads.name_of(scope), once), 0, CATCH_UP, heads.name_of(scope))
    await services.inbox.send(f"{scope.agent}:index:vectors", alarm)


async def _readable(segment: Segment) -> bool:
    """Reads all of it, which is how the store finds a damaged segment and drops it."""
    await segment.entries()
    return False


def _blames_text(error: ModelError) -> bool:
    return error.failure in ("rejected", "overflow")


def _identity(config: EmbeddingConfig) -> str:
    """Changes with whatever could give the same text another vector."""
    parts = config.provider, config.model, config.base_url, config.dimensions, config.passage_prefix
    return derived_id(*map(str, parts))[:12]
