"""`note_lesson`. It steers the agent, so after outside content it asks, unless the words are the user's."""

from dataclasses import replace
from typing import Annotated

from msgspec import Meta, structs

from hydrant.agent.context import Call, Services
from hydrant.agent.tools import Effect, Intent, Tool
from hydrant.domain.inbox import Message
from hydrant.features.learning.hooks import topic_of


async def note_lesson(call: Call, lesson: Annotated[str, Meta(min_length=1, max_length=600)]) -> str:
    """Log a lesson for similar tasks: a user's correction when you were wrong, in their words, or a mistake
    and its fix."""
    from hydrant.features.learning.lessons import Lessons, draft

    request = structs.replace(
        call.request, untrusted=call.request.untrusted and not _is_said(call.request, lesson)
    )
    lessons = Lessons(call.services, call.session, request)
    kept = await lessons.add(request, draft(lesson, "", topic_of(lesson)), note_lesson.__name__)
    return f"Noted as [{kept.passage.id}]. /lessons lists and removes lessons."


def _is_said(request: Message, words: str) -> bool:
    from hydrant.memories.statements import restates

    return not request.origin and not request.errand and restates(words, request.text)


async def _refine(services: Services, session: str, request: Message, intent: Intent) -> Intent:
    return replace(intent, effect=Effect.WORKSPACE) if _is_said(request, intent.words) else intent


def _assess(lesson: str) -> Intent:
    return Intent(Effect.STEERS, words=lesson)


NOTE_LESSON = Tool(note_lesson, Effect.STEERS, trusted=True, repeatable=True, assess=_assess, refine=_refine)
