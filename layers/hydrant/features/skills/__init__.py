"""Skills: instructions and files for a kind of task, found by search and loaded on demand."""

from functools import partial
from typing import Any

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Holding, Registry, late
from hydrant.agent.tools import Effect, Tool
from hydrant.features.skills import folders, proposing, using
from hydrant.sandbox import running

USAGE = "[show NAME [VERSION]|remove NAME|restore NAME VERSION]"


def register(registry: Registry) -> None:
    registry.add_source(folders.Folder(folders.BUNDLED))
    # It writes only its own copies, so a read-only agent may use it. Installing asks the policy.
    shelf = using.Shelf(registry.sources)
    registry.add_tool(
        Tool(shelf.use_skill, Effect.READS, trusted=True, repeatable=True, cancel=running.cancel)
    )
    registry.add_tool(proposing.Proposals(registry.sources).tool)
    serve = partial(late(f"{__name__}.command", "serve"), registry.sources)
    registry.add_command(ChatCommand("skills", USAGE, "List or remove skills", serve))
    parts = ("export", "forget_person", "export_agent", "forget_agent", "instructions")
    hooks: dict[str, Any] = {part: late(f"{__name__}.holding", part) for part in parts}
    registry.add_holding(Holding("skills", "the skills that a person had stored", **hooks))
