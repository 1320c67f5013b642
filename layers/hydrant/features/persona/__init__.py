"""Who the agent is, and the conventions of the project that it works in."""

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Registry
from hydrant.agent.tools import Effect, Tool
from hydrant.features.persona import conventions, soul

# After a compaction, which may take away what was sent, and before anything that asks a model.
_ORDER = 20


def register(registry: Registry) -> None:
    registry.add_tool(Tool(soul.show_persona, Effect.READS, owners_only=True, trusted=True, repeatable=True))
    for change in (soul.set_persona, soul.clear_persona):
        registry.add_tool(Tool(change, Effect.STEERS, owners_only=True, trusted=True, repeatable=True))
    summary = "Show or set the persona"
    registry.add_command(ChatCommand("persona", soul.USAGE, summary, soul.command, "owner"))
    registry.add_stage(conventions.brief, _ORDER)
