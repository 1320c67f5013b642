"""Lessons: failures, what fixed them, and corrections. They are memories, and come back as those do."""

from hydrant.agent.commands import ChatCommand
from hydrant.agent.registry import Registry, late
from hydrant.features.learning import hooks, tools

USAGE = "[PAGE|remove ID|clear]"
_ORDER = 21  # after a compaction, and before anything that asks a model


def register(registry: Registry) -> None:
    registry.add_tool(tools.NOTE_LESSON)
    summary = "List or remove lessons"
    registry.add_command(ChatCommand("lessons", USAGE, summary, late(f"{__name__}.command", "serve")))
    registry.add_stage(hooks.advise, _ORDER)
    registry.add_follow_up(hooks.learn)
