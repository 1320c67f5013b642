"""The tools. They steer the agent, so after outside content they ask, unless the words are the user's."""

from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta

from hydrant.agent.context import Call, Output, Services
from hydrant.agent.tools import Effect, Intent, Tool
from hydrant.domain.inbox import Message
from hydrant.domain.records import encode


async def remember(
    call: Call,
    text: str,
    key: str = "",
    subject: str = "",
    relation: str = "",
    many: bool = False,
    scope: Literal["", "person", "room", "agent"] = "",
) -> Output:
    """Keep a lasting fact, in the user's words. A key, or subject and relation, replaces its older text
    unless many.
    """
    from hydrant.features.memory import calls

    return await calls.remember(
        call, calls.Wish(calls.Draft(text, key, subject, relation, many), scope or None)
    )


async def recall(call: Call, query: str) -> Output:
    """Search memories and past conversations."""
    from hydrant.features.memory import calls

    return await calls.recall(call, query)


async def correct_memory(call: Call, id: Annotated[str, Meta(max_length=40)], text: str) -> Output:
    """Correct, change or update a remembered note, value or fact that is wrong. recall gives its id."""
    from hydrant.features.memory import calls

    return await calls.correct(call, id, text)


async def forget_memory(call: Call, id: Annotated[str, Meta(max_length=40)]) -> str:
    """Forget a memory, or a piece of a past conversation. recall gives its id."""
    from hydrant.features.memory import calls

    return await calls.forget(call, id)


def _assess(scope: str, **draft: object) -> Intent:
    wish = encode({"draft": draft, "circle": scope or None}).decode()
    return Intent(Effect.STEERS, owners_only=scope == "agent", words=wish)


async def _refine(services: Services, session: str, request: Message, intent: Intent) -> Intent:
    from hydrant.features.memory import calls

    is_free = await calls.needs_no_question(services, session, request, intent.words)
    return replace(intent, effect=Effect.WORKSPACE) if is_free else intent


TOOLS = (
    Tool(remember, Effect.STEERS, trusted=True, assess=_assess, refine=_refine, repeatable=True, core=True),
    Tool(recall, Effect.READS, trusted=True, repeatable=True, parallel=True, core=True),
    Tool(correct_memory, Effect.STEERS, trusted=True),
    Tool(forget_memory, Effect.STEERS, trusted=True),
)
