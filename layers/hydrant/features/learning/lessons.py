"""The lessons among an audience's memories."""

import asyncio
from collections.abc import Sequence

from hydrant.agent.context import Services
from hydrant.domain.inbox import Message, Request
from hydrant.features.learning.attempts import shortened
from hydrant.memories import LESSON, MEMORIES, closeness
from hydrant.memories.audience import Audience
from hydrant.memories.drafts import Draft
from hydrant.memories.store import Memories, Memory, remember
from hydrant.retrieval.index import Index
from hydrant.sessions import stocks

MOST = 200  # for each person and room. The oldest make way.
_TASK_CHARACTERS = 140


def draft(text: str, task: str, topic: str) -> Draft:
    """With the task's words, so that a similar one finds it."""
    about = f" (Task: {shortened(task, _TASK_CHARACTERS)})" if task.strip() else ""
    return Draft(text + about, label=LESSON, topic=topic)


class Lessons:
    def __init__(self, services: Services, session: str, request: Request) -> None:
        self.memories = Memories(services, Audience.of(session, request))
        self._services = services
        self._session = session
        self._index = Index(services, request.person)

    async def add(self, request: Message, lesson: Draft, via: str) -> Memory:
        """It replaces the one on its topic. Raises `HydrantError` as `remember` does."""
        stored = await remember(self._services, self._session, request, lesson, via)
        scope = stored.memory.scope
        if LESSON not in self._services.stocked:
            await stocks.note(self._services.backend.table, scope.agent, LESSON)
        newest = await self._index.newest(await self._index.look([scope]), [LESSON], 2 * MOST)
        await self.remove([Memory(*each) for each in newest[MOST:]])
        return stored.memory

    async def newest(self, limit: int, topics: Sequence[str] = ()) -> list[Memory]:
        """On one of the topics, if any are given."""
        tags = [Draft("", label=LESSON, topic=each).topic_tag for each in topics] or [LESSON]
        found = await self._index.newest(await self.memories.look(MEMORIES), tags, limit)
        return [Memory(*each) for each in found]

    async def similar(self, task: str, limit: int) -> list[Memory]:
        hits = await self.memories.search(await self.memories.look(MEMORIES), task, limit, [LESSON])
        return closeness.close(hits, task)

    async def remove(self, lessons: Sequence[Memory]) -> None:
        await asyncio.gather(
            *(
                self._index.remove(scope, [each.passage.id for each in lessons if each.scope == scope])
                for scope in {each.scope for each in lessons}
            )
        )
