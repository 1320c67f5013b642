"""Documents: what an owner added and what a chat was sent, found again by passage and cited by place."""

from typing import Annotated

from msgspec import Meta

from hydrant.agent.commands import ChatCommand, on_or_off
from hydrant.agent.context import Call, Output
from hydrant.agent.hooks import Moment
from hydrant.agent.registry import Holding, Registry, late
from hydrant.agent.tools import Effect, Intent, Tool
from hydrant.domain.inbox import UPLOADED

STOCK = "documents"
SETTING = "rag"


async def search_documents(call: Call, query: Annotated[str, Meta(min_length=1)], file: str = "") -> Output:
    """Search the knowledge base: indexed documents and this chat's uploads. Gives passages to cite.
    `file` keeps to the documents whose name contains it."""
    from hydrant.features.knowledge import tools

    return await tools.search(call, query, file)


async def index_documents(call: Call, path: str) -> str:
    """Index a file or folder (text, code, PDF, docx, xlsx, pptx) for this chat's search_documents."""
    from hydrant.features.knowledge import tools

    return await tools.index(call, path)


def _assess(path: str) -> Intent:
    from hydrant.sandbox.places import absolute

    return Intent(Effect.WORKSPACE, paths=(absolute(path),))


async def _briefing(moment: Moment) -> str:
    # What a shift has just indexed is not in its `stocked` yet.
    has_uploads = moment.turn.request.attachments or any(turn.attached for turn in moment.state.turns[-5:])
    if STOCK not in moment.services.stocked and not has_uploads:
        return ""
    from hydrant.features.knowledge.briefing import briefing

    return await briefing(moment)


def register(registry: Registry) -> None:
    registry.add_tool(Tool(search_documents, Effect.READS, trusted=True, repeatable=True, parallel=True))
    registry.add_tool(Tool(index_documents, Effect.WORKSPACE, assess=_assess, repeatable=True))
    rag = late(f"{__name__}.command", "rag")
    summary = "List this chat's documents, or say whether their passages come with each request"
    registry.add_command(ChatCommand("rag", "[on|off|forget NAME]", summary, rag, choices=on_or_off))
    registry.add_briefing(_briefing)
    registry.add_alarm(UPLOADED, late(f"{__name__}.uploads", "index"))
    parts = ("export", "forget_session", "forget_turns", "export_agent", "forget_agent")
    hooks = {part: late(f"{__name__}.holding", part) for part in parts}
    registry.add_holding(Holding("documents", "indexed documents", outlasts_retention=False, **hooks))
