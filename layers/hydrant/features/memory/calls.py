"""What the tools do."""

import time
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from hydrant.agent.context import Call, Output, Services
from hydrant.domain.inbox import Message
from hydrant.domain.records import Record
from hydrant.features.memory import finding, wording
from hydrant.memories import MEMORIES, statements
from hydrant.memories.audience import Audience
from hydrant.memories.drafts import Draft as Draft
from hydrant.memories.store import BY_TOOL, Memories, Memory, Stored
from hydrant.retrieval.scopes import Circle

_ALIKE = 3
_ALIKE_COVERAGE = 0.3
_NEWEST = 10


class Wish(Record, frozen=True):
    draft: Draft
    circle: Circle | None


async def needs_no_question(services: Services, session: str, request: Message, words: str) -> bool:
    """Raises `HydrantError` for a call that is bound to fail, so that nobody is asked about it."""
    wish = msgspec.json.decode(words, type=Wish)
    memories, text = Memories(services, Audience.of(session, request)), wish.draft.checked().sentence
    if memories.audience.writable(wish.circle).circle == "agent" or not request.untrusted:
        return False
    if statements.restates(text, _typed(request)):
        return True
    is_theirs = statements.is_drawn_from(text, _typed(request))
    return is_theirs and not await memories.would_undo(wish.draft, wish.circle)


async def remember(call: Call, wish: Wish) -> Output:
    at = float(call.state or time.time())
    await call.save(str(at))
    memories = _memories(call, wish.draft.sentence)
    stored = await memories.add(wish.draft, BY_TOOL, wish.circle, at)
    alike: list[Memory] = []
    if stored.memory.passage.kind == "note" and not stored.replaced:
        hits = await memories.search(await memories.look(MEMORIES), wish.draft.text, _ALIKE + 1)
        near = (Memory(hit.scope, hit.passage) for hit in hits if hit.coverage >= _ALIKE_COVERAGE)
        # A mere hint is not worth marking the session for.
        alike = [m for m in near if m.passage.id != stored.memory.passage.id and not memories.is_outside(m)]
    return _confirmed(call, memories, stored, alike)


async def correct(call: Call, name: str, text: str) -> Output:
    memories = _memories(call, text)
    return _confirmed(call, memories, await memories.correct(name, text, BY_TOOL))


async def forget(call: Call, name: str) -> str:
    await _memories(call).forget(name)
    return "Forgotten. Do not use or repeat it, though this conversation may still show it."


async def recall(call: Call, query: str) -> Output:
    memories = _memories(call)
    kept, said = await finding.search(memories, query)
    title = "Memories:"
    if not kept:
        title = "No memory matches. The newest:"
        newest = await memories.newest(await memories.look(MEMORIES), _NEWEST)
        kept = [each for each in newest if not memories.is_outside(each)]
    return _output(call, memories, "", {title: kept, "Past conversations:": said})


def _typed(request: Message) -> str:
    """A model wrote a sub-agent's task, and may have written an errand's."""
    return "" if request.assignment or request.errand else request.text


def _memories(call: Call, storing: str = "") -> Memories:
    audience = Audience.of(call.session, call.request)
    if audience.marked and statements.is_dictated(storing, _typed(call.request)):
        audience = replace(audience, marked=False)
    return Memories(call.services, audience)


def _confirmed(call: Call, memories: Memories, stored: Stored, alike: Sequence[Memory] = ()) -> Output:
    lists = {"It replaces:": stored.replaced, "If this outdates one of these, use forget_memory:": alike}
    return _output(call, memories, wording.confirmed(stored.memory), lists)


def _output(call: Call, memories: Memories, head: str, lists: dict[str, Sequence[Memory]]) -> Output:
    lines = [head] if head else []
    for title, found in lists.items():
        lines += [title, *(wording.line(each, call.services.config.zone) for each in found)] if found else []
    is_outside = any(memories.is_outside(each) for found in lists.values() for each in found)
    return Output("\n".join(lines) or "Nothing was found.", untrusted=is_outside)
